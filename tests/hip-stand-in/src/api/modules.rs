use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::Arc;

use super::streams::STREAMS;
use crate::call::{Out, Outcome, call, call_queuing, call_regardless, put, require};
use crate::handles::{Handle, Handles};
use crate::module::{Launch, Module};
use crate::{Code, CodeObject, Kernel};

pub(crate) static MODULES: Handles<Module> = Handles::new("module");
/// Each names its module by handle, so that it goes stale with it.
static FUNCTIONS: Handles<(Handle, &'static Kernel)> = Handles::new("function");

/// It takes only what [`CodeObject::build`] made. A real code object is an invalid image.
///
/// # Safety
/// `image` is a whole ELF file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLoadData(out: Out<Handle>, image: *const u8) -> Code {
    call("hipModuleLoadData", || {
        let is_aligned = !image.is_null() && image.cast::<u64>().is_aligned();
        require!(
            is_aligned,
            INVALID_VALUE,
            "the image at {image:?} is null or misaligned"
        );
        // SAFETY: the caller's promise.
        let code = unsafe { CodeObject::behind(image) }.ok_or(Code::INVALID_IMAGE)?;
        MODULES.create(out, Module::load(code)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipModuleUnload(module: Handle) -> Code {
    call_regardless("hipModuleUnload", |_| {
        MODULES.remove_unused(module)?.free_globals()
    })
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleGetFunction(
    out: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Code {
    call("hipModuleGetFunction", || {
        // SAFETY: the caller's promise.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let mut kernels = current(module)?.code.kernels.iter();
        let kernel = kernels.find(|kernel| kernel.name == name);
        FUNCTIONS.create(out, (module, kernel.ok_or(Code::NOT_FOUND)?))
    })
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleGetGlobal(
    address: Out<usize>,
    size: Out<usize>,
    module: Handle,
    name: *const c_char,
) -> Code {
    call("hipModuleGetGlobal", || {
        // SAFETY: the caller's promise.
        let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
        let module = current(module)?;
        let found = module.globals.iter().find(|global| global.0 == name);
        let &(_, found_address, found_size) = found.ok_or(Code::NOT_FOUND)?;
        put(address, found_address)?;
        put(size, found_size)
    })
}

/// # Safety
/// `arguments` has a pointer for each of the kernel's parameters, to as many bytes as it takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLaunchKernel(
    function: Handle,
    x: c_uint,
    y: c_uint,
    z: c_uint,
    width: c_uint,
    height: c_uint,
    depth: c_uint,
    local_memory: c_uint,
    stream: Handle,
    arguments: *const *const u8,
    extra: usize,
) -> Code {
    call_queuing("hipModuleLaunchKernel", |doom| {
        require!(extra == 0, NOT_SUPPORTED, "packed arguments are not played");
        let (module, kernel) = *FUNCTIONS.get(function)?;
        let sizes = kernel.parameters.iter().enumerate();
        let copy = |(index, &size)| {
            // SAFETY: the caller's promise.
            unsafe { std::slice::from_raw_parts(*arguments.add(index), size) }.to_vec()
        };
        let launch = Launch {
            kernel,
            count: [x, y, z],
            size: [width, height, depth],
            local_memory: local_memory as usize,
            arguments: sizes.map(copy).collect(),
        };
        launch.check()?;
        STREAMS.get(stream)?.submit(doom, move |_| {
            let (module, launch) = (current(module)?, launch.clone());
            Ok(Box::new(move || module.run(&launch)))
        })
    })
}

/// The groups still run one by one, so the stand-in's kernels must not wait for each other.
///
/// # Safety
/// As for [`hipModuleLaunchKernel`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLaunchCooperativeKernel(
    function: Handle,
    x: c_uint,
    y: c_uint,
    z: c_uint,
    w: c_uint,
    h: c_uint,
    d: c_uint,
    local: c_uint,
    stream: Handle,
    arguments: *const *const u8,
) -> Code {
    let fits = call("hipModuleLaunchCooperativeKernel", || {
        let units = current(FUNCTIONS.get(function)?.0)?.gpu.compute_units;
        let resident = groups_per_unit((w * h * d) as c_int) * units;
        require!(
            x * y * z <= resident as c_uint,
            INVALID_VALUE,
            "the groups do not fit at once"
        );
        Ok(())
    });
    match fits {
        // SAFETY: the same contract.
        Code::SUCCESS => unsafe {
            hipModuleLaunchKernel(function, x, y, z, w, h, d, local, stream, arguments, 0)
        },
        failure => failure,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
    groups: Out<c_int>,
    function: Handle,
    items: c_int,
    _local_memory: usize,
) -> Code {
    call("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor", || {
        current(FUNCTIONS.get(function)?.0)?;
        require!(items > 0, INVALID_VALUE, "a group has {items} work-items");
        put(groups, groups_per_unit(items))
    })
}

fn groups_per_unit(items: c_int) -> c_int {
    (2048 / items).min(8)
}

fn current(module: Handle) -> Outcome<Arc<Module>> {
    let module = MODULES.get(module)?;
    module.gpu.require_current()?;
    Ok(module)
}
