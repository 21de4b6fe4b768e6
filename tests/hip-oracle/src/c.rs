//! The declarations, restated as assertions for a C compiler.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

use crate::abi::{self, Release};

pub trait InC {
    fn spelling() -> String;
}

impl<T: InC> InC for *mut T {
    fn spelling() -> String {
        format!("{} *", T::spelling())
    }
}

impl<T: InC> InC for *const T {
    fn spelling() -> String {
        format!("{} const *", T::spelling())
    }
}

macro_rules! spellings {
    ($($type:ty => $spelling:literal,)*) => {$(
        impl InC for $type {
            fn spelling() -> String {
                $spelling.into()
            }
        }
    )*};
}

// In C, an enumeration with no negative value is compatible with `unsigned`.
spellings! {
    c_void => "void",
    c_char => "char",
    u8 => "unsigned char",
    u16 => "unsigned short",
    i32 => "int",
    u32 => "unsigned",
    u64 => "unsigned long long",
    usize => "size_t",
    f32 => "float",
    abi::hipUUID => "hipUUID",
    abi::hipPointerAttribute_t => "hipPointerAttribute_t",
    abi::hipMemAllocationProp => "hipMemAllocationProp",
    abi::hipIpcMemHandle_t => "hipIpcMemHandle_t",
    abi::hipExternalMemoryHandleDesc => "hipExternalMemoryHandleDesc",
    abi::hipExternalMemoryBufferDesc => "hipExternalMemoryBufferDesc",
    abi::hipMemAccessDesc => "hipMemAccessDesc",
    abi::ihipMemGenericAllocationHandle => "struct ihipMemGenericAllocationHandle",
    abi::ihipStream_t => "struct ihipStream_t",
    abi::ihipEvent_t => "struct ihipEvent_t",
    abi::ihipModule_t => "struct ihipModule_t",
    abi::ihipModuleSymbol_t => "struct ihipModuleSymbol_t",
    abi::ihipGraph => "struct ihipGraph",
    abi::hipGraphExec => "struct hipGraphExec",
    abi::hipGraphNode => "struct hipGraphNode",
}

pub fn function(result: String, arguments: &[String]) -> String {
    match arguments {
        [] => format!("{result}(void)"),
        _ => format!("{result}({})", arguments.join(", ")),
    }
}

/// C source that compiles only if the headers are this release's and agree with the adapter.
pub fn assertions(major: c_int) -> String {
    let release = Release::of(major).expect("the adapter supports the release");
    let mut facts = vec![format!("HIP_VERSION_MAJOR == {major}")];
    let has_type = |name: &str, c_type: &str| {
        format!("__builtin_types_compatible_p(__typeof__({name}), {c_type})")
    };

    // From ROCm 6 on, a macro may put another symbol behind a name.
    let functions = abi::functions().into_iter();
    facts
        .extend(functions.flat_map(|(name, c_type)| [has_type(name, &c_type), symbol(name, name)]));
    let constants = abi::CONSTANTS.iter();
    facts.extend(constants.map(|(name, value)| format!("{name} == {value}")));

    facts.extend([
        format!("hipMemoryTypeHost == {}", release.hipMemoryTypeHost),
        format!("hipMemoryTypeDevice == {}", release.hipMemoryTypeDevice),
        symbol("hipGetDeviceProperties", release.get_properties),
        has_type(release.get_properties, "unsigned(hipDeviceProp_t *, int)"),
        format!(
            "offsetof(hipDeviceProp_t, gcnArchName) == {}",
            release.architecture
        ),
        format!(
            "sizeof(hipDeviceProp_t) <= {}",
            size_of::<abi::hipDeviceProp_t>()
        ),
        format!("sizeof(hipUUID) == {}", size_of::<abi::hipUUID>()),
    ]);
    // Debian's ROCm 5 is from before it.
    if major >= 6 {
        let sizes = ["unsigned"; 7].join(", ");
        let c_type = format!("unsigned(hipFunction_t, {sizes}, hipStream_t, void **)");
        facts.push(has_type("hipModuleLaunchCooperativeKernel", &c_type));
        let flag = abi::hipIpcMemLazyEnablePeerAccess;
        facts.push(format!("hipIpcMemLazyEnablePeerAccess == {flag}"));
    }
    facts.extend(pointer_attributes(major));
    let attribute = release.hipDeviceAttributeVirtualMemoryManagementSupported;
    facts.extend(attribute.into_iter().flat_map(virtual_memory));

    let assertions = facts.iter().map(|fact| format!("CHECK({fact});\n"));
    PRELUDE.to_owned() + &assertions.collect::<String>()
}

const PRELUDE: &str = "
#include <stddef.h>
#include <hip/hip_runtime_api.h>
#define CHECK(fact) _Static_assert(fact, #fact)
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)
";

fn symbol(name: &str, symbol: &str) -> String {
    format!("__builtin_strcmp(SYMBOL({name}), \"{symbol}\") == 0")
}

fn pointer_attributes(major: c_int) -> Vec<String> {
    type Ours = abi::hipPointerAttribute_t;
    let memory_type = if major < 6 { "memoryType" } else { "type" };
    let fields = [
        (memory_type, offset_of!(Ours, memoryType)),
        ("device", offset_of!(Ours, device)),
        ("devicePointer", offset_of!(Ours, devicePointer)),
        ("hostPointer", offset_of!(Ours, hostPointer)),
        ("isManaged", offset_of!(Ours, isManaged)),
        ("allocationFlags", offset_of!(Ours, allocationFlags)),
    ];
    let size = format!("sizeof(hipPointerAttribute_t) == {}", size_of::<Ours>());
    let offsets =
        fields.map(|(name, at)| format!("offsetof(hipPointerAttribute_t, {name}) == {at}"));
    offsets.into_iter().chain([size]).collect()
}

fn virtual_memory(attribute: u32) -> Vec<String> {
    let mut facts = vec![format!(
        "hipDeviceAttributeVirtualMemoryManagementSupported == {attribute}"
    )];
    macro_rules! layout {
        ($type:ident: $($field:ident),*) => {
            let name = stringify!($type);
            facts.push(format!("sizeof({name}) == {}", size_of::<abi::$type>()));
            $(
                let field = stringify!($field).trim_start_matches("r#");
                facts.push(format!("offsetof({name}, {field}) == {}", offset_of!(abi::$type, $field)));
            )*
        };
    }
    layout!(hipMemLocation: r#type, id);
    layout!(hipMemAllocationProp: r#type, requestedHandleType, location, allocFlags);
    layout!(hipMemAccessDesc: location, flags);
    layout!(hipExternalMemoryHandleDesc: r#type, handle, size, flags);
    layout!(hipExternalMemoryBufferDesc: offset, size, flags);
    facts
}
