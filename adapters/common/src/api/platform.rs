use std::ffi::{CStr, c_char};

use ur_api::ur::{self, PlatformInfo};
use ur_api::{InfoOut, ListOut, Result, ensure};

use super::args::Out;
use super::unanswered;
use crate::driver::libsycl;
use crate::handle::{Object, Ref};
use crate::object::adapter::{Adapter, Platform};

/// libsycl reads the number, and gives SPIR-V to a platform of 2.1 or later.
pub(super) const VERSION: &str = concat!("OpenCL 3.0 Ferrule ", env!("CARGO_PKG_VERSION"));

pub fn platform_get(adapter: Ref<Adapter>, out: ListOut<ur::PlatformHandle>) -> Result<()> {
    ensure!(
        !out.is_unused(),
        INVALID_VALUE,
        "phPlatforms and pNumPlatforms are null"
    );
    libsycl::detect();
    out.write(adapter.opened().listing().into_iter().map(Object::handle));
    Ok(())
}

pub fn platform_get_info(platform: Ref<Platform>, query: PlatformInfo, out: InfoOut) -> Result<()> {
    let adapter = &platform.adapter;
    let is_second = platform.backend != adapter.backend();
    match query {
        PlatformInfo::NAME if is_second => {
            out.text(&format!("Ferrule {} (SPIR-V)", adapter.name()))
        }
        PlatformInfo::NAME => out.text(&format!("Ferrule {}", adapter.name())),
        PlatformInfo::VENDOR_NAME => out.text("Ferrule"),
        PlatformInfo::VERSION => out.text(VERSION),
        PlatformInfo::EXTENSIONS => out.text(""),
        PlatformInfo::PROFILE => out.text("FULL_PROFILE"),
        PlatformInfo::BACKEND => out.value(platform.backend),
        PlatformInfo::ADAPTER => out.value(adapter.handle()),
        _ => unanswered(query),
    }
}

pub fn platform_get_api_version(_: Ref<Platform>, version: Out<ur::ApiVersion>) -> Result<()> {
    version.write(ur::ApiVersion::CURRENT)
}

pub fn platform_get_backend_option(
    _: Ref<Platform>,
    option: &CStr,
    out: Out<*const c_char>,
) -> Result<()> {
    let known = [c"", c"-O0", c"-O1", c"-O2", c"-O3"].contains(&option);
    // No option changes the code, and each release of libsycl asks about more of them.
    ensure!(
        known || libsycl::is_caller(),
        INVALID_VALUE,
        "{option:?} is no front-end option"
    );
    out.write(c"".as_ptr())
}
