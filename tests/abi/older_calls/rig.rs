//! A context and a queue on the CPU adapter, reached through one release's tables.

use std::ffi::{CStr, c_void};
use std::fs;
use std::ptr::null_mut;

use ferrule_system_tests::source;
use ur_api::layouts::{KernelLaunchProperty, Layout};
use ur_api::ur::{self, KernelHandle, MemHandle, Status};

use crate::imitation::{Loader, call, layout};

pub const NULL: *mut c_void = null_mut();
pub const COUNT: usize = 8;

/// Calls a function by its place in the release's tables.
macro_rules! ur {
    ($rig:expr, $function:ident($($argument:expr),*)) => {
        call!($rig.slot(stringify!($function)), $($argument),*)
    };
}

macro_rules! ok {
    ($rig:expr, $function:ident $arguments:tt) => {
        assert_eq!(ur!($rig, $function $arguments), Status::SUCCESS, stringify!($function))
    };
}

/// Gives what a call wrote through one more argument.
macro_rules! get {
    ($rig:expr, $function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        ok!($rig, $function($($argument,)* &raw mut result));
        result
    }};
}

pub struct Rig {
    loader: Loader,
    layout: &'static Layout,
    pub device: ur::DeviceHandle,
    pub context: ur::ContextHandle,
    pub queue: ur::QueueHandle,
}

impl Rig {
    pub fn new(release: &str) -> Self {
        let mut rig = Self {
            loader: Loader::of(layout(release)),
            layout: layout(release),
            device: Default::default(),
            context: Default::default(),
            queue: Default::default(),
        };
        let (adapter, mut platform) = (rig.loader.adapter().unwrap(), NULL);
        ok!(rig, urPlatformGet(adapter, 1u32, &raw mut platform, NULL));
        ok!(
            rig,
            urDeviceGet(
                platform,
                ur::DeviceType::ALL,
                1u32,
                &raw mut rig.device,
                NULL
            )
        );
        rig.context = get!(rig, urContextCreate(1u32, &raw const rig.device, NULL));
        rig.queue = get!(rig, urQueueCreate(rig.context, rig.device, NULL));
        rig
    }

    pub fn slot(&self, function: &str) -> usize {
        let index = self.layout.functions().position(|name| name == function);
        self.loader.slots[index.unwrap()]
    }

    /// One of those that `tests/matrix/kernels` describes.
    pub fn kernel(&self, name: &CStr) -> KernelHandle {
        let module = fs::read(source("tests/matrix/kernels/spirv/kernels.spv")).unwrap();
        let program: ur::ProgramHandle = get!(
            self,
            urProgramCreateWithIL(self.context, module.as_ptr(), module.len(), NULL)
        );
        let (devices, options) = (&raw const self.device, c"-g".as_ptr());
        match self.layout.release {
            "2025.3" => ok!(self, urProgramBuildExp(program, 1u32, devices, options)),
            _ => ok!(
                self,
                urProgramBuildExp(program, 1u32, devices, 0u32, options)
            ),
        }
        get!(self, urKernelCreate(program, name.as_ptr()))
    }

    /// Host USM that holds 0 to 7.
    pub fn memory(&self) -> *mut [u32; COUNT] {
        let memory: *mut [u32; COUNT] =
            get!(self, urUSMHostAlloc(self.context, NULL, NULL, 4 * COUNT));
        // SAFETY: it was just allocated with this size.
        unsafe { memory.write([0, 1, 2, 3, 4, 5, 6, 7]) };
        memory
    }

    pub fn read(&self, memory: *mut [u32; COUNT]) -> [u32; COUNT] {
        ok!(self, urQueueFinish(self.queue));
        // SAFETY: it came from `memory`, and the queue is idle.
        unsafe { memory.read() }
    }

    pub fn buffer(&self) -> MemHandle {
        get!(
            self,
            urMemBufferCreate(self.context, ur::MemFlags::READ_WRITE, 4 * COUNT, NULL)
        )
    }

    pub fn set_value(&self, kernel: KernelHandle, index: u32, value: u32) -> Status {
        ur!(
            self,
            urKernelSetArgValue(kernel, index, 4usize, NULL, &raw const value)
        )
    }

    pub fn set_buffer(
        &self,
        kernel: KernelHandle,
        index: u32,
        buffer: MemHandle,
        memory_access: ur::MemFlags,
    ) -> Status {
        let properties = ur::KernelArgMemObjProperties {
            memory_access,
            ..Default::default()
        };
        ur!(
            self,
            urKernelSetArgMemObj(kernel, index, &raw const properties, buffer)
        )
    }

    /// `axpb`, set to multiply `memory` by `a` and add 1.
    pub fn axpb(&self, memory: *mut [u32; COUNT], a: u32) -> KernelHandle {
        let kernel = self.kernel(c"axpb");
        assert_eq!(self.set_value(kernel, 3, 1), Status::SUCCESS);
        assert_eq!(self.set_value(kernel, 2, a), Status::SUCCESS);
        ok!(self, urKernelSetArgPointer(kernel, 1u32, NULL, memory));
        ok!(self, urKernelSetArgPointer(kernel, 0u32, NULL, memory));
        kernel
    }

    /// One group of eight, with no properties.
    pub fn launch(&self, kernel: KernelHandle) -> Status {
        let size: *const usize = &COUNT;
        match self.layout.release {
            "2025.3" => self.launch_listing(kernel, &[]),
            _ => ur!(
                self,
                urEnqueueKernelLaunch(
                    self.queue, kernel, 1u32, NULL, size, size, NULL, 0u32, NULL, NULL
                )
            ),
        }
    }

    pub fn launch_listing(
        &self,
        kernel: KernelHandle,
        properties: &[KernelLaunchProperty],
    ) -> Status {
        let (size, count, list): (*const usize, _, _) =
            (&COUNT, properties.len() as u32, properties.as_ptr());
        ur!(
            self,
            urEnqueueKernelLaunch(
                self.queue, kernel, 1u32, NULL, size, size, count, list, 0u32, NULL, NULL
            )
        )
    }
}
