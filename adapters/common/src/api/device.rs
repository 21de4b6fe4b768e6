use std::ffi::CStr;
use std::sync::{Arc, LazyLock};

use ur_api::ur::{self, DevicePartition, DeviceType};
use ur_api::{Error, ListOut, Result, bail, clock, ensure, error};

use super::args::{FromRaw, Out, known, list, typed, write_optional};
use crate::handle::{Object, Ref};
use crate::object::adapter::Platform;
use crate::object::device::Device;

pub fn device_get(
    platform: Ref<Platform>,
    kind: DeviceType,
    out: ListOut<ur::DeviceHandle>,
) -> Result<()> {
    let wanted = |(index, device): &(usize, &Arc<Device>)| match kind {
        DeviceType::ALL => true,
        DeviceType::DEFAULT => *index == 0,
        _ => device.description().kind == kind,
    };
    let devices: Vec<_> = platform
        .devices()
        .iter()
        .enumerate()
        .filter(wanted)
        .collect();
    out.write(devices.into_iter().map(|(_, device)| device.handle()));
    Ok(())
}

// Only sub-devices are counted: a root device lasts as long as the process.
pub fn device_retain(device: Ref<Device>) -> Result<()> {
    if device.partition.is_some() {
        device.retain();
    }
    Ok(())
}

pub fn device_release(device: Ref<Device>) -> Result<()> {
    match device.partition {
        Some(_) => device.release().map(drop),
        None => Ok(()),
    }
}

/// # Safety
/// The properties point to as many entries as they say.
pub unsafe fn device_partition(
    device: Ref<Device>,
    properties: ur::DevicePartitionProperties,
    out: ListOut<ur::DeviceHandle>,
) -> Result<()> {
    ensure!(
        !properties.p_properties.is_null(),
        INVALID_NULL_POINTER,
        "pProperties->pProperties is null"
    );
    // SAFETY: the specification requires the list to hold as many properties as its count says.
    let properties = unsafe {
        list(
            properties.p_properties,
            properties.prop_count,
            "pProperties",
        )
    }?;
    let Some(first) = properties.first() else {
        bail!(INVALID_VALUE, "PropCount is 0")
    };
    let scheme = known(first.ty, "the partition type")?;
    ensure!(
        properties.iter().all(|property| property.ty == scheme),
        INVALID_VALUE,
        "the properties mix partition types"
    );
    let description = device.description();
    ensure!(
        description.partitionable,
        DEVICE_PARTITION_FAILED,
        "the device cannot be partitioned"
    );

    // SAFETY: every member of the union is one `u32`.
    let part =
        |property: &ur::DevicePartitionProperty| (unsafe { property.value.count }, *property);
    let units = description.compute.units;
    let parts: Vec<_> = match scheme {
        DevicePartition::EQUALLY => {
            vec![part(first); units.checked_div(part(first).0).unwrap_or(0) as usize]
        }
        DevicePartition::BY_COUNTS => properties.iter().map(part).collect(),
        _ => bail!(
            DEVICE_PARTITION_FAILED,
            "partitioning {scheme:?} is not supported"
        ),
    };
    let counts = || parts.iter().map(|(count, _)| u64::from(*count));
    ensure!(
        counts().min().is_some_and(|least| least != 0) && counts().sum::<u64>() <= units.into(),
        INVALID_DEVICE_PARTITION_COUNT,
        "{units} compute units cannot be split that way"
    );
    out.write(device.split(&parts)?.into_iter().map(Object::into_handle));
    Ok(())
}

/// # Safety
/// `binaries` points to `count` entries, whose targets are C strings.
pub unsafe fn device_select_binary(
    device: Ref<Device>,
    binaries: *const ur::DeviceBinary,
    count: u32,
    out: Out<u32>,
) -> Result<()> {
    ensure!(count != 0, INVALID_SIZE, "NumBinaries is 0");
    let wanted = device.platform.binary_target();
    // SAFETY: the specification requires `binaries` to point to `count` entries.
    let binaries = unsafe { list(binaries, count as usize, "pBinaries") }?;
    for (index, binary) in typed(binaries, "an entry of pBinaries")?.iter().enumerate() {
        // SAFETY: the specification requires each entry's target to be a C string.
        let target: &CStr =
            unsafe { FromRaw::from_raw(binary.p_device_target_spec, "pDeviceTargetSpec") }?;
        if target == wanted {
            return out.write(index as u32);
        }
    }
    // libsycl asks this of each of dpnp's 17,000 images, every time it looks for a default device.
    static NONE: LazyLock<Error> =
        LazyLock::new(|| error!(INVALID_BINARY, "no binary is for the device's platform"));
    Err(NONE.clone())
}

pub fn device_wait_exp(device: Ref<Device>) -> Result<()> {
    (device.physical.queues).wait_for_success(|queue| queue.driver().is_within(&device.driver))
}

pub fn device_get_global_timestamps(
    _: Ref<Device>,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    // Backends give every device time on the host's clock.
    let now = clock::now();
    write_optional(device_time, now)?;
    write_optional(host_time, now)
}
