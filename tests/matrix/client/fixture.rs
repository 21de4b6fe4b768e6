//! What a test starts with.

use std::sync::OnceLock;

use super::*;
use crate::harness::worker::{announce_vendor, no_device};

/// The one adapter that the column loads, with the devices of its first platform, GPUs first.
struct Found {
    adapter: AdapterHandle,
    platform: PlatformHandle,
    devices: Vec<DeviceHandle>,
}

static FOUND: OnceLock<Result<Found, String>> = OnceLock::new();

/// The name of the column's adapter. A test may ask the loader for others behind it.
pub fn column_adapter() -> String {
    asked_for().swap_remove(0)
}

fn asked_for() -> Vec<String> {
    let names = std::env::var("FERRULE_ADAPTERS").expect("the harness names the adapter");
    names.split(',').map(str::to_owned).collect()
}

fn find(name: &str) -> Result<Found, String> {
    ok!(urLoaderInit(
        DeviceInitFlags::empty(),
        LoaderConfigHandle::NULL
    ));
    let adapters: Vec<AdapterHandle> = list!(urAdapterGet());
    assert_eq!(adapters.len(), asked_for().len(), "the number of adapters");
    let is_named = |adapter: &&AdapterHandle| adapter.text(ext::ADAPTER_INFO_NAME) == name;
    let adapter = *adapters.iter().find(is_named).expect("the adapter");
    let platforms: Vec<PlatformHandle> = list!(urPlatformGet(adapter));
    let Some(&platform) = platforms.first() else {
        return Err(adapter.text(ext::ADAPTER_INFO_DIAGNOSIS));
    };
    let mut devices: Vec<DeviceHandle> = list!(urDeviceGet(platform, DeviceType::ALL));
    devices.sort_by_key(|device| device.info::<DeviceType>(DeviceInfo::TYPE) != DeviceType::GPU);
    Ok(Found {
        adapter,
        platform,
        devices,
    })
}

fn found() -> &'static Found {
    let announce = |found: &Found| {
        let device = found.devices[0];
        announce_vendor(
            device.info(DeviceInfo::VENDOR_ID),
            !device.text(DeviceInfo::IL_VERSION).is_empty(),
        );
    };
    FOUND
        .get_or_init(|| find(&column_adapter()).inspect(announce))
        .as_ref()
        .unwrap_or_else(|reason| no_device(reason))
}

pub fn all_devices() -> &'static [DeviceHandle] {
    &found().devices
}

pub(super) fn loaded_adapter() -> Option<AdapterHandle> {
    Some(FOUND.get()?.as_ref().ok()?.adapter)
}

/// Runs `test`, and asserts that it leaves no more memory in use than it found.
pub fn assert_no_leak(test: impl FnOnce()) {
    let in_use = |device: &DeviceHandle| device.info::<u64>(ext::DEVICE_INFO_BYTES_IN_USE);
    let total = || found().devices.iter().map(in_use).sum::<u64>();
    let before = total();
    test();
    eventually("the pools got back all that the test released", || {
        total() <= before
    });
}

/// A new context, and an in-order queue on its first device.
pub struct Fixture {
    pub queue: Queue,
    pub context: Owned<ContextHandle>,
    pub device: DeviceHandle,
    pub platform: PlatformHandle,
    pub adapter: AdapterHandle,
}

impl Fixture {
    pub fn new() -> Self {
        Self::over(&found().devices[..1])
    }

    pub fn over(devices: &[DeviceHandle]) -> Self {
        Self::within(found(), devices)
    }

    /// On another adapter than the column's.
    pub fn of_adapter(name: &str) -> Self {
        let other = find(name).unwrap_or_else(|reason| skip!(machine: "no device: {reason}"));
        Self::within(&other, &other.devices[..1])
    }

    fn within(found: &Found, devices: &[DeviceHandle]) -> Self {
        let context = Owned(get!(urContextCreate(
            devices.len() as u32,
            devices.as_ptr(),
            null()
        )));
        Self {
            queue: Owned(get!(urQueueCreate(*context, devices[0], null()))),
            context,
            device: devices[0],
            platform: found.platform,
            adapter: found.adapter,
        }
    }

    /// This device and another of its platform, or else two parts of it.
    pub fn two_devices(&self) -> [Owned<DeviceHandle>; 2] {
        if let [first, second, ..] = found().devices[..] {
            return [first, second].map(|device| {
                ok!(urDeviceRetain(device));
                Owned(device)
            });
        }
        if self
            .device
            .info::<u32>(DeviceInfo::PARTITION_MAX_SUB_DEVICES)
            < 2
        {
            skip!(machine: "there is only one device");
        }
        let parts = Self::partition(self.device, DevicePartition::BY_COUNTS, &[1, 1]);
        parts.expect("two parts").try_into().expect("two parts")
    }

    /// Skips the test unless the device can be split in two.
    pub fn require_partitions(&self) {
        if std::thread::available_parallelism().map_or(1, usize::from) < 2 {
            skip!(machine: "the machine has one core");
        }
        if self
            .device
            .info::<u32>(DeviceInfo::PARTITION_MAX_SUB_DEVICES)
            < 2
        {
            skip!("the device cannot be partitioned");
        }
    }

    pub fn partition(
        device: DeviceHandle,
        ty: DevicePartition,
        counts: &[u32],
    ) -> Result<Vec<Owned<DeviceHandle>>, Status> {
        let property = |&count| DevicePartitionProperty {
            ty,
            value: DevicePartitionValue { count },
        };
        let list: Vec<_> = counts.iter().map(property).collect();
        let properties = DevicePartitionProperties {
            p_properties: list.as_ptr(),
            prop_count: list.len(),
            ..Default::default()
        };
        match ur!(urDevicePartition(
            device,
            &properties,
            0,
            null_mut(),
            &mut 0
        )) {
            Status::SUCCESS => Ok(list!(urDevicePartition(device, &properties))
                .into_iter()
                .map(Owned)
                .collect()),
            status => Err(status),
        }
    }

    pub fn new_queue(&self, flags: QueueFlags) -> Queue {
        self.queue_on(self.device, flags)
    }

    pub fn queue_on(&self, device: DeviceHandle, flags: QueueFlags) -> Queue {
        let properties = QueueProperties {
            flags,
            ..Default::default()
        };
        Owned(get!(urQueueCreate(*self.context, device, &properties)))
    }

    pub fn new_pool(&self, flags: UsmPoolFlags) -> Owned<UsmPoolHandle> {
        let mut description = UsmPoolDesc {
            flags,
            ..Default::default()
        };
        Owned(get!(urUSMPoolCreate(*self.context, &raw mut description)))
    }

    /// One of the device's counters in `ferrule_ext.h`.
    pub fn counter(&self, name: DeviceInfo) -> usize {
        self.device.info::<u64>(name) as usize
    }

    /// How far each of the counters rises during `work`.
    pub fn rise<const N: usize>(&self, names: [DeviceInfo; N], work: impl FnOnce()) -> [usize; N] {
        let before = names.map(|name| self.counter(name));
        work();
        std::array::from_fn(|index| self.counter(names[index]).saturating_sub(before[index]))
    }

    pub fn largest_allocation(&self) -> usize {
        self.device.info::<u64>(DeviceInfo::MAX_MEM_ALLOC_SIZE) as usize
    }
}
