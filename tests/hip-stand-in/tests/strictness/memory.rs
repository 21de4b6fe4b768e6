use std::os::unix::process::ExitStatusExt;

use super::*;

#[test]
#[ignore = "run by the_host_faults_on_device_memory"]
fn touch_device_memory() {
    peek(device_memory(64));
}

#[test]
fn the_host_faults_on_device_memory() {
    let child = in_child("memory::touch_device_memory", "6");
    assert_eq!(child.status.signal(), Some(libc::SIGSEGV));
}

#[test]
#[ignore = "run by misuse_aborts_and_says_why"]
fn free_twice() {
    let memory = device_memory(64);
    hipFree(memory);
    hipFree(memory);
}

#[test]
fn misuse_aborts_and_says_why() {
    let child = in_child("memory::free_twice", "6");
    assert_eq!(child.status.signal(), Some(libc::SIGABRT));
    let said = String::from_utf8_lossy(&child.stderr);
    assert!(said.contains("hipFree: no live allocation"), "{said}");
}

#[test]
fn new_memory_is_not_zero() {
    let (_turn, _, stream) = turn();
    assert_eq!(download(device_memory(4), stream), [0xCD; 4]);
    assert_eq!(peek(pinned_memory(4)), 0xCD);
}

#[test]
fn bad_ranges_are_refused() {
    let (_turn, _, stream) = turn();
    let (a, b) = (device_memory(100), device_memory(100));
    refused("not all within", || copy(a + 1, b, 100, 3, stream));
    refused("not all within", || copy(a, b - 1, 100, 3, stream));
    refused("not all within", || hipMemsetD32Async(a, 0, 26, stream));
    refused("not all within", || {
        hipMemset2DAsync(a, 50, 0, 1, 3, stream)
    });
    refused("wrap", || copy(a, b, usize::MAX, 3, stream));
    refused("overlap", || copy(a, a + 9, 10, 3, stream));
    refused("null", || copy(0, b, 1, ANY_DIRECTION, stream));
    refused("pitch", || hipMemset2DAsync(a, 3, 0, 4, 2, stream));
    refused("pitch", || hipMemset2DAsync(a, 1 << 31, 0, 4, 1, stream));
    refused("not aligned", || hipMemsetD16Async(a + 1, 0, 1, stream));
    refused("not aligned", || hipMemsetD32Async(a + 2, 0, 1, stream));
}

#[test]
fn the_wrong_kind_of_memory_is_refused() {
    let (_turn, _, stream) = turn();
    let (device, pinned) = (device_memory(8), pinned_memory(8));
    for wrong in [0, 2, 3, 5] {
        refused("does not describe", || {
            copy(device, pinned, 8, wrong, stream)
        });
    }
    let pageable = &raw const stream as usize;
    refused("pageable", || hipMemsetD8Async(pageable, 0, 1, stream));
    refused("not managed", || hipMemPrefetchAsync(device, 8, 0, stream));
    refused("not managed", || hipMemAdvise(pinned, 8, 1, 0));
    refused("another call frees", || hipFree(pinned));
    refused("another call frees", || hipHostFree(device));
}

#[test]
fn memory_is_freed_whole_and_only_when_idle() {
    let (_turn, stand_in, stream) = turn();
    let memory = device_memory(8);
    let hold = stand_in.hold();
    ok(hipMemsetD8Async(memory, 1, 8, stream));
    refused("unfinished command", || hipFree(memory));
    drop(hold);
    ok(hipStreamSynchronize(stream));
    refused("no live allocation", || hipFree(memory + 1));
    ok(hipFree(memory));
    refused("has been freed", || hipMemsetD8Async(memory, 1, 8, stream));
}

#[test]
fn another_device_needs_peer_access_or_portable_memory() {
    let (_turn, _, _) = turn();
    let (device, pinned) = (device_memory(8), made(|out| hipHostMalloc(out, 8, 0)));
    ok(hipSetDevice(1));
    let stream = new_stream();
    refused("not portable", || copy(pinned, device, 8, 2, stream));
    refused("peer access", || hipMemsetD8Async(device, 7, 8, stream));
    ok(hipDeviceEnablePeerAccess(0, 0));
    assert_eq!(hipDeviceEnablePeerAccess(0, 0), Code::PEER_ALREADY_ENABLED);
    ok(hipMemsetD8Async(device, 7, 8, stream));
    assert_eq!(download(device, stream), [7; 8]);
    ok(hipDeviceDisablePeerAccess(0));
}

#[test]
fn registered_memory_has_a_device_address_of_its_own() {
    let (_turn, _, stream) = turn();
    let mut bytes = [0_u8; 8];
    let host = bytes.as_mut_ptr() as usize;
    // SAFETY: the array outlives its registration.
    let register = |host, size| unsafe { hipHostRegister(host, size, 0) };
    ok(register(host, 8));
    refused("already knows", || register(host + 7, 1));
    let alias = made(|out| hipHostGetDevicePointer(out, host + 2, 0));
    assert_ne!(alias, host + 2);
    ok(hipMemsetD8Async(alias, 9, 3, stream));
    ok(hipStreamSynchronize(stream));
    ok(hipHostUnregister(host));
    assert_eq!(bytes, [0, 0, 9, 9, 9, 0, 0, 0]);
}

#[test]
fn fills_and_strided_copies_touch_only_their_rows() {
    let (_turn, _, stream) = turn();
    let memory = device_memory(12);
    ok(hipMemsetD32Async(memory, 0x0403_0201, 3, stream));
    ok(hipMemset2DAsync(memory, 4, 0x109, 1, 2, stream));
    // SAFETY: no memory is pageable. The rows interleave, which is no overlap.
    ok(unsafe { hipMemcpy2DAsync(memory + 2, 4, memory, 4, 1, 3, 3, stream) });
    let expected = [9, 2, 9, 4, 9, 2, 9, 4, 1, 2, 1, 4];
    assert_eq!(download(memory, stream), expected);
}

#[test]
fn an_allocation_may_pass_4_gib() {
    let (_turn, _, stream) = turn();
    let memory = device_memory((4 << 30) + 4096);
    let boundary = memory + (4 << 30);
    ok(hipMemsetD16Async(boundary - 2, 0x0201, 2, stream));
    assert_eq!(download(boundary - 2, stream), [1, 2, 1, 2]);
    assert_eq!(download(memory, stream), [0xCD; 2]);
    assert_eq!(hipMalloc(Some(&mut 0), 4 << 30), Code::OUT_OF_MEMORY);
    ok(hipFree(memory));
}
