use hip_stand_in::Fault;

use super::*;

#[test]
fn the_nth_call_fails_once() {
    let (_turn, stand_in, _) = turn();
    stand_in.fail(Fault::any().after(1));
    let codes = [hipInit(0), hipSetDevice(0), hipInit(0)];
    assert_eq!(codes, [Code::SUCCESS, Code::UNKNOWN, Code::SUCCESS]);
    let last = [hipGetLastError(), hipGetLastError()];
    assert_eq!(last, [Code::UNKNOWN, Code::SUCCESS]);
}

#[test]
fn a_named_call_fails_until_it_is_healed() {
    let (_turn, stand_in, _) = turn();
    let before = stand_in.census();
    stand_in.fail(Fault::of("hipMalloc").for_good().with(Code::OUT_OF_MEMORY));
    for _ in 0..3 {
        assert_eq!(hipMalloc(Some(&mut 0), 1), Code::OUT_OF_MEMORY);
        ok(hipInit(0));
    }
    stand_in.heal();
    device_memory(1);
    let after = stand_in.census();
    assert_eq!(after.calls - before.calls, 7);
    assert_eq!(after.injected_faults - before.injected_faults, 3);
    assert_eq!(after.allocations - before.allocations, 1);
}

#[test]
fn a_late_fault_fails_its_stream_and_those_that_wait_for_it() {
    let (_turn, stand_in, stream) = turn();
    let (waiter, bystander, memory) = (new_stream(), new_stream(), device_memory(1));
    let earlier = recorded(stream, UNTIMED);
    stand_in.fail(Fault::of("hipMemset").late().with(Code::ILLEGAL_ADDRESS));
    ok(hipMemsetD8Async(memory, 1, 1, stream));
    ok(hipStreamWaitEvent(waiter, recorded(stream, UNTIMED), 0));
    ok(hipMemsetD8Async(memory, 2, 1, waiter));

    assert_eq!(hipStreamSynchronize(waiter), Code::ILLEGAL_ADDRESS);
    assert_eq!(hipStreamSynchronize(stream), Code::ILLEGAL_ADDRESS);
    ok(hipEventSynchronize(earlier));
    assert_eq!(download(memory, bystander), [0xCD]);
    ok(hipFree(memory));
}

#[test]
fn memory_can_be_made_scarce() {
    let (_turn, stand_in, _) = turn();
    ok(hipSetDevice(1));
    stand_in.limit_memory(4096);
    let all = device_memory(4096);
    assert_eq!(made(|free| hipMemGetInfo(free, Some(&mut 0))), 0);
    assert_eq!(hipMalloc(Some(&mut 0), 1), Code::OUT_OF_MEMORY);
    assert_eq!(hipHostMalloc(Some(&mut 0), 4097, 0), Code::OUT_OF_MEMORY);
    ok(hipFree(all));
    ok(hipFree(device_memory(1)));
}

#[test]
fn once_loaded_it_answers_to_rocms_name() {
    let stand_in = StandIn::load();
    // SAFETY: the name leads to the stand-in, whose function has this signature.
    let init = unsafe {
        let library = libloading::Library::new("libamdhip64.so.7").unwrap();
        *library
            .get::<extern "C" fn(u32) -> Code>("hipInit")
            .unwrap()
    };
    stand_in.fail(Fault::of("hipInit").with(Code::NO_DEVICE));
    assert_eq!([init(0), init(0)], [Code::NO_DEVICE, Code::SUCCESS]);
}
