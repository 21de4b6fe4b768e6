use std::ffi::c_char;

use ur_api::ur::{self, AdapterInfo};
use ur_api::{InfoOut, Result, ext};

use super::args::Out;
use super::guard::{LOGGER, Logger, last_error};
use super::unanswered;
use crate::driver::libsycl;
use crate::handle::callback::{LoggerCallback, UserData};
use crate::handle::ledger;
use crate::handle::{Object, Ref};
use crate::object::adapter::Adapter;
use crate::object::leaks;

pub fn adapter_retain(adapter: Ref<Adapter>) -> Result<()> {
    adapter.retain();
    Ok(())
}

pub fn adapter_release(adapter: Ref<Adapter>) -> Result<()> {
    if let Some(adapter) = adapter.release()? {
        leaks::list(&adapter);
    }
    Ok(())
}

pub fn adapter_get_info(adapter: Ref<Adapter>, query: AdapterInfo, out: InfoOut) -> Result<()> {
    match query {
        AdapterInfo::BACKEND if libsycl::lacks_opencl_adapter() => out.value(ur::Backend::OPENCL),
        AdapterInfo::BACKEND => out.value(adapter.backend()),
        AdapterInfo::REFERENCE_COUNT => out.value(adapter.references()),
        AdapterInfo::VERSION => out.value(1u32),
        ext::ADAPTER_INFO_NAME => out.text(adapter.name()),
        ext::ADAPTER_INFO_DIAGNOSIS => out.text(&adapter.opened().diagnosis),
        ext::ADAPTER_INFO_VALIDATE => out.value(true).map(|()| ledger::switch_on()),
        ext::ADAPTER_INFO_LIST_LEAKS => out.value(true).map(|()| leaks::list(&adapter)),
        _ => unanswered(query),
    }
}

pub fn adapter_get_last_error(
    _: Ref<Adapter>,
    message: Out<*const c_char>,
    code: Out<i32>,
) -> Result<()> {
    let last = last_error();
    message.write(last.0)?;
    code.write(last.1)
}

pub fn adapter_set_logger_callback(
    _: Ref<Adapter>,
    callback: LoggerCallback,
    data: UserData,
    level: ur::LoggerLevel,
) -> Result<()> {
    *LOGGER.lock() = Logger {
        callback: Some((callback, data)),
        level,
    };
    Ok(())
}

pub fn adapter_set_logger_callback_level(_: Ref<Adapter>, level: ur::LoggerLevel) -> Result<()> {
    LOGGER.lock().level = level;
    Ok(())
}
