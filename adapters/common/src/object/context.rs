//! A set of devices whose queues share buffers, events and USM.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::sync::Arc;

use core_mem::image::Layout;
use parking_lot::Mutex;
use ur_api::{Result, ensure};

use super::adapter::Adapter;
use super::device::Device;
use super::{ipc, leaks, usm};
use crate::handle::callback::{UserData, UserFunction};
use crate::handle::{Header, Object, object};
use crate::memory::{PhysicalDevice, Releases};

#[repr(C)]
pub struct Context {
    header: Header,
    /// Never empty, and all of one platform.
    pub devices: Vec<Arc<Device>>,
    /// What lies beneath them, each once.
    pub physical_devices: Vec<&'static PhysicalDevice>,
    pub usm: usm::State,
    pub releases: Arc<Releases>,
    pub exports: ipc::Exports,
    /// By address.
    pub bindless_images: Mutex<HashMap<usize, Layout>>,
    pub image_handles: Mutex<HashSet<usize>>,
    pub deleters: Mutex<Vec<(UserFunction, UserData)>>,
}
object!(Context, ContextHandle, b"FRcontxt", INVALID_CONTEXT);

impl Context {
    pub fn new(devices: Vec<Arc<Device>>) -> Arc<Self> {
        let mut physical_devices = Vec::new();
        for device in &devices {
            if !physical_devices.contains(&device.physical) {
                physical_devices.push(device.physical);
            }
        }
        Arc::new(Self {
            header: devices[0].header().child::<Self>(),
            devices,
            usm: usm::State::default(),
            releases: Releases::new(&physical_devices),
            physical_devices,
            exports: ipc::Exports::default(),
            bindless_images: Mutex::default(),
            image_handles: Mutex::default(),
            deleters: Mutex::default(),
        })
    }

    pub fn adapter(&self) -> &Adapter {
        &self.devices[0].platform.adapter
    }

    /// Names the context without keeping it alive.
    pub fn id(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    pub fn check_has(&self, device: &Device) -> Result<()> {
        ensure!(
            self.devices.iter().any(|member| device.is_within(member)),
            INVALID_DEVICE,
            "hDevice is not in the context"
        );
        Ok(())
    }

    /// Checks that `what`, an object of the context `owner`, may be used in this one.
    pub fn check_owns(&self, owner: &Self, what: &str) -> Result<()> {
        ensure!(
            ptr::eq(self, owner),
            INVALID_CONTEXT,
            "{what} belongs to another context"
        );
        Ok(())
    }

    /// Whether its native handles are the driver's, rather than OpenCL's.
    pub fn has_native_handles(&self) -> bool {
        self.devices[0].has_native_handles()
    }

    /// The size that no allocation in the context may pass.
    pub fn largest_allocation(&self) -> usize {
        let limits = self
            .physical_devices
            .iter()
            .map(|device| device.description().memory.largest_allocation);
        limits.min().unwrap_or(0) as usize
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for (deleter, data) in self.deleters.get_mut().drain(..) {
            // SAFETY: the program gave this callback for this moment.
            unsafe { deleter(data.pointer()) };
        }
        leaks::list_allocations(self.adapter(), &usm::withdraw_all(self));
    }
}
