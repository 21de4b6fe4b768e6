//! A child has none of its parent's threads, and no working driver.

use super::fill_and_check;
use crate::client::command::*;
use crate::client::*;

tests![Alone:
    before_first_use_works,
    after_the_loader_has_started_works,
    after_first_use_harms_no_one,
    after_first_use_may_run_exit_handlers,
];

/// Runs `work` in a forked child, which must then `leave` cleanly.
fn in_child(leave: unsafe extern "C" fn(libc::c_int) -> !, work: impl FnOnce()) {
    // SAFETY: what a child of a threaded process can still do is the thing under test.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // Only a skip unwinds, and the parent meets the same one.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        // SAFETY: it is `exit` or `_exit`.
        unsafe { leave(0) };
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    let waited = unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(
        (waited, status),
        (child, 0),
        "the child and its wait status"
    );
}

fn before_first_use_works() {
    in_child(libc::exit, || fill_and_check(&Fixture::new()));
    fill_and_check(&Fixture::new());
}

fn after_the_loader_has_started_works() {
    ok!(urLoaderInit(
        DeviceInitFlags::empty(),
        LoaderConfigHandle::NULL
    ));
    before_first_use_works();
}

/// <https://github.com/IntelPython/dpctl/issues/1169>
fn after_first_use_harms_no_one() {
    let f = Fixture::new();
    let (bytes, memory) = (noise(MIB), f.allocate(Kind::Device, MIB));
    let (commands, gate) = (f.record([fill(memory.start, &[1], 8)]), f.queue.gate());
    f.queue.push(copy(memory.start, Ptr::of(&bytes), MIB));
    in_child(libc::_exit, || {
        let lines = logged(|| {
            gives!(
                DEVICE_NOT_AVAILABLE,
                urContextCreate(1, &f.device, null(), &mut Default::default())
            );
            f.queue.refuses(Status::DEVICE_NOT_AVAILABLE, marker());
        });
        let advises = |line: &str| line.contains("forked") && line.contains("spawn");
        assert!(matches!(&lines[..], [line] if advises(line)), "{lines:?}");
        assert!(last_error().contains("forked"), "{}", last_error());
        // Its destructors give back what it inherited.
        ok!(urCommandBufferReleaseExp(*commands));
        ok!(urUSMFree(*f.context, memory.start.raw()));
        ok!(urQueueRelease(*f.queue));
        ok!(urContextRelease(*f.context));
    });
    gate.open();
    assert_bytes(&memory.bytes(), &bytes);
    fill_and_check(&f);
}

fn after_first_use_may_run_exit_handlers() {
    let f = Fixture::new();
    if f.device.info::<DeviceType>(DeviceInfo::TYPE) != DeviceType::CPU || f.is_lavapipe() {
        skip!("a driver's own exit handler may crash or hang a forked child");
    }
    fill_and_check(&f);
    in_child(libc::exit, || ());
    fill_and_check(&f);
}
