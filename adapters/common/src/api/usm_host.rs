//! Registering and importing the program's own memory.

use std::ptr::NonNull;

use core_mem::host::page_size;
use ur_api::{Result, ensure, ur};

use super::args::{Data, known};
use crate::driver::libsycl;
use crate::handle::Ref;
use crate::object::context::Context;
use crate::object::usm::{self, Purpose};

/// # Safety
/// The range stays mapped until it is unregistered.
pub unsafe fn usm_host_alloc_register_exp(
    context: Ref<Context>,
    host: NonNull<u8>,
    size: usize,
    properties: Option<ur::ExpUsmHostAllocRegisterProperties>,
) -> Result<()> {
    let flags = known(properties.unwrap_or_default().flags, "pProperties->flags")?;
    ensure!(
        size != 0 && (host.addr().get() | size).is_multiple_of(page_size()),
        INVALID_VALUE,
        "{size} bytes at {host:p} are not one or more whole pages"
    );
    let read_only = flags.contains(ur::ExpUsmHostAllocRegisterFlags::READ_ONLY);
    // SAFETY: the same contract.
    unsafe { usm::register(&context, host, size, Purpose::Register { read_only }) }
}

pub fn usm_host_alloc_unregister_exp(context: Ref<Context>, host: NonNull<u8>) -> Result<()> {
    ensure!(
        usm::unregister(&context, host.addr().get(), false)?,
        INVALID_VALUE,
        "no range that is registered in this context starts at {host:p}"
    );
    Ok(())
}

/// # Safety
/// The range stays mapped until it is released.
pub unsafe fn usm_import_exp(context: Ref<Context>, host: Data, size: usize) -> Result<()> {
    if size == 0 && libsycl::is_caller() {
        return Ok(());
    }
    let host = host.start(size)?;
    ensure!(size != 0, INVALID_SIZE, "size is 0");
    // SAFETY: the same contract.
    unsafe { usm::register(&context, host, size, Purpose::Import) }
}

/// Importing what is pinned already does nothing, so neither may releasing it.
pub fn usm_release_exp(context: Ref<Context>, host: Data) -> Result<()> {
    let host = host.start(0)?;
    usm::unregister(&context, host.addr().get(), true).map(drop)
}
