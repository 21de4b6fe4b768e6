//! OpenCL's info queries: what names an object, and what leads from it to the others.

use std::ffi::c_void;
use std::sync::Arc;

use ur_api::ur::{
    self, DeviceInfo, KernelInfo, NativeHandle, PlatformInfo, ProgramBuildInfo, ProgramInfo,
};
use ur_api::{InfoOut, Result, bail};

use super::calls::{Code, call};
use crate::api;
use crate::handle::Object;
use crate::handle::opencl::{handle, object};
use crate::object::adapter::Platform;
use crate::object::context::Context;
use crate::object::device::Device;
use crate::object::event::Event;
use crate::object::mem::Mem;
use crate::object::program::{Kernel, Program};
use crate::object::queue::Queue;
use crate::schedule::Status;

macro_rules! queries {
    ($(
        $call:literal $function:ident($($handle:ident: $type:ty),*; $out:ident) {
            $($_name:ident $value:literal => $answer:expr,)*
        }
    )*) => {$(
        /// # Safety
        /// As OpenCL specifies.
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $function(
            $($handle: NativeHandle,)*
            query: u32,
            room: usize,
            value: *mut c_void,
            size: *mut usize,
        ) -> Code {
            // SAFETY: OpenCL requires live handles, and `value` and `size` to be null or writable.
            call($call, || unsafe {
                $(let $handle = object::<$type>($handle)?;)*
                // OpenCL ignores the room where there is no value.
                let $out = InfoOut::new(if value.is_null() { 0 } else { room }, value, size)?;
                match query {
                    $($value => $answer,)*
                    _ => bail!(INVALID_VALUE, "the query {query:#x} is not supported"),
                }
            })
        }
    )*};
}

queries! {
    "clGetPlatformInfo" platform(platform: Platform; out) {
        CL_PLATFORM_PROFILE 0x0900 => api::platform_get_info(platform, PlatformInfo::PROFILE, out),
        CL_PLATFORM_VERSION 0x0901 => api::platform_get_info(platform, PlatformInfo::VERSION, out),
        CL_PLATFORM_NAME 0x0902 => api::platform_get_info(platform, PlatformInfo::NAME, out),
        CL_PLATFORM_VENDOR 0x0903 =>
            api::platform_get_info(platform, PlatformInfo::VENDOR_NAME, out),
        CL_PLATFORM_EXTENSIONS 0x0904 =>
            api::platform_get_info(platform, PlatformInfo::EXTENSIONS, out),
    }
    "clGetDeviceInfo" device(device: Device; out) {
        CL_DEVICE_TYPE 0x1000 => out.value(device_type(device.description().kind)),
        CL_DEVICE_VENDOR_ID 0x1001 => out.value(device.description().vendor_id),
        CL_DEVICE_NAME 0x102B => api::device_get_info(device, DeviceInfo::NAME, out),
        CL_DEVICE_VENDOR 0x102C => api::device_get_info(device, DeviceInfo::VENDOR, out),
        CL_DRIVER_VERSION 0x102D => api::device_get_info(device, DeviceInfo::DRIVER_VERSION, out),
        CL_DEVICE_EXTENSIONS 0x1030 => api::device_get_info(device, DeviceInfo::EXTENSIONS, out),
        CL_DEVICE_PLATFORM 0x1031 => out.value(handle(&device.platform)),
        // If this fails, oneMKL throws with a lock held, and its next call never returns.
        CL_DEVICE_PARENT_DEVICE 0x1042 =>
            out.value(device.partition.as_ref().map_or(0, |partition| handle(&partition.parent))),
    }
    "clGetContextInfo" context(context: Context; out) {
        CL_CONTEXT_REFERENCE_COUNT 0x1080 => out.value(context.references()),
        CL_CONTEXT_DEVICES 0x1081 => devices(&context.devices, out),
        CL_CONTEXT_NUM_DEVICES 0x1083 => out.value(context.devices.len() as u32),
    }
    "clGetCommandQueueInfo" queue(queue: Queue; out) {
        CL_QUEUE_CONTEXT 0x1090 => out.value(handle(&queue.context)),
        CL_QUEUE_DEVICE 0x1091 => out.value(handle(&queue.device)),
        CL_QUEUE_REFERENCE_COUNT 0x1092 => out.value(queue.references()),
        // Out-of-order execution and profiling are the lowest two bits in both.
        CL_QUEUE_PROPERTIES 0x1093 => out.value(u64::from(queue.flags.bits() & 0b11)),
    }
    "clGetMemObjectInfo" mem(mem: Mem; out) {
        CL_MEM_SIZE 0x1102 => out.value(mem.size),
        CL_MEM_REFERENCE_COUNT 0x1105 => out.value(mem.references()),
        CL_MEM_CONTEXT 0x1106 => out.value(handle(&mem.storage.context)),
    }
    "clGetProgramInfo" program(program: Program; out) {
        CL_PROGRAM_REFERENCE_COUNT 0x1160 => out.value(program.references()),
        CL_PROGRAM_CONTEXT 0x1161 => out.value(handle(&program.context)),
        CL_PROGRAM_NUM_DEVICES 0x1162 => out.value(program.devices().len() as u32),
        CL_PROGRAM_DEVICES 0x1163 => devices(&program.devices(), out),
        CL_PROGRAM_NUM_KERNELS 0x1167 =>
            api::program_get_info(program, ProgramInfo::NUM_KERNELS, out),
        CL_PROGRAM_KERNEL_NAMES 0x1168 =>
            api::program_get_info(program, ProgramInfo::KERNEL_NAMES, out),
    }
    "clGetProgramBuildInfo" build(program: Program, on: Device; out) {
        CL_PROGRAM_BUILD_OPTIONS 0x1182 =>
            api::program_get_build_info(program, on, ProgramBuildInfo::OPTIONS, out),
        CL_PROGRAM_BUILD_LOG 0x1183 =>
            api::program_get_build_info(program, on, ProgramBuildInfo::LOG, out),
    }
    "clGetKernelInfo" kernel(kernel: Kernel; out) {
        CL_KERNEL_FUNCTION_NAME 0x1190 =>
            api::kernel_get_info(kernel, KernelInfo::FUNCTION_NAME, out),
        CL_KERNEL_NUM_ARGS 0x1191 => api::kernel_get_info(kernel, KernelInfo::NUM_ARGS, out),
        CL_KERNEL_REFERENCE_COUNT 0x1192 => out.value(kernel.references()),
        CL_KERNEL_CONTEXT 0x1193 => out.value(handle(&kernel.program.context)),
        CL_KERNEL_PROGRAM 0x1194 => out.value(handle(&kernel.program)),
    }
    "clGetEventInfo" event(event: Event; out) {
        CL_EVENT_COMMAND_QUEUE 0x11D0 => out.value(event.own_queue().map_or(0, handle)),
        CL_EVENT_REFERENCE_COUNT 0x11D2 => out.value(event.references()),
        CL_EVENT_COMMAND_EXECUTION_STATUS 0x11D3 => out.value(execution_status(&event)),
        CL_EVENT_CONTEXT 0x11D4 => out.value(handle(&event.queue.context)),
    }
}

fn devices(devices: &[Arc<Device>], out: InfoOut) -> Result<()> {
    out.list(&devices.iter().map(handle).collect::<Vec<_>>())
}

fn device_type(kind: ur::DeviceType) -> u64 {
    match kind {
        ur::DeviceType::CPU => 1 << 1,
        ur::DeviceType::GPU => 1 << 2,
        _ => 1 << 3,
    }
}

fn execution_status(event: &Event) -> Code {
    match event.command().status() {
        Status::Complete => 0,
        Status::Running => 1,
        Status::Submitted => 2,
        Status::Queued => 3,
        Status::Failed(error) => call("a command", || Err(error)),
    }
}
