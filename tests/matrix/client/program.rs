//! Programs, kernels and launches. [`crate::kernels`] says what the kernels do.

use std::ffi::{CStr, CString};

use super::*;
use crate::harness::worker::LAVAPIPE;

pub type Program = Owned<ProgramHandle>;
pub type Kernel = Owned<KernelHandle>;

impl Fixture {
    /// Skips the test unless the device can build and run SPIR-V.
    pub fn require_compiler(&self) {
        if std::env::var_os(hip_stand_in::ROCM_VARIABLE).is_some() {
            skip!("the stand-in cannot run what hipRTC builds");
        }
        let obstacle = self.device.text(ext::DEVICE_INFO_COMPILER_DIAGNOSIS);
        if obstacle.starts_with("this adapter") {
            skip!("{obstacle}");
        } else if !obstacle.is_empty() {
            skip!(machine: "{obstacle}");
        }
    }

    /// For a test that has something to check either way.
    pub fn runs_spirv(&self) -> bool {
        std::env::var_os(hip_stand_in::ROCM_VARIABLE).is_none()
            && (self.device.text(ext::DEVICE_INFO_COMPILER_DIAGNOSIS)).is_empty()
    }

    /// Whether the adapter translates SPIR-V, even if this machine lacks the compiler for that.
    pub fn translates_spirv(&self) -> bool {
        !self.device.text(DeviceInfo::IL_VERSION).is_empty()
    }

    /// Whatever kind of device it poses as.
    pub fn is_lavapipe(&self) -> bool {
        self.device.info::<u32>(DeviceInfo::VENDOR_ID) == LAVAPIPE
    }

    pub fn is_on(&self, adapter: &str) -> bool {
        self.adapter.text(ext::ADAPTER_INFO_NAME) == adapter
    }

    /// Whether the device claims to keep denormal floats.
    pub fn claims_denormals(&self, config: DeviceInfo) -> bool {
        (self.device.info::<DeviceFpCapabilityFlags>(config))
            .contains(DeviceFpCapabilityFlags::DENORM)
    }

    pub fn try_binary(&self, kernel: &str) -> Option<Vec<u8>> {
        if std::env::var_os(crate::kernels::spirv::VARIABLE).is_some() {
            self.require_compiler();
        }
        crate::kernels::binary(&self.adapter.text(ext::ADAPTER_INFO_NAME), kernel)
    }

    /// A native binary that holds `kernel`. With none, the test is skipped.
    pub fn binary(&self, kernel: &str) -> Vec<u8> {
        self.try_binary(kernel)
            .unwrap_or_else(|| match self.try_binary("axpb") {
                Some(_) => skip!("the adapter's native format cannot express `{kernel}`"),
                None => skip!("the adapter has no native binaries"),
            })
    }

    /// A program for all of the context's devices, not yet built.
    #[track_caller]
    pub fn unbuilt(&self, binary: &[u8], properties: *const ProgramProperties) -> Program {
        let mut devices = self.context.list::<DeviceHandle>(ContextInfo::DEVICES);
        let count = devices.len();
        // The binary ends at a page that faults, and is gone before the build.
        let lent = HostMemory::new(PAGE - binary.len() % PAGE, binary);
        let (mut lengths, mut binaries) = (
            vec![binary.len(); count],
            vec![lent.bytes().as_ptr(); count],
        );
        let (devices, lengths, binaries) = (
            devices.as_mut_ptr(),
            lengths.as_mut_ptr(),
            binaries.as_mut_ptr(),
        );
        Owned(get!(urProgramCreateWithBinary(
            *self.context,
            count as u32,
            devices,
            lengths,
            binaries,
            properties
        )))
    }

    /// A built program that holds `kernel`.
    #[track_caller]
    pub fn program(&self, kernel: &str) -> Program {
        let program = self.unbuilt(&self.binary(kernel), null());
        ok!(urProgramBuild(*self.context, *program, null()));
        program
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        self.program(name).kernel(name)
    }
}

impl Program {
    #[track_caller]
    pub fn kernel(&self, name: &str) -> Kernel {
        let name = CString::new(name).unwrap();
        Owned(get!(urKernelCreate(**self, name.as_ptr())))
    }
}

/// The work-items of a launch. Each list has an entry for each dimension, or none for a null pointer.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub offset: Vec<usize>,
    pub global: Vec<usize>,
    pub group: Vec<usize>,
}

impl Grid {
    pub fn line(items: usize) -> Self {
        Self::new(&[], &[items], &[])
    }

    pub fn new(offset: &[usize], global: &[usize], group: &[usize]) -> Self {
        Self {
            offset: offset.to_vec(),
            global: global.to_vec(),
            group: group.to_vec(),
        }
    }

    /// The number of dimensions, and the three lists.
    pub fn raw(&self) -> (u32, [*const usize; 3]) {
        let lists = [&self.offset, &self.global, &self.group];
        (
            self.global.len() as u32,
            lists.map(|list| first_or_null(list)),
        )
    }
}

#[derive(Clone)]
pub enum Argument {
    Value(Vec<u8>),
    Pointer(Ptr),
    Buffer(MemHandle, MemFlags),
    Sampler(SamplerHandle),
    Local(usize),
}

impl From<u32> for Argument {
    fn from(value: u32) -> Self {
        Self::Value(value.to_ne_bytes().to_vec())
    }
}

impl From<&Memory<'_>> for Argument {
    fn from(memory: &Memory) -> Self {
        Self::Pointer(memory.start)
    }
}

impl From<&Buffer> for Argument {
    fn from(buffer: &Buffer) -> Self {
        Self::Buffer(**buffer, MemFlags::READ_WRITE)
    }
}

/// A kernel's arguments, each converted to an [`Argument`].
macro_rules! arguments {
    ($($argument:expr),*) => { vec![$(Argument::from($argument)),*] };
}

/// The ABI's form of `arguments`, which borrows from them.
pub fn raw_arguments(arguments: &[Argument]) -> Vec<ExpKernelArgProperties> {
    use {ExpKernelArgType as Type, ExpKernelArgValue as Value};
    let raw = |(argument, index): (&Argument, u32)| {
        let (ty, size, value) = match *argument {
            Argument::Value(ref bytes) => (
                Type::VALUE,
                bytes.len(),
                Value {
                    value: bytes.as_ptr().cast(),
                },
            ),
            Argument::Pointer(pointer) => (
                Type::POINTER,
                8,
                Value {
                    pointer: pointer.raw(),
                },
            ),
            Argument::Buffer(h_mem, flags) => (
                Type::MEM_OBJ,
                8,
                Value {
                    mem_obj_tuple: ExpKernelArgMemObjTuple { h_mem, flags },
                },
            ),
            Argument::Sampler(sampler) => (Type::SAMPLER, 8, Value { sampler }),
            Argument::Local(size) => (Type::LOCAL, size, Value::default()),
        };
        ExpKernelArgProperties {
            ty,
            index,
            size,
            value,
            ..Default::default()
        }
    };
    arguments.iter().zip(0..).map(raw).collect()
}

pub fn launch(kernel: KernelHandle, grid: Grid, arguments: Vec<Argument>) -> Command<'static> {
    launch_or(kernel, &[], grid, arguments)
}

/// A launch whose kernel an update of its command buffer may swap for one of `alternatives`.
pub fn launch_or(
    kernel: KernelHandle,
    alternatives: &[KernelHandle],
    grid: Grid,
    arguments: Vec<Argument>,
) -> Command<'static> {
    let (alternatives, copies) = (alternatives.to_vec(), (grid.clone(), arguments.clone()));
    let enqueue = move |call: Call| {
        let ((dimensions, [offset, global, group]), raw) =
            (copies.0.raw(), raw_arguments(&copies.1));
        let (count, first) = (raw.len() as u32, first_or_null(&raw));
        ur!(urEnqueueKernelLaunchWithArgsExp(
            call.queue,
            kernel,
            dimensions,
            offset,
            global,
            group,
            count,
            first,
            null(),
            call.count,
            call.waits,
            call.event
        ))
    };
    Command::new(CommandType::KERNEL_LAUNCH, enqueue).or_append(move |to| {
        let ((dimensions, [offset, global, group]), raw) = (grid.raw(), raw_arguments(&arguments));
        let (count, first) = (raw.len() as u32, first_or_null(&raw));
        let (choices, first_choice) = (
            alternatives.len() as u32,
            first_or_null(&alternatives).cast_mut(),
        );
        append!(urCommandBufferAppendKernelLaunchWithArgsExp(
            kernel,
            dimensions,
            offset,
            global,
            group,
            count,
            first,
            choices,
            first_choice
        ))(to)
    })
}

pub fn read_global(
    program: ProgramHandle,
    name: &CStr,
    offset: usize,
    size: usize,
    to: Ptr,
) -> Command<'_> {
    command!(
        DEVICE_GLOBAL_VARIABLE_READ,
        blocking,
        urEnqueueDeviceGlobalVariableRead(program, name.as_ptr(), blocking, size, offset, to.raw())
    )
}

pub fn write_global(
    program: ProgramHandle,
    name: &CStr,
    offset: usize,
    size: usize,
    from: Ptr,
) -> Command<'_> {
    command!(
        DEVICE_GLOBAL_VARIABLE_WRITE,
        blocking,
        urEnqueueDeviceGlobalVariableWrite(
            program,
            name.as_ptr(),
            blocking,
            size,
            offset,
            from.raw()
        )
    )
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_ne_bytes(*word))
        .collect()
}

/// What the kernel `axpb` makes of `bytes`.
pub fn axpb(bytes: &[u8], a: u32, b: u32) -> Vec<u8> {
    words(bytes)
        .into_iter()
        .flat_map(|x| a.wrapping_mul(x).wrapping_add(b).to_ne_bytes())
        .collect()
}
