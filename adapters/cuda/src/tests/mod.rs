//! What other machines than ours need, over the stand-in driver of `machine.c`.

// SAFETY, for every block below: the stand-in follows no handle and no address.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::fs;
use std::process;
use std::sync::LazyLock;

use ferrule_gpu::ffi::output;
use ferrule_gpu::{Advice, Driver, Gpu, Location};
use libloading::Library;
use ur_api::backend::{Command, Description, Launch, MemoryKind, Place, StreamRole};

use crate::api::{Api, REQUIRED};
use crate::describe;
use crate::driver::CudaDriver;

const WITHOUT_CONCURRENT_ACCESS: i32 = 2;

struct Machine {
    api: Api,
    context_switches: extern "C" fn() -> i32,
}

static MACHINE: LazyLock<Machine> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let unsupported = |name| format!("__attribute__((weak)) int {name}(void) {{ return 801; }}");
    let rest = String::from_iter(REQUIRED.iter().map(unsupported));
    fs::write(folder.path().join("rest.c"), rest).unwrap();
    fs::write(folder.path().join("machine.c"), include_str!("machine.c")).unwrap();
    let mut cc = process::Command::new("cc");
    cc.args(["-shared", "-fPIC", "machine.c", "rest.c", "-o", "driver.so"]);
    assert!(cc.current_dir(&folder).status().unwrap().success());
    let library = unsafe { Library::new(folder.path().join("driver.so")) }.unwrap();
    Machine {
        context_switches: *unsafe { library.get("context_switches") }.unwrap(),
        api: Api::resolve(library).unwrap(),
    }
});

fn gpu(ordinal: i32) -> (CudaDriver, Description) {
    let description = describe::device(&MACHINE.api, ordinal).unwrap();
    (
        CudaDriver::new(&MACHINE.api, ordinal, &description),
        description,
    )
}

fn allocate(driver: &CudaDriver, kind: MemoryKind) -> Place {
    let _current = driver.enter().unwrap();
    Place::new(kind, driver.allocate(kind, 256).unwrap())
}

#[test]
fn device_memory_is_identified_by_its_own_gpu_alone() {
    let drivers = [0, 1].map(|ordinal| gpu(ordinal).0);
    let seen = |place: Place| drivers.each_ref().map(|it| it.identify(place.address));
    let device = MemoryKind::Device;
    assert_eq!(seen(allocate(&drivers[0], device)), [Some(device), None]);
    assert_eq!(seen(allocate(&drivers[1], device)), [None, Some(device)]);
    for kind in [MemoryKind::Host, MemoryKind::Shared] {
        assert_eq!(seen(allocate(&drivers[1], kind)), [Some(kind); 2]);
    }
}

#[test]
fn a_thread_keeps_the_default_device_that_the_cuda_runtime_would_give_it() {
    let [first, second] = [0, 1].map(|ordinal| gpu(ordinal).0);
    let current = || first.native_context().unwrap();
    drop(second.enter().unwrap());
    assert_eq!(current(), 0);

    let _theirs = second.enter().unwrap();
    let before = current();
    drop(first.enter().unwrap());
    assert_eq!(current(), before);
}

#[test]
fn calls_on_the_first_gpu_switch_contexts_once() {
    let (driver, _) = gpu(0);
    (0..10).for_each(|_| drop(driver.enter().unwrap()));
    assert_eq!((MACHINE.context_switches)(), 1);
}

#[test]
fn without_concurrent_access_shared_usm_is_pinned_and_ignores_hints() {
    for (ordinal, actual) in [
        (0, MemoryKind::Shared),
        (WITHOUT_CONCURRENT_ACCESS, MemoryKind::Host),
    ] {
        let (driver, description) = gpu(ordinal);
        assert!(description.memory.shared_usm);
        assert_eq!(
            driver.atomics().shared_with_host,
            actual == MemoryKind::Shared
        );
        let shared = allocate(&driver, MemoryKind::Shared);
        assert_eq!(driver.identify(shared.address), Some(actual));
        unsafe {
            driver
                .prefetch(0.into(), shared, 256, Location::Device)
                .unwrap();
            driver
                .advise(shared, 256, Advice::ReadMostly, true)
                .unwrap();
            driver.free(shared).unwrap();
        }
    }
}

#[test]
fn without_concurrent_access_the_programs_managed_memory_is_still_freed() {
    let (driver, _) = gpu(WITHOUT_CONCURRENT_ACCESS);
    let _current = driver.enter().unwrap();
    let theirs = unsafe { output(|start| MACHINE.api.cuMemAllocManaged(start, 256, 1)) }.unwrap();
    unsafe { driver.free(Place::new(MemoryKind::Shared, theirs as *mut u8)) }.unwrap();
}

#[test]
fn a_launch_may_take_all_the_local_memory_that_the_gpu_has() {
    let (driver, description) = gpu(0);
    assert_eq!(description.compute.local_memory, 227 << 10);
    let device = Gpu::device(driver, description);
    let program = device.load_program(&[b".version 8.0"]).unwrap();
    let kernel = program.kernel(c"kernel").unwrap();
    let stream = device.create_stream(StreamRole::Staging).unwrap();
    let launch = Command::Launch(Launch {
        kernel: &*kernel,
        dimensions: 1,
        arguments: &[],
        offset: [0; 3],
        groups: [1; 3],
        group_size: [1; 3],
        local_memory: (227 << 10) - kernel.description().local_memory,
    });
    unsafe { stream.submit(&launch) }.unwrap();
}
