use super::*;

#[test]
fn commands_run_after_their_calls_return() {
    let (_turn, stand_in, stream) = turn();
    let memory = pinned_memory(1);
    let hold = stand_in.hold();
    ok(hipMemsetD8Async(memory, 1, 1, stream));
    let event = recorded(stream, UNTIMED);
    assert_eq!(hipEventQuery(event), Code::NOT_READY);
    assert_eq!(peek(memory), 0xCD);
    drop(hold);
    // Nobody waits, and still it ends.
    while hipEventQuery(event) == Code::NOT_READY {
        std::thread::yield_now();
    }
    assert_eq!(peek(memory), 1);
}

#[test]
fn streams_wait_for_each_other_in_both_directions() {
    let (_turn, _, first) = turn();
    let (streams, bytes) = ([first, new_stream()], device_memory(101));
    ok(hipMemsetD8Async(bytes, 42, 1, first));
    for step in 0..100 {
        let event = recorded(streams[step % 2], UNTIMED);
        let next = streams[(step + 1) % 2];
        ok(hipStreamWaitEvent(next, event, 0));
        ok(hipEventDestroy(event));
        ok(copy(bytes + step + 1, bytes + step, 1, 3, next));
    }
    assert_eq!(download(bytes, first), [42; 101]);
}

#[test]
fn a_million_commands_run_in_order() {
    let (_turn, _, stream) = turn();
    let memory = device_memory(64);
    for value in 1..=1_000_000 {
        ok(hipMemsetD32Async(memory, value, 16, stream));
    }
    assert_eq!(download(memory, stream), 1_000_000_i32.to_ne_bytes());
}

#[test]
fn stale_and_mistaken_handles_are_refused() {
    let (_turn, _, stream) = turn();
    let event = recorded(stream, 0);
    refused("not a live stream", || hipStreamSynchronize(event));
    refused("not a live stream", || hipStreamSynchronize(0));
    ok(hipEventDestroy(event));
    ok(hipStreamDestroy(stream));
    refused("not a live event", || hipEventQuery(event));
    refused("not a live stream", || hipStreamDestroy(stream));
}

#[test]
fn an_event_must_be_recorded_before_it_is_used() {
    let (_turn, _, stream) = turn();
    let event = made(|out| hipEventCreateWithFlags(out, 0));
    refused("never recorded", || hipEventQuery(event));
    refused("never recorded", || hipEventSynchronize(event));
    refused("never recorded", || hipStreamWaitEvent(stream, event, 0));
}

#[test]
fn only_timed_and_finished_events_tell_the_time() {
    let (_turn, stand_in, stream) = turn();
    let hold = stand_in.hold();
    let [start, untimed, end] = [0, UNTIMED, 0].map(|flags| recorded(stream, flags));
    let elapsed = |start, end| hipEventElapsedTime(Some(&mut 0.0), start, end);
    assert_eq!(elapsed(start, end), Code::NOT_READY);
    drop(hold);
    ok(hipEventSynchronize(end));
    refused("timing disabled", || elapsed(start, untimed));
    assert!(made(|out| hipEventElapsedTime(out, start, end)) > 0.0);
    assert!(made(|out| hipEventElapsedTime(out, end, start)) < 0.0);
}

#[test]
fn the_device_is_per_thread_and_must_match_the_stream() {
    let (_turn, _, stream) = turn();
    let memory = device_memory(1);
    ok(hipSetDevice(1));
    let elsewhere = std::thread::spawn(|| made(|out| hipGetDevice(out)));
    assert_eq!(elsewhere.join().unwrap(), 0);
    refused("device 1 is current", || {
        hipMemsetD8Async(memory, 0, 1, stream)
    });
    let event = made(|out| hipEventCreateWithFlags(out, 0));
    ok(hipSetDevice(0));
    refused("made on device 1", || hipEventRecord(event, stream));
    refused("no device 2", || hipSetDevice(2));
}
