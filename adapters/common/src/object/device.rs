//! A device as one platform shows it, or a part of one.

use std::sync::Arc;

use ur_api::backend::Description;
use ur_api::{Result, ur};

use crate::driver::Driver;
use crate::handle::{Header, Object, object};
use crate::memory::PhysicalDevice;
use crate::object::adapter::Platform;
use crate::object::program::PORTABLE_GROUPS;

#[repr(C)]
pub struct Device {
    header: Header,
    pub platform: Arc<Platform>,
    pub physical: &'static PhysicalDevice,
    /// What runs its queues: the physical device's driver, or a partition of it.
    pub driver: Driver,
    pub partition: Option<Partition>,
}
object!(Device, DeviceHandle, b"FRdevice", INVALID_DEVICE);

/// How a sub-device was made.
pub struct Partition {
    pub parent: Arc<Device>,
    pub property: ur::DevicePartitionProperty,
}

impl Device {
    pub fn root(platform: &Arc<Platform>, physical: &'static PhysicalDevice) -> Arc<Self> {
        Arc::new(Self {
            header: platform.header().child::<Self>(),
            platform: platform.clone(),
            physical,
            driver: physical.driver.clone(),
            partition: None,
        })
    }

    pub fn description(&self) -> &Description {
        self.driver.description()
    }

    /// Sub-devices over consecutive compute units, each with the property that asked for it.
    pub fn split(
        self: &Arc<Self>,
        parts: &[(u32, ur::DevicePartitionProperty)],
    ) -> Result<Vec<Arc<Self>>> {
        let mut next = 0;
        let sub_device = |&(units, property): &(u32, _)| {
            next += units;
            Ok(Arc::new(Self {
                header: self.header.child::<Self>(),
                platform: self.platform.clone(),
                physical: self.physical,
                driver: self.driver.partition(next - units..next)?,
                partition: Some(Partition {
                    parent: self.clone(),
                    property,
                }),
            }))
        };
        parts.iter().map(sub_device).collect()
    }

    /// Whether its programs take specialisation constants, which a native platform's binaries lack.
    pub fn specialises(&self) -> bool {
        self.physical.target().is_some() && self.platform.backend == ur::Backend::OPENCL
    }

    /// The groups that every kernel may have along each axis.
    pub fn most_groups(&self) -> [usize; 3] {
        match self.specialises() {
            true => PORTABLE_GROUPS,
            false => self.description().compute.work_groups,
        }
    }

    /// Whether its native handles are the driver's, rather than OpenCL's.
    pub fn has_native_handles(&self) -> bool {
        self.physical.driver.has_interop() && self.platform.backend != ur::Backend::OPENCL
    }

    pub fn has_native_graphs(&self) -> bool {
        self.has_native_handles() && self.physical.driver.has_graphs()
    }

    /// Whether this is `other`, or a part of it.
    pub fn is_within(&self, other: &Self) -> bool {
        let parent = self.partition.as_ref().map(|partition| &partition.parent);
        std::ptr::eq(self, other) || parent.is_some_and(|parent| parent.is_within(other))
    }
}
