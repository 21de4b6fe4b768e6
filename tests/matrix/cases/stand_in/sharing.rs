//! Ferrule shares the driver with the program, and never holds the program up for it.

use hip_stand_in::{Code, Fault};

use super::stand_in;
use crate::cases::native::{owned, stream_of};
use crate::client::command::{copy, fill, marker};
use crate::client::*;

tests![
    non_blocking_calls_return_while_the_device_stands_still,
    the_programs_own_memory_works_in_commands,
    the_programs_device_and_last_error_are_left_alone,
    events_stand_for_the_programs_own_work,
];

/// Calls the driver as the program's own HIP code would.
macro_rules! hip {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: each call passes arguments of the types that the function takes.
        unsafe { hip_stand_in::loaded::<extern "C" fn($(hip!(@any $argument)),*) -> Code>(stringify!($function))($($argument),*) }
    };
    (@any $argument:expr) => { _ };
}
pub(super) use hip;

fn non_blocking_calls_return_while_the_device_stands_still(f: &Fixture) {
    let driver = stand_in();
    for size in [48, 3 * MIB] {
        let (bytes, mut back) = (noise(size), vec![0; size]);
        let memory = f.allocate(Kind::Device, size);
        let hold = driver.hold();
        for pattern in [&b"a"[..], b"abcd", b"abc"] {
            f.queue.push(fill(memory.start, pattern, size));
        }
        f.queue.push(copy(memory.start, Ptr::of(&bytes), size));
        let last = f
            .queue
            .submit(copy(Ptr::of_mut(&mut back), memory.start, size), &[]);
        assert!(!last.is_complete());
        drop(hold);
        last.wait();
        assert_bytes(&back, &bytes);
    }
}

fn the_programs_own_memory_works_in_commands(f: &Fixture) {
    stand_in();
    let (bytes, mut back) = (noise(MIB), vec![0; MIB]);
    let [mut device, mut managed, mut pinned] = [Ptr::NULL; 3];
    let made = [
        hip!(hipMalloc(&raw mut device, MIB)),
        hip!(hipMallocManaged(&raw mut managed, MIB, 1_u32)),
        hip!(hipHostMalloc(&raw mut pinned, MIB, 0_u32)),
    ];
    assert_eq!(made, [Code::SUCCESS; 3]);

    pinned.store(&bytes);
    let staged = f.rise([ext::DEVICE_INFO_BYTES_STAGED], || {
        f.queue.push(copy(device, pinned, MIB));
        f.queue.push(fill(device + 1, &[7], 1));
        f.queue.run(copy(managed, device, MIB));
    });
    assert_eq!(staged, [0], "none of it is pageable");
    f.queue.run(copy(Ptr::of_mut(&mut back), device, MIB));
    let expected = [&bytes[..1], &[7], &bytes[2..]].concat();
    assert_bytes(&back, &expected);
    assert_bytes(managed.view(MIB), &expected);

    let freed = [
        hip!(hipFree(device)),
        hip!(hipFree(managed)),
        hip!(hipHostFree(pinned)),
    ];
    assert_eq!(freed, [Code::SUCCESS; 3]);
}

fn the_programs_device_and_last_error_are_left_alone(f: &Fixture) {
    let (driver, bytes) = (stand_in(), noise(PAGE));
    assert_eq!(hip!(hipSetDevice(1)), Code::SUCCESS);
    let memory = f.memory(Kind::Device, &bytes);
    assert_bytes(&memory.bytes(), &bytes);
    driver.fail(Fault::of("hipMemset"));
    f.queue
        .refuses(Status::ADAPTER_SPECIFIC, fill(memory.start, &[1], PAGE));

    let mut current = 0;
    assert_eq!(hip!(hipGetLastError()), Code::SUCCESS);
    assert_eq!(hip!(hipGetDevice(&raw mut current)), Code::SUCCESS);
    assert_eq!(current, 1);
    assert_eq!(hip!(hipSetDevice(0)), Code::SUCCESS);
}

fn events_stand_for_the_programs_own_work(f: &Fixture) {
    let (driver, memory) = (stand_in(), f.allocate(Kind::Device, PAGE));
    let (stream, mut native, hold) = (stream_of(*f.queue), 0_usize, driver.hold());
    let made = [
        hip!(hipMemsetD8Async(memory.start, 1_u8, PAGE, stream)),
        hip!(hipEventCreateWithFlags(&raw mut native, 0_u32)),
        hip!(hipEventRecord(native, stream)),
    ];
    assert_eq!(made, [Code::SUCCESS; 3]);
    let events = [
        Owned(get!(urEventCreateWithNativeHandle(
            native,
            *f.context,
            owned!(EventNativeProperties)
        ))),
        f.queue.submit(marker(), &[]),
    ];
    assert_eq!(events.each_ref().map(Event::is_complete), [false; 2]);
    drop(hold);
    events.iter().for_each(Event::wait);
}
