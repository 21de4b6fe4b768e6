//! The sub-devices that selectors name.

use std::collections::HashMap;

use parking_lot::Mutex;
use ur_api::query;
use ur_api::ur::{self, DeviceHandle};

use crate::adapter::answered;
use crate::forward;

/// Each device is partitioned once, as `urDeviceGetSelected` must return the same handles each time.
#[derive(Default)]
pub struct SubDevices(Mutex<HashMap<DeviceHandle, Vec<DeviceHandle>>>);

impl SubDevices {
    /// The parts of a device at its next affinity domain: none, if it cannot be split so.
    ///
    /// # Safety
    /// `device` is live.
    pub unsafe fn of(&self, device: DeviceHandle) -> Vec<DeviceHandle> {
        let property = ur::DevicePartitionProperty {
            ty: ur::DevicePartition::BY_AFFINITY_DOMAIN,
            value: ur::DevicePartitionValue {
                affinity_domain: ur::DeviceAffinityDomainFlags::NEXT_PARTITIONABLE,
            },
        };
        let properties = ur::DevicePartitionProperties {
            p_properties: &property,
            prop_count: 1,
            ..Default::default()
        };
        // SAFETY: the caller's promise, and `list` passes room for what it asks.
        let partition = |room, parts, total| unsafe {
            answered(forward::urDevicePartition(
                device,
                &properties,
                room,
                parts,
                total,
            ))
        };
        let mut known = self.0.lock();
        let parts = known
            .entry(device)
            .or_insert_with(|| query::list(partition).unwrap_or_default());
        parts.clone()
    }
}

impl Drop for SubDevices {
    fn drop(&mut self) {
        for &part in self.0.get_mut().values().flatten() {
            // SAFETY: this is the reference that `urDevicePartition` gave.
            unsafe { forward::urDeviceRelease(part) };
        }
    }
}
