//! Answers the queries of `ferrule_ext.h` for adapters that are not ours.

use std::ffi::c_void;

use ur_api::ur::{AdapterHandle, AdapterInfo, DeviceHandle, DeviceInfo, Status};
use ur_api::{HostPtrPolicy, InfoOut, bail, ext};

use crate::forward::{self, tables_of};
use crate::guard;
use crate::session::Session;

/// The name and policy of the foreign adapter that made `handle`, if `query` is one of ours.
///
/// # Safety
/// `handle` is null or live.
unsafe fn stand_in(handle: *mut c_void, query: u32) -> Option<(String, HostPtrPolicy)> {
    // All the enumerators of `ferrule_ext.h` have the same upper 16 bits.
    if query >> 16 != ext::ADAPTER_INFO_NAME.0 >> 16 {
        return None;
    }
    let session = Session::current().ok()?;
    // SAFETY: the caller's promise.
    let adapter = session.adapter_behind(unsafe { tables_of(handle) }.ok()?)?;
    let declared = session.config.adapter(&adapter.name).host_pointers;
    let policy = declared.apply(HostPtrPolicy::default());
    adapter.is_foreign.then(|| (adapter.name.clone(), policy))
}

pub unsafe extern "C" fn urAdapterGetInfo(
    adapter: AdapterHandle,
    query: AdapterInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Status {
    // SAFETY: the caller promises a live handle, and room for the answer.
    unsafe {
        let Some((name, _)) = stand_in(adapter.0, query.0) else {
            return forward::urAdapterGetInfo(adapter, query, room, value, size);
        };
        guard("urAdapterGetInfo", || {
            let out = InfoOut::new(room, value, size)?;
            match query {
                ext::ADAPTER_INFO_NAME => out.text(&name),
                ext::ADAPTER_INFO_DIAGNOSIS => out.text(""),
                _ => bail!(UNSUPPORTED_ENUMERATION, "{name} has no {query:?}"),
            }
        })
    }
}

pub unsafe extern "C" fn urDeviceGetInfo(
    device: DeviceHandle,
    query: DeviceInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Status {
    // SAFETY: the caller promises a live handle, and room for the answer.
    unsafe {
        let Some((name, policy)) = stand_in(device.0, query.0) else {
            return forward::urDeviceGetInfo(device, query, room, value, size);
        };
        guard("urDeviceGetInfo", || {
            let out = InfoOut::new(room, value, size)?;
            match query {
                ext::DEVICE_INFO_HOST_PTR_ALIGNMENT => out.value(policy.alignment),
                ext::DEVICE_INFO_HOST_PTR_STAGING => out.value(policy.staging),
                ext::DEVICE_INFO_HOST_PTR_WRITE_BACK => out.value(policy.write_back),
                _ => bail!(UNSUPPORTED_ENUMERATION, "{name} has no {query:?}"),
            }
        })
    }
}
