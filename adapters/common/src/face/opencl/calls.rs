//! The OpenCL calls that SYCL's interop makes. Each is `unsafe` as OpenCL specifies it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use ferrule_trace::log;
use ur_api::ur::{NativeHandle, Status};
use ur_api::{Result, ensure, error};

use crate::api::args::{FromRaw, list};
use crate::api::guard::guard;
use crate::api::{self, Sampler};
use crate::handle::opencl::{handle, object};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::Event;
use crate::object::mem::Mem;
use crate::object::program::{Kernel, Metadata, Program};
use crate::object::queue::Queue;

pub type Code = i32;

pub const INVALID_OPERATION: Code = -59;

/// An object that OpenCL counts as the Unified Runtime does.
pub trait Counted: Object {
    const RETAIN: fn(Ref<Self>) -> Result<()>;
    const RELEASE: fn(Ref<Self>) -> Result<()>;
}

macro_rules! counted {
    ($($type:ident: $retain:ident, $release:ident;)*) => {$(
        impl Counted for $type {
            const RETAIN: fn(Ref<Self>) -> Result<()> = api::$retain;
            const RELEASE: fn(Ref<Self>) -> Result<()> = api::$release;
        }
    )*};
}

counted! {
    Context: context_retain, context_release;
    Device: device_retain, device_release;
    Event: event_retain, event_release;
    Kernel: kernel_retain, kernel_release;
    Mem: mem_retain, mem_release;
    Program: program_retain, program_release;
    Queue: queue_retain, queue_release;
    Sampler: sampler_retain, sampler_release;
}

/// Guards an entry point, and gives OpenCL's code for its result.
pub fn call(name: &'static str, body: impl FnOnce() -> Result<()>) -> Code {
    match guard(name, body) {
        Status::SUCCESS => 0,
        Status::DEVICE_NOT_AVAILABLE => -2,
        Status::OUT_OF_DEVICE_MEMORY => -4,
        Status::OUT_OF_HOST_MEMORY => -6,
        Status::PROGRAM_BUILD_FAILURE => -11,
        Status::IN_EVENT_LIST_EXEC_STATUS => -14,
        Status::INVALID_VALUE
        | Status::INVALID_BINARY
        | Status::INVALID_NULL_POINTER
        | Status::INVALID_SIZE
        | Status::UNSUPPORTED_ENUMERATION => -30,
        Status::INVALID_PLATFORM => -32,
        Status::INVALID_DEVICE => -33,
        Status::INVALID_CONTEXT => -34,
        Status::INVALID_QUEUE => -36,
        Status::INVALID_MEM_OBJECT => -38,
        Status::INVALID_SAMPLER => -41,
        Status::INVALID_PROGRAM => -44,
        Status::INVALID_PROGRAM_EXECUTABLE => -45,
        Status::INVALID_KERNEL_NAME => -46,
        Status::INVALID_KERNEL => -48,
        Status::INVALID_EVENT => -58,
        Status::INVALID_OPERATION | Status::UNSUPPORTED_FEATURE => INVALID_OPERATION,
        // CL_OUT_OF_RESOURCES, which is what a driver's failure is in OpenCL.
        _ => -5,
    }
}

/// # Safety
/// `out` is null or writable.
pub unsafe fn put(out: *mut Code, code: Code) {
    if !out.is_null() {
        // SAFETY: our caller passes null or a writable pointer, and this one is not null.
        unsafe { out.write_unaligned(code) };
    }
}

/// # Safety
/// As for [`put`].
unsafe fn create<T: Object>(
    name: &'static str,
    code: *mut Code,
    body: impl FnOnce() -> Result<Arc<T>>,
) -> NativeHandle {
    let mut made = 0;
    let result = call(name, || {
        let object = body()?;
        made = handle(&object);
        object.into_handle();
        Ok(())
    });
    // SAFETY: the same contract.
    unsafe { put(code, result) };
    made
}

/// # Safety
/// `handles` is null, or points to `count` of what [`object`] takes.
unsafe fn objects<T: Object>(count: u32, handles: *const NativeHandle) -> Result<Vec<Arc<T>>> {
    // SAFETY: the same contract.
    unsafe {
        let handles = list(handles, count as usize, "the list")?.iter();
        handles
            .map(|&native| Ok(object::<T>(native)?.share()))
            .collect()
    }
}

pub unsafe extern "C" fn retain<T: Counted>(native: NativeHandle) -> Code {
    // SAFETY: OpenCL requires the program to pass a live object.
    call("clRetain", || T::RETAIN(unsafe { object(native) }?))
}

pub unsafe extern "C" fn release<T: Counted>(native: NativeHandle) -> Code {
    // SAFETY: OpenCL requires the program to pass a live object.
    call("clRelease", || T::RELEASE(unsafe { object(native) }?))
}

pub unsafe extern "C" fn flush(queue: NativeHandle) -> Code {
    // SAFETY: OpenCL requires the program to pass a live queue.
    call("clFlush", || api::queue_flush(unsafe { object(queue) }?))
}

pub unsafe extern "C" fn finish(queue: NativeHandle) -> Code {
    // SAFETY: OpenCL requires the program to pass a live queue.
    call("clFinish", || api::queue_finish(unsafe { object(queue) }?))
}

pub unsafe extern "C" fn wait_for_events(count: u32, events: *const NativeHandle) -> Code {
    // SAFETY: OpenCL requires `events` to point to `count` live events.
    call("clWaitForEvents", || unsafe {
        let events = objects::<Event>(count, events)?;
        api::event_wait(&events.iter().map(Object::handle).collect::<Vec<_>>())
    })
}

pub unsafe extern "C" fn create_program_with_source(
    _context: NativeHandle,
    _count: u32,
    _strings: *const *const c_char,
    _lengths: *const usize,
    code: *mut Code,
) -> NativeHandle {
    const CAUSE: &str = "OpenCL C is not offered: compile the source to SPIR-V, with \
        `clang -target spir64 -c -emit-llvm` and `llvm-spirv`, and give that to \
        clCreateProgramWithIL or dpctl's create_program_from_spirv";
    // SAFETY: OpenCL requires a null or writable `code`.
    unsafe {
        create::<Program>("clCreateProgramWithSource", code, || {
            // With no program there is no build log, and dpctl raises an error without words.
            log::error!("{CAUSE}");
            Err(error!(INVALID_OPERATION, "{CAUSE}"))
        })
    }
}

pub unsafe extern "C" fn create_program_with_il(
    context: NativeHandle,
    il: *const u8,
    length: usize,
    code: *mut Code,
) -> NativeHandle {
    // SAFETY: OpenCL requires a live context, `length` bytes at `il`, and a null or writable
    // `code`.
    unsafe {
        create("clCreateProgramWithIL", code, || {
            let context = object::<Context>(context)?.share();
            Program::from_il(context, list(il, length, "il")?, Metadata::default())
        })
    }
}

pub unsafe extern "C" fn build_program(
    handle: NativeHandle,
    count: u32,
    devices: *const NativeHandle,
    options: *const c_char,
    notify: Option<unsafe extern "C" fn(NativeHandle, *mut c_void)>,
    data: *mut c_void,
) -> Code {
    // SAFETY: OpenCL requires live handles, null or a C string, and a callback that accepts `data`.
    call("clBuildProgram", || unsafe {
        let program = object::<Program>(handle)?;
        ensure!(
            (count == 0) == devices.is_null(),
            INVALID_VALUE,
            "device_list is {devices:p} with {count} devices"
        );
        let devices = match count {
            0 => program.devices(),
            _ => objects::<Device>(count, devices)?,
        };
        for device in &devices {
            program.context.check_has(device)?;
        }
        let options: Option<&CStr> = FromRaw::from_raw(options, "options")?;
        let built = program.build(&devices, &options.unwrap_or_default().to_string_lossy());
        if let Some(notify) = notify {
            notify(handle, data);
        }
        built.map_err(|log| error!(PROGRAM_BUILD_FAILURE, "{log}"))
    })
}

pub unsafe extern "C" fn create_kernel(
    program: NativeHandle,
    name: *const c_char,
    code: *mut Code,
) -> NativeHandle {
    // SAFETY: OpenCL requires a live program, a C string, and a null or writable `code`.
    unsafe {
        create("clCreateKernel", code, || {
            let program = object::<Program>(program)?;
            Kernel::new(&program, FromRaw::from_raw(name, "kernel_name")?)
        })
    }
}
