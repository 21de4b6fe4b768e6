//! What the program gives us is destroyed once. The stand-in aborts on a second time.

use hip_stand_in::Code;

use super::sharing::hip;
use super::stand_in;
use crate::cases::native::{buffer_from, owned};
use crate::client::*;

tests![
    owned_handles_go_with_their_last_import,
    another_devices_stream_is_refused
];

fn stream() -> NativeHandle {
    let mut stream = 0;
    assert_eq!(
        hip!(hipStreamCreateWithPriority(&raw mut stream, 1_u32, 0)),
        Code::SUCCESS
    );
    stream
}

fn owned_handles_go_with_their_last_import(f: &Fixture) {
    let driver = stand_in();
    let live = || {
        let census = driver.census();
        [census.streams, census.events, census.allocations]
    };
    let (before, stream, mut event, mut memory) = (live(), stream(), 0_usize, Ptr::NULL);
    let made = [
        hip!(hipEventCreateWithFlags(&raw mut event, 0_u32)),
        hip!(hipEventRecord(event, stream)),
        hip!(hipMalloc(&raw mut memory, PAGE)),
    ];
    assert_eq!(made, [Code::SUCCESS; 3]);
    let import = |()| -> (Queue, Event, Buffer) {
        (
            Owned(get!(urQueueCreateWithNativeHandle(
                stream,
                *f.context,
                f.device,
                owned!(QueueNativeProperties)
            ))),
            Owned(get!(urEventCreateWithNativeHandle(
                event,
                *f.context,
                owned!(EventNativeProperties)
            ))),
            buffer_from(f, memory, owned!(MemNativeProperties)),
        )
    };
    for imports in [(); 2].map(import) {
        assert_eq!(live(), before.map(|count| count + 1));
        drop(imports);
    }
    assert_eq!(live(), before);
}

fn another_devices_stream_is_refused(f: &Fixture) {
    stand_in();
    assert_eq!(hip!(hipSetDevice(1)), Code::SUCCESS);
    let stream = stream();
    gives!(
        INVALID_CONTEXT,
        urQueueCreateWithNativeHandle(
            stream,
            *f.context,
            f.device,
            owned!(QueueNativeProperties),
            &mut QueueHandle::default()
        )
    );
    assert_eq!(
        [hip!(hipStreamDestroy(stream)), hip!(hipSetDevice(0))],
        [Code::SUCCESS; 2]
    );
}
