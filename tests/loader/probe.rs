//! Prints what a program sees through the loader, one `label: text` a line. The loader reads the
//! environment and never unloads a library, so each case of the tests needs a process of its own.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use ferrule_loader::*;
use ur_api::ext;
use ur_api::ur::{self, Status};

fn list<T: Default + Clone>(
    ask: impl Fn(u32, *mut T, *mut u32) -> Status,
) -> Result<Vec<T>, Status> {
    let (mut items, mut total) = (vec![T::default(); 64], 0);
    match ask(64, items.as_mut_ptr(), &mut total) {
        Status::SUCCESS => Ok(items[..total as usize].to_vec()),
        status => Err(status),
    }
}

fn value<T: Copy>(mut value: T, ask: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> T {
    assert_eq!(
        ask(size_of::<T>(), (&raw mut value).cast(), null_mut()),
        Status::SUCCESS
    );
    value
}

fn text(ask: impl Fn(usize, *mut c_void, *mut usize) -> Status) -> String {
    let bytes = value([0; 256], ask);
    CStr::from_bytes_until_nul(&bytes)
        .unwrap()
        .to_string_lossy()
        .into_owned()
}

fn main() {
    // SAFETY: every handle comes from the loader and is used before its release.
    unsafe {
        // A second session must find the adapters as the first one did.
        if std::env::args().any(|argument| argument == "--restart") {
            assert_eq!(
                urLoaderInit(Default::default(), Default::default()),
                Status::SUCCESS
            );
            assert_eq!(urLoaderTearDown(), Status::SUCCESS);
        }
        assert_eq!(
            urLoaderInit(Default::default(), Default::default()),
            Status::SUCCESS
        );
        let report = report().unwrap();
        match report.config {
            Ok(path) => println!("config: {}", path.unwrap_or("built in".into()).display()),
            Err(error) => println!("config: {error}"),
        }
        for candidate in report.candidates {
            println!("origin of {}: {}", candidate.name, candidate.origin);
            println!("outcome of {}: {}", candidate.name, candidate.outcome);
        }
        for adapter in list(|n, p, t| urAdapterGet(n, p, t)).unwrap() {
            let name = text(|n, p, s| urAdapterGetInfo(adapter, ext::ADAPTER_INFO_NAME, n, p, s));
            println!("adapter: {name}");
            for platform in list(|n, p, t| urPlatformGet(adapter, n, p, t)).unwrap() {
                print_devices(&name, platform);
            }
            urAdapterRelease(adapter);
        }
        assert_eq!(urLoaderTearDown(), Status::SUCCESS);
    }
}

unsafe fn print_devices(adapter: &str, platform: ur::PlatformHandle) {
    // SAFETY: as in `main`.
    unsafe {
        let query = ur::PlatformInfo::BACKEND;
        let backend = value(ur::Backend::UNKNOWN, |n, p, s| {
            urPlatformGetInfo(platform, query, n, p, s)
        });
        for (label, kind) in [
            ("device", ur::DeviceType::ALL),
            ("gpu", ur::DeviceType::GPU),
        ] {
            let selected = list(|n, p, t| urDeviceGetSelected(platform, kind, n, p, t));
            for device in selected
                .inspect_err(|status| println!("refused: {status:?}"))
                .unwrap_or_default()
            {
                let name = text(|n, p, s| urDeviceGetInfo(device, ur::DeviceInfo::NAME, n, p, s));
                println!("{label}: {adapter}/{backend:?}/{name}");
                print_abilities(device);
                urDeviceRelease(device);
            }
        }
    }
}

unsafe fn print_abilities(device: ur::DeviceHandle) {
    // SAFETY: as in `main`.
    unsafe {
        let policy = [
            ext::DEVICE_INFO_HOST_PTR_ALIGNMENT,
            ext::DEVICE_INFO_HOST_PTR_STAGING,
            ext::DEVICE_INFO_HOST_PTR_WRITE_BACK,
        ];
        let policy =
            policy.map(|query| value(0_usize, |n, p, s| urDeviceGetInfo(device, query, n, p, s)));
        println!("policy: {policy:?}");
        let counter = urDeviceGetInfo(device, ext::DEVICE_INFO_WRITE_BACKS, 0, null_mut(), &mut 0);
        println!("counter: {counter:?}");
        let mut context = ur::ContextHandle::NULL;
        println!(
            "context: {:?}",
            urContextCreate(1, &device, null(), &mut context)
        );
        urContextRelease(context);
    }
}
