//! Adapters, platforms and devices.

use crate::client::*;

tests![
    the_adapter_describes_itself,
    one_platform_reports_opencl,
    devices_are_listed_by_type,
    every_query_is_answered_or_declined,
    answers_what_sycl_clients_demand,
    limits_are_consistent,
    timestamps_advance,
    partitions_equally,
    partitions_by_counts,
    a_part_moves_data,
];
tests![EveryPolicy: declares_the_configured_policy];

fn the_adapter_describes_itself(f: &Fixture) {
    assert_eq!(
        Ok(f.adapter.text(ext::ADAPTER_INFO_NAME)),
        std::env::var("FERRULE_ADAPTERS")
    );
    f.adapter.text(ext::ADAPTER_INFO_DIAGNOSIS);
    f.adapter.info::<u32>(AdapterInfo::VERSION);
    assert!(f.adapter.info::<Backend>(AdapterInfo::BACKEND).is_known());
}

fn one_platform_reports_opencl(f: &Fixture) {
    let mut opencl = 0;
    for platform in list!(urPlatformGet(f.adapter)) as Vec<PlatformHandle> {
        assert_eq!(
            platform.info::<AdapterHandle>(PlatformInfo::ADAPTER),
            f.adapter
        );
        assert_eq!(ApiVersion::CURRENT, get!(urPlatformGetApiVersion(platform)));
        assert!(!platform.text(PlatformInfo::NAME).is_empty());
        assert!(!platform.text(PlatformInfo::VENDOR_NAME).contains("Intel"));
        assert_eq!(platform.text(PlatformInfo::PROFILE), "FULL_PROFILE");
        for device in list!(urDeviceGet(platform, DeviceType::ALL)) as Vec<DeviceHandle> {
            assert_eq!(
                device.info::<PlatformHandle>(DeviceInfo::PLATFORM),
                platform
            );
        }
        if platform.info::<Backend>(PlatformInfo::BACKEND) == Backend::OPENCL {
            let version = platform.text(PlatformInfo::VERSION);
            assert!(
                version.starts_with("OpenCL ") && *version >= *"OpenCL 2.1",
                "{version}"
            );
            opencl += 1;
        }
    }
    assert_eq!(opencl, 1);
}

fn devices_are_listed_by_type(f: &Fixture) {
    let all: Vec<DeviceHandle> = list!(urDeviceGet(f.platform, DeviceType::ALL));
    for kind in [DeviceType::CPU, DeviceType::GPU, DeviceType::FPGA] {
        let mut expected = all.clone();
        expected.retain(|device| device.info::<DeviceType>(DeviceInfo::TYPE) == kind);
        assert_eq!(
            expected,
            list!(urDeviceGet(f.platform, kind)) as Vec<DeviceHandle>
        );
    }
    let mut room = [DeviceHandle::NULL; 2];
    ok!(urDeviceGet(
        f.platform,
        DeviceType::ALL,
        1,
        room.as_mut_ptr(),
        null_mut()
    ));
    assert_eq!(room, [all[0], DeviceHandle::NULL]);
}

fn every_query_is_answered_or_declined(f: &Fixture) {
    for &name in DeviceInfo::KNOWN {
        case!("{name:?}");
        match f.device.query(name, 0, null_mut(), &mut 0) {
            Status::SUCCESS => drop(f.device.list::<u8>(name)),
            status => assert_eq!(status, Status::UNSUPPORTED_ENUMERATION),
        }
        // A client must be able to learn that a power is missing.
        if name
            .name()
            .is_some_and(|name| name.ends_with("_SUPPORT_EXP"))
        {
            assert!(f.device.info::<Bool>(name) <= 1);
        }
    }
}

fn answers_what_sycl_clients_demand(f: &Fixture) {
    for name in [DeviceInfo::AVAILABLE, DeviceInfo::ENDIAN_LITTLE] {
        assert!(f.device.flag(name), "{name:?}");
    }
    f.device.flag(DeviceInfo::USE_NATIVE_ASSERT);
    for name in [
        DeviceInfo::NAME,
        DeviceInfo::VENDOR,
        DeviceInfo::VERSION,
        DeviceInfo::DRIVER_VERSION,
    ] {
        assert!(!f.device.text(name).is_empty(), "{name:?}");
    }
    let extensions = f.device.text(DeviceInfo::EXTENSIONS);
    for (extension, name) in [
        ("cl_khr_fp64", DeviceInfo::DOUBLE_FP_CONFIG),
        ("cl_khr_fp16", DeviceInfo::HALF_FP_CONFIG),
    ] {
        let works = !f.device.info::<DeviceFpCapabilityFlags>(name).is_empty();
        assert_eq!(
            extensions.split(' ').any(|listed| listed == extension),
            works,
            "{extension}"
        );
    }
}

fn limits_are_consistent(f: &Fixture) {
    let size: u64 = f.device.info(DeviceInfo::GLOBAL_MEM_SIZE);
    assert!((1..=size as usize).contains(&f.largest_allocation()));
    assert_eq!(f.device.info::<u32>(DeviceInfo::ADDRESS_BITS), 64);
    assert!(f.device.info::<u32>(DeviceInfo::MAX_COMPUTE_UNITS) > 0);
    assert!(
        f.device
            .info::<u32>(DeviceInfo::MEM_BASE_ADDR_ALIGN)
            .is_power_of_two()
    );
    let dimensions: u32 = f.device.info(DeviceInfo::MAX_WORK_ITEM_DIMENSIONS);
    assert_eq!(
        f.device
            .list::<usize>(DeviceInfo::MAX_WORK_ITEM_SIZES)
            .len(),
        dimensions as usize
    );
    assert!(
        f.device
            .info::<DeviceHandle>(DeviceInfo::PARENT_DEVICE)
            .is_null()
    );
}

fn timestamps_advance(f: &Fixture) {
    let read = || {
        let (mut device, mut host) = (0, 0);
        ok!(urDeviceGetGlobalTimestamps(
            f.device,
            &mut device,
            &mut host
        ));
        (device, host)
    };
    let first = read();
    eventually("both clocks moved", || {
        read().0 > first.0 && read().1 > first.1
    });
    ok!(urDeviceGetGlobalTimestamps(f.device, null_mut(), &mut 0));
    ok!(urDeviceGetGlobalTimestamps(f.device, &mut 0, null_mut()));
}

fn declares_the_configured_policy(f: &Fixture) {
    let initial = |name| ["R", "A"][f.device.info::<u32>(name) as usize];
    let declared = [
        ext::DEVICE_INFO_HOST_PTR_STAGING,
        ext::DEVICE_INFO_HOST_PTR_WRITE_BACK,
    ]
    .map(initial);
    assert_eq!(
        Ok(declared.concat()),
        std::env::var(crate::harness::worker::POLICY)
    );
    assert!(
        f.device
            .info::<usize>(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT)
            .is_power_of_two()
    );
}

/// The compute units of a device that can be split in two.
fn units_to_split(f: &Fixture) -> u32 {
    f.require_partitions();
    f.device.info(DeviceInfo::MAX_COMPUTE_UNITS)
}

fn partitions_equally(f: &Fixture) {
    let units = units_to_split(f);
    let ways = f
        .device
        .list::<DevicePartition>(DeviceInfo::SUPPORTED_PARTITIONS);
    assert!(ways.contains(&DevicePartition::EQUALLY));
    let parts = Fixture::partition(f.device, DevicePartition::EQUALLY, &[1]).unwrap();
    assert_eq!(parts.len(), units as usize);
    for part in parts {
        assert_eq!(part.info::<u32>(DeviceInfo::MAX_COMPUTE_UNITS), 1);
        assert_eq!(
            part.info::<DeviceHandle>(DeviceInfo::PARENT_DEVICE),
            f.device
        );
        assert_eq!(
            part.info::<PlatformHandle>(DeviceInfo::PLATFORM),
            f.platform
        );
        let made_by = part.list::<DevicePartitionProperty>(DeviceInfo::PARTITION_TYPE);
        assert_eq!(made_by[0].ty, DevicePartition::EQUALLY);
        assert_eq!(part.references(), 1);
        assert_eq!(part.clone().references(), 2);
    }
}

fn partitions_by_counts(f: &Fixture) {
    let counts = [1, units_to_split(f) - 1];
    let parts = Fixture::partition(f.device, DevicePartition::BY_COUNTS, &counts).unwrap();
    let units = parts
        .iter()
        .map(|part| part.info::<u32>(DeviceInfo::MAX_COMPUTE_UNITS));
    assert_eq!(units.collect::<Vec<_>>(), counts);

    let too_many = Fixture::partition(f.device, DevicePartition::BY_COUNTS, &[2, counts[1]]);
    assert_eq!(
        too_many.unwrap_err(),
        Status::INVALID_DEVICE_PARTITION_COUNT
    );
    assert!(Fixture::partition(f.device, DevicePartition::EQUALLY, &[0]).is_err());
}

fn a_part_moves_data(f: &Fixture) {
    units_to_split(f);
    let parts = Fixture::partition(f.device, DevicePartition::BY_COUNTS, &[1]).unwrap();
    let part = Fixture::over(&[*parts[0]]);
    drop(parts);
    let bytes = noise(3 * MIB + 1);
    assert_bytes(&part.queue.read(&part.buffer(&bytes)), &bytes);
    assert_bytes(&part.memory(Kind::Device, &bytes).bytes(), &bytes);
}
