//! What the adapter makes of each runtime that it may find. The matrix tests all that follows.

use std::ffi::{CStr, OsStr, c_void};
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;

use hip_stand_in::{Code, Fault, ROCM_VARIABLE, StandIn};
use ur_api::ext;
use ur_api::ur::{DeviceHandle, DeviceInfo, DeviceType, Status};

const IS_CHILD: &str = "FERRULE_TEST_IS_CHILD";

/// A runtime is opened once in a process, so `test` runs in a new one for each of the `values`.
fn with_each(variable: &str, values: &[impl AsRef<OsStr>], test: impl FnOnce(String)) {
    if std::env::var_os(IS_CHILD).is_some() {
        return test(std::env::var(variable).unwrap());
    }
    let thread = std::thread::current();
    for value in values {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--include-ignored", "--exact", thread.name().unwrap()]);
        let child = child
            .env(IS_CHILD, "1")
            .env(variable, value)
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&child.stdout) + String::from_utf8_lossy(&child.stderr);
        assert!(
            said.contains("1 passed"),
            "{variable}={:?}: {said}",
            value.as_ref()
        );
    }
}

fn text(query: impl FnOnce(usize, *mut c_void) -> Status) -> String {
    let mut bytes = [0u8; 1024];
    assert_eq!(
        query(bytes.len(), bytes.as_mut_ptr().cast()),
        Status::SUCCESS
    );
    let text = CStr::from_bytes_until_nul(&bytes).unwrap();
    text.to_str().unwrap().to_owned()
}

fn list<T: Copy + Default>(query: impl FnOnce(u32, *mut T, *mut u32) -> Status) -> Vec<T> {
    let (mut items, mut count) = ([T::default(); 8], 0);
    assert_eq!(query(8, items.as_mut_ptr(), &mut count), Status::SUCCESS);
    items[..count as usize].to_vec()
}

/// The devices of the first platform, and the diagnosis.
fn open() -> (Vec<DeviceHandle>, String) {
    let tables = ferrule_hip::tables();
    // SAFETY: each call gets a live handle, and as much room as it is told.
    unsafe {
        let adapter = list(|room, to, count| tables.adapter.get.unwrap()(room, to, count))[0];
        let platforms =
            list(|room, to, count| tables.platform.get.unwrap()(adapter, room, to, count));
        let (get, get_info) = (tables.device.get.unwrap(), tables.adapter.get_info.unwrap());
        let devices_of =
            |&platform| list(|room, to, count| get(platform, DeviceType::GPU, room, to, count));
        (
            platforms.first().map(devices_of).unwrap_or_default(),
            text(|room, to| get_info(adapter, ext::ADAPTER_INFO_DIAGNOSIS, room, to, null_mut())),
        )
    }
}

fn of_each(devices: &[DeviceHandle], name: DeviceInfo) -> Vec<String> {
    let get_info = ferrule_hip::tables().device.get_info.unwrap();
    // SAFETY: the handle is live, and there is as much room as the call is told.
    let of = |&device| text(|room, to| unsafe { get_info(device, name, room, to, null_mut()) });
    devices.iter().map(of).collect()
}

#[track_caller]
fn assert_no_device(expected: &str) {
    let (devices, diagnosis) = open();
    assert!(devices.is_empty());
    assert!(diagnosis.contains(expected), "{diagnosis}");
}

#[test]
fn one_binary_reads_each_releases_layouts() {
    with_each(ROCM_VARIABLE, &["5", "6", "7"], |major| {
        StandIn::load();
        let (devices, diagnosis) = open();
        assert_eq!(diagnosis, "");
        let each = |name| of_each(&devices, name);
        assert_eq!(each(DeviceInfo::NAME), ["HIP stand-in 0", "HIP stand-in 1"]);
        assert_eq!(
            each(DeviceInfo::VERSION),
            ["gfx90a:sramecc+:xnack-", "gfx1100"]
        );
        assert_eq!(
            each(DeviceInfo::PCI_ADDRESS),
            ["0000:43:00.0", "0000:c3:00.0"]
        );
        assert!(each(DeviceInfo::DRIVER_VERSION)[0].starts_with(&format!("HIP {major}.")));
    });
}

#[test]
fn a_release_with_unknown_layouts_is_refused() {
    with_each(ROCM_VARIABLE, &["4", "8"], |major| {
        let stand_in = StandIn::load();
        assert_no_device(&format!("HIP {major}.0.0 is not supported"));
        assert_eq!(stand_in.census().calls, 1, "only the version was asked for");
    });
}

#[test]
fn a_runtime_with_no_gpu_says_so() {
    with_each(ROCM_VARIABLE, &["6"], |_| {
        StandIn::load().fail(Fault::of("hipInit").with(Code::NO_DEVICE));
        assert_no_device("finds no AMD GPU that it can use: hipInit: hipErrorNoDevice");
    });
}

#[test]
fn a_gpu_that_does_not_answer_is_left_out() {
    with_each(ROCM_VARIABLE, &["6"], |_| {
        StandIn::load().fail(Fault::of("hipDeviceTotalMem"));
        let (devices, diagnosis) = open();
        assert_eq!(of_each(&devices, DeviceInfo::NAME), ["HIP stand-in 1"]);
        assert!(
            diagnosis.starts_with("GPU 0 is left out: hipDeviceTotalMem"),
            "{diagnosis}"
        );
    });
}

#[test]
fn the_runtime_is_found_on_the_library_path() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("libamdhip64.so.7");
    std::os::unix::fs::symlink(hip_stand_in::path(), link).unwrap();
    with_each("LD_LIBRARY_PATH", &[folder.path()], |_| {
        assert_eq!(of_each(&open().0, DeviceInfo::NAME)[0], "HIP stand-in 0");
    });
}

#[test]
fn a_runtime_that_cannot_be_loaded_is_not_called_absent() {
    if Path::new("/opt/rocm").exists() {
        return eprintln!("skipped: the adapter would go on to the ROCm in /opt/rocm");
    }
    let folder = tempfile::tempdir().unwrap();
    for suffix in [".7", ".6", ".5", ""] {
        std::fs::write(folder.path().join(format!("libamdhip64.so{suffix}")), "cut").unwrap();
    }
    with_each("LD_LIBRARY_PATH", &[folder.path()], |folder| {
        let library = "libamdhip64.so.7";
        assert_no_device(&format!("{library} cannot be loaded: {folder}/{library}: "));
    });
}

/// The adapter resolves every symbol before it looks for a GPU.
#[test]
#[ignore = "needs ROCm's own library; tests/hip-oracle/run names it"]
fn a_real_runtime_has_every_symbol() {
    let named = |variable| std::env::var(variable).expect(variable);
    // SAFETY: AMD's library is made to be loaded at run time.
    let _library = unsafe { libloading::Library::new(named("FERRULE_TEST_HIP_LIBRARY")) }.unwrap();
    let version = format!("HIP {}.", named("FERRULE_TEST_HIP_VERSION"));
    let (devices, diagnosis) = open();
    println!("{} devices. {diagnosis}", devices.len());
    match of_each(&devices, DeviceInfo::DRIVER_VERSION).first() {
        Some(driver) => assert!(driver.starts_with(&version), "{driver}"),
        None => assert!(diagnosis.starts_with(&version) && diagnosis.contains("finds no AMD GPU")),
    }
}
