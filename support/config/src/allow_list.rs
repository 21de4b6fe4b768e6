//! libsycl's list of allowed devices. DPC++ installs one that admits OpenCL devices of Intel's alone.

use std::path::Path;
use std::{env, fs};

pub const ALLOW_LIST_VARIABLE: &str = "SYCL_DEVICE_ALLOWLIST";
/// Intel's two PCI vendor ids.
const INTELS: [&str; 2] = ["DeviceVendorId:0x8086", "DeviceVendorId:0x1172"];

/// Whether libsycl takes its list from the `sycl.conf` beside it.
pub fn allow_list_is_default() -> bool {
    let overrides = [ALLOW_LIST_VARIABLE, "SYCL_CONFIG_FILE_NAME"];
    overrides.iter().all(|name| env::var_os(name).is_none())
}

/// Why the libsycl in this folder will list none of Ferrule's OpenCL platforms, and what to do.
pub fn allow_list_diagnosis(folder: &Path) -> Option<String> {
    let file = folder.join("sycl.conf");
    let is_hidden = allow_list_is_default() && hides_us(&fs::read_to_string(&file).ok()?);
    is_hidden.then(|| {
        format!(
            "{} hides Ferrule's devices from SYCL programs; \
             run `export {ALLOW_LIST_VARIABLE}=` to allow every device",
            file.display()
        )
    })
}

fn hides_us(config: &str) -> bool {
    let mut lines = config.lines();
    let list = lines.find_map(|line| line.strip_prefix(ALLOW_LIST_VARIABLE)?.strip_prefix('='));
    // Bars part the entries, and may also be in a pattern between double braces.
    let outside_patterns = list.unwrap_or_default().split("{{");
    let list: String = outside_patterns
        .filter_map(|part| part.rsplit("}}").next())
        .collect();
    list.split('|').all(|entry| {
        let is_for_opencl = !entry.contains("BackendName:") || entry.contains("BackendName:opencl");
        !is_for_opencl || INTELS.iter().any(|vendor| entry.contains(vendor))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_hides_us_if_each_entry_wants_intel_or_another_backend() {
        let list = "# Comment\nSYCL_DEVICE_ALLOWLIST=BackendName:cuda|\
            BackendName:opencl,DriverVersion:{{1|2}},DeviceVendorId:0x8086";
        assert!(hides_us(list));
        assert!(!hides_us(&format!("{list}|BackendName:opencl")));
        assert!(!hides_us(&format!("{list}|DeviceType:cpu")));
        assert!(!hides_us("SYCL_DEVICE_ALLOWLIST=") && !hides_us("SYCL_UR_TRACE=1"));
    }
}
