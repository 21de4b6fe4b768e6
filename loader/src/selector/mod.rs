//! `urDeviceGetSelected`: a platform's devices, as `ONEAPI_DEVICE_SELECTOR` filters them.

mod grammar;
mod matching;
mod sub_devices;

use std::env;

use ferrule_trace::log;
use ur_api::query;
use ur_api::ur::{self, Backend, DeviceHandle, DeviceType, Enumerated, PlatformHandle, Status};
use ur_api::{Error, ListOut, Result, ensure, error};

use crate::adapter::{Adapter, answered};
use crate::session::Session;
use crate::{forward, guard};
use matching::{BACKENDS, Device, Platform};
pub use sub_devices::SubDevices;

pub unsafe extern "C" fn urDeviceGetSelected(
    platform: PlatformHandle,
    kind: DeviceType,
    room: u32,
    devices: *mut DeviceHandle,
    total: *mut u32,
) -> Status {
    guard("urDeviceGetSelected", || {
        // SAFETY: the caller promises a null or live handle.
        let tables = unsafe { forward::tables_of(platform.0) }
            .map_err(|status| Error::new(status, "hPlatform is null"))?;
        ensure!(
            kind.is_known(),
            INVALID_ENUMERATION,
            "DeviceType is {kind:?}"
        );
        // SAFETY: the caller promises that both are null or writable.
        let out = unsafe { ListOut::new(room, devices, total) }?;
        ensure!(
            !out.is_unused(),
            INVALID_SIZE,
            "phDevices and pNumDevices are null"
        );

        let session = Session::current()?;
        let filters = filters(&session)?;
        let adapter = session.adapter_behind(tables).ok_or_else(not_a_platform)?;
        let mut platform = describe(adapter, platform)?;
        if ![DeviceType::ALL, DeviceType::DEFAULT].contains(&kind) {
            platform.devices.retain(|device| device.kind == kind);
        }
        // SAFETY: a root device lives as long as its adapter, and the session holds the others.
        let selected =
            platform.select(&filters, |device| unsafe { session.sub_devices.of(device) });
        out.write(selected.into_iter().inspect(|&device| {
            // SAFETY: as above.
            unsafe { forward::urDeviceRetain(device) };
        }));
        Ok(())
    })
}

/// The variable is read at each call, as upstream reads it.
fn filters(session: &Session) -> Result<Vec<grammar::Filter>> {
    let adapters = session
        .report
        .candidates
        .iter()
        .filter(|candidate| candidate.origin != crate::Origin::Nowhere);
    let mut names: Vec<_> = adapters.map(|candidate| candidate.name.as_str()).collect();
    names.extend(session.config.adapters().map(|(name, _)| name));
    names.extend(BACKENDS.map(|(name, _)| name));
    names.sort_unstable();
    names.dedup();
    let selector = env::var_os("ONEAPI_DEVICE_SELECTOR").unwrap_or_default();
    grammar::parse(&selector.to_string_lossy(), &names).map_err(|cause| {
        log::error!("ONEAPI_DEVICE_SELECTOR: {cause}");
        Error::new(Status::INVALID_VALUE, cause)
    })
}

/// Devices are numbered through those platforms of their adapter that share a backend.
fn describe(adapter: &Adapter, wanted: PlatformHandle) -> Result<Platform<'_>> {
    // SAFETY: the adapter is live, and `list` passes room for what it asks.
    let platforms = query::list(|room, platforms, total| unsafe {
        answered(forward::urPlatformGet(
            adapter.handle,
            room,
            platforms,
            total,
        ))
    })?;
    let place = platforms
        .iter()
        .position(|&platform| platform == wanted)
        .ok_or_else(not_a_platform)?;
    // SAFETY: the platforms and their root devices live as long as the adapter.
    unsafe {
        let backends = platforms.iter().map(|&platform| backend(platform));
        let backends = backends.collect::<Result<Vec<_>>>()?;
        let mut first = 0;
        for earlier in (0..place).filter(|&index| backends[index] == backends[place]) {
            first += root_devices(platforms[earlier], 0)?.len();
        }
        Ok(Platform {
            adapter: &adapter.name,
            backend: backends[place],
            adapter_backends: backends,
            devices: root_devices(wanted, first)?,
        })
    }
}

/// # Safety
/// `platform` is live.
unsafe fn backend(platform: PlatformHandle) -> Result<Backend> {
    // SAFETY: the caller's promise.
    query::value(|room, value, size| unsafe {
        answered(forward::urPlatformGetInfo(
            platform,
            ur::PlatformInfo::BACKEND,
            room,
            value,
            size,
        ))
    })
}

/// Root devices are not reference-counted, so there is nothing to release.
///
/// # Safety
/// `platform` is live.
unsafe fn root_devices(platform: PlatformHandle, first_number: usize) -> Result<Vec<Device>> {
    // SAFETY: the caller's promise.
    let handles = query::list(|room, devices, total| unsafe {
        answered(forward::urDeviceGet(
            platform,
            DeviceType::ALL,
            room,
            devices,
            total,
        ))
    })?;
    let describe = |(handle, number)| {
        // SAFETY: the device lives as long as its platform.
        let kind = query::value(|room, value, size| unsafe {
            answered(forward::urDeviceGetInfo(
                handle,
                ur::DeviceInfo::TYPE,
                room,
                value,
                size,
            ))
        })?;
        Ok(Device {
            handle,
            kind,
            number,
        })
    };
    handles
        .into_iter()
        .zip(first_number..)
        .map(describe)
        .collect()
}

fn not_a_platform() -> Error {
    error!(
        INVALID_PLATFORM,
        "hPlatform is no platform of a loaded adapter"
    )
}
