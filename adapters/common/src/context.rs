//! A set of devices whose queues share buffers, events and USM.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use core_mem::image::Layout;
use parking_lot::Mutex;
use ur_api::{Result, ensure};

use crate::abi::args::{UserData, UserFunction};
use crate::abi::handle::{Header, Object, object};
use crate::adapter::Adapter;
use crate::device::Device;
use crate::hardware::{Hardware, warn_on_failure};
use crate::queue::Uses;
use crate::{leaks, usm};

#[repr(C)]
pub struct Context {
    header: Header,
    /// Never empty, and all of one platform.
    pub devices: Vec<Arc<Device>>,
    /// What lies beneath them, each once.
    pub hardware: Vec<&'static Hardware>,
    pub live_allocations: AtomicUsize,
    pub usm: usm::State,
    /// Every kernel launch, as a kernel may use any of the context's USM and variables.
    pub launches: Uses,
    /// By address.
    pub bindless_images: Mutex<HashMap<usize, Layout>>,
    pub deleters: Mutex<Vec<(UserFunction, UserData)>>,
}
object!(Context, ContextHandle, b"FRcontxt", INVALID_CONTEXT);

impl Context {
    pub fn new(devices: Vec<Arc<Device>>) -> Arc<Self> {
        let mut hardware = Vec::new();
        for device in &devices {
            if !hardware.contains(&device.hardware) {
                device.hardware.context_opened();
                hardware.push(device.hardware);
            }
        }
        Arc::new(Self {
            header: devices[0].header().child::<Self>(),
            devices,
            hardware,
            live_allocations: AtomicUsize::new(0),
            usm: usm::State::default(),
            launches: Uses::default(),
            bindless_images: Mutex::default(),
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

    /// Drops `value` when `uses` have ended, in the background if they have not.
    pub fn drop_after(self: &Arc<Self>, uses: &Uses, value: impl Send + 'static) {
        if uses.have_ended() {
            return;
        }
        let (uses, context) = (uses.snapshot(), self.clone());
        self.hardware[0].reaper.push(move || {
            warn_on_failure(uses.wait());
            drop((value, context));
        });
    }

    pub fn drop_after_kernels(self: &Arc<Self>, value: impl Send + 'static) {
        self.drop_after(&self.launches, value);
    }

    /// Holds back a caller that frees faster than the commands end.
    pub fn keep_pace_with_frees(&self) {
        self.hardware[0].reaper.wait_for_room();
    }

    /// The size that no allocation in the context may pass.
    pub fn largest_allocation(&self) -> usize {
        let limits = self
            .hardware
            .iter()
            .map(|it| it.description().memory.largest_allocation);
        limits.min().unwrap_or(0) as usize
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for (deleter, data) in self.deleters.get_mut().drain(..) {
            // SAFETY: the program gave this callback for this moment.
            unsafe { deleter(data.pointer()) };
        }
        // Its queues have all finished, so nothing uses the USM that the program left behind.
        if self.live_allocations.load(Relaxed) != 0 {
            let adapter = self.adapter();
            let left = (adapter.allocations).remove_if(|it| it.context == self.id());
            leaks::list_allocations(adapter, &left);
        }
        self.hardware
            .iter()
            .for_each(|hardware| hardware.context_closed());
    }
}
