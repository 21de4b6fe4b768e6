use std::sync::Arc;

use ur_api::ur::{self, ContextInfo};
use ur_api::{InfoOut, Result, ensure};

use super::args::{Out, known, objects};
use super::unanswered;
use crate::driver::libsycl;
use crate::handle::callback::{UserData, UserFunction};
use crate::handle::{Object, Ref};
use crate::object::context::Context;
use crate::object::device::Device;

/// # Safety
/// Each handle in the list is null or live.
pub unsafe fn context_create(
    handles: &[ur::DeviceHandle],
    properties: Option<ur::ContextProperties>,
    out: Out<ur::ContextHandle>,
) -> Result<()> {
    ensure!(!handles.is_empty(), INVALID_SIZE, "DeviceCount is 0");
    known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    let mut devices: Vec<Arc<Device>> = Vec::new();
    // SAFETY: the program passes only device handles that are null or live.
    for device in unsafe { objects::<Device>(handles, "an entry of phDevices") }? {
        ensure!(
            devices
                .iter()
                .all(|other| Arc::ptr_eq(&other.platform, &device.platform)),
            INVALID_DEVICE,
            "the devices are not of one platform"
        );
        if !devices.iter().any(|other| Arc::ptr_eq(other, &device)) {
            devices.push(device);
        }
    }
    out.write(Context::new(devices).into_handle())
}

pub fn context_retain(context: Ref<Context>) -> Result<()> {
    context.retain();
    Ok(())
}

pub fn context_release(context: Ref<Context>) -> Result<()> {
    context.release().map(drop)
}

pub fn context_get_info(context: Ref<Context>, query: ContextInfo, out: InfoOut) -> Result<()> {
    match query {
        ContextInfo::NUM_DEVICES => out.value(context.devices.len() as u32),
        ContextInfo::DEVICES => out.list(
            &context
                .devices
                .iter()
                .map(Object::handle)
                .collect::<Vec<_>>(),
        ),
        ContextInfo::REFERENCE_COUNT => out.value(context.references()),
        ContextInfo::USM_MEMCPY2D_SUPPORT => out.value(true),
        // libsycl would count the pitch and the width in elements. Denied, it uses a kernel.
        ContextInfo::USM_FILL2D_SUPPORT => out.value(!libsycl::is_caller()),
        _ => unanswered(query),
    }
}

pub fn context_set_extended_deleter(
    context: Ref<Context>,
    deleter: UserFunction,
    data: UserData,
) -> Result<()> {
    context.deleters.lock().push((deleter, data));
    Ok(())
}
