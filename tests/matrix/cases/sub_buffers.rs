//! Sub-buffers.

use crate::client::command::*;
use crate::client::*;

tests![
    are_windows_at_any_offset,
    take_every_command,
    overlapping_ones_share_bytes,
];
tests![Stress: outlive_their_parent];

fn are_windows_at_any_offset(f: &Fixture) {
    let mut expected = noise(3 * PAGE);
    let parent = f.buffer(&expected);
    for (origin, size) in [
        (0, 3 * PAGE),
        (1, 1),
        (63, 130),
        (PAGE, PAGE),
        (3 * PAGE - 7, 7),
    ] {
        case!("{size} bytes at {origin}");
        let (part, bytes) = (parent.part(origin, size), noise(size));
        assert_eq!(part.info::<ContextHandle>(MemInfo::CONTEXT), *f.context);
        assert_bytes(&f.queue.read(&part), &expected[origin..][..size]);
        f.queue.write(&part, 0, &bytes);
        expected[origin..][..size].copy_from_slice(&bytes);
        assert_bytes(&f.queue.read(&parent), &expected);
    }
}

fn take_every_command(f: &Fixture) {
    let mut expected = noise(PAGE);
    let parent = f.buffer(&expected);
    let (left, right) = (parent.part(3, 1000), parent.part(2001, 1000));

    f.queue.push(fill_buffer(*left, 8, &[1, 2, 3, 4], 40));
    expected[11..51].copy_from_slice(&[1, 2, 3, 4].repeat(10));

    f.queue.push(copy_buffer(*right, 1, *left, 2, 100));
    expected.copy_within(5..105, 2002);

    let (rows, extent) = (Rect::new([2, 10, 0], 20, 0), [5, 7, 1]);
    f.queue
        .push(copy_rect(*left, rows, *right, Rect::PACKED, extent));
    let packed = expected[2001..][..35].to_vec();
    rows.scatter(extent, &mut expected[3..], &packed);

    let mapped = f
        .queue
        .map(&right, MapFlags::READ | MapFlags::WRITE, 990, 10);
    assert_bytes(mapped.view(10), &expected[2991..3001]);
    mapped.store(&[9; 10]);
    f.queue.unmap(&right, mapped);
    expected[2991..3001].fill(9);

    assert_bytes(&f.queue.read(&parent), &expected);
}

fn overlapping_ones_share_bytes(f: &Fixture) {
    let parent = f.buffer(&[0; 30]);
    let (left, right) = (parent.part(0, 20), parent.part(10, 20));
    f.queue.write(&left, 0, &[1; 20]);
    f.queue.write(&right, 5, &[2; 15]);
    assert_eq!(f.queue.read(&left), [&[1; 15][..], &[2; 5]].concat());
    assert_eq!(f.queue.read(&right), [&[1; 5][..], &[2; 15]].concat());
}

/// <https://github.com/oneapi-src/unified-runtime/pull/2121>
fn outlive_their_parent(f: &Fixture) {
    let bytes: Vec<_> = (0..16384).map(|index| (index % 251) as u8).collect();
    assert_flat_memory(10_000, || {
        let (part, mut seen) = (f.buffer(&bytes).part(4096, 1024), [0u8; 4]);
        f.queue.run(read(*part, 8, 4, Ptr::of_mut(&mut seen)));
        assert_eq!(seen, [88, 89, 90, 91]);
    });
}
