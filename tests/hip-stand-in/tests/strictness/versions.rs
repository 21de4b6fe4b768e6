use super::*;

#[test]
fn each_rocm_has_its_own_layouts() {
    for (test, rocm) in [("as_rocm_5", "5"), ("as_rocm_6", "6"), ("as_rocm_6", "7")] {
        let child = in_child(&format!("versions::{test}"), rocm);
        let said = String::from_utf8_lossy(&child.stdout);
        assert!(said.contains("1 passed"), "ROCm {rocm}: {said}");
    }
}

/// The types of pinned, device and managed memory.
fn memory_types() -> [u32; 3] {
    let managed = made(|out| hipMallocManaged(out, 8, 1));
    let memory_type = |address| made(|out| hipPointerGetAttributes(out, address)).memory_type;
    [pinned_memory(8) + 7, device_memory(8), managed].map(memory_type)
}

fn ask_about_pageable_memory() -> Code {
    hipPointerGetAttributes(Some(&mut Default::default()), c"".as_ptr() as usize)
}

/// Which byte of pinned memory a 2D copy of this kind reads, when it is asked for the third.
fn byte_read_by_2d_copy(direction: u32) -> u8 {
    let (pinned, device, stream) = (pinned_memory(8), device_memory(1), new_stream());
    // SAFETY: the allocation has eight bytes, and no command uses it yet.
    unsafe { (pinned as *mut [u8; 8]).write([0, 1, 2, 3, 4, 5, 6, 7]) };
    // SAFETY: neither operand is pageable.
    ok(unsafe { hipMemcpy2DAsync(device, 1, pinned + 2, 1, 1, 1, direction, stream) });
    download::<1>(device, stream)[0]
}

#[test]
#[ignore = "run by each_rocm_has_its_own_layouts"]
fn as_rocm_5() {
    assert_eq!(byte_read_by_2d_copy(ANY_DIRECTION), 4);
    assert_eq!(byte_read_by_2d_copy(HOST_TO_DEVICE), 2);
    assert_eq!(memory_types(), [0, 1, 0]);
    assert_eq!(ask_about_pageable_memory(), Code::INVALID_VALUE);
    let mut properties = [0; 792];
    ok(hipGetDeviceProperties(Some(&mut properties), 1));
    assert!(properties[396..].starts_with(b"gfx1100\0"));
    refused("no such function", || hipGetDevicePropertiesR0600(None, 0));
    refused("captures some", || hipStreamBeginCapture(new_stream(), 2));
}

#[test]
#[ignore = "run by each_rocm_has_its_own_layouts"]
fn as_rocm_6() {
    assert_eq!(byte_read_by_2d_copy(ANY_DIRECTION), 2);
    assert_eq!(memory_types(), [1, 2, 3]);
    ok(ask_about_pageable_memory());
    let mut properties = [0; 1472];
    ok(hipGetDevicePropertiesR0600(Some(&mut properties), 1));
    assert!(properties[1160..].starts_with(b"gfx1100\0"));
    refused("ROCm 5's", || hipGetDeviceProperties(None, 0));
}
