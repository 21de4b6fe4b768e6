//! The rect forms of read, write and copy.

use crate::client::command::*;
use crate::client::*;

tests![
    reads,
    writes,
    copies,
    interleaved_columns_of_one_buffer_do_not_overlap
];

/// An extent, and two layouts for it. Each test tries them both ways round.
const SHAPES: [([usize; 3], Rect, Rect); 8] = [
    ([1, 1, 1], Rect::PACKED, Rect::new([5, 4, 3], 9, 45)),
    ([7, 5, 3], Rect::PACKED, Rect::PACKED),
    (
        [7, 5, 3],
        Rect::new([1, 2, 1], 11, 88),
        Rect::new([3, 0, 2], 13, 0),
    ),
    (
        [16, 4, 5],
        Rect::new([0, 1, 0], 16, 96),
        Rect::new([0, 0, 1], 0, 0),
    ),
    ([1, 3000, 1], Rect::new([2, 0, 0], 3, 0), Rect::PACKED),
    (
        [3, 1, 700],
        Rect::new([1, 0, 0], 5, 10),
        Rect::new([0; 3], 4, 0),
    ),
    (
        [257, 129, 65],
        Rect::new([3, 1, 1], 300, 39_300),
        Rect::new([1, 0, 0], 259, 0),
    ),
    (
        [MIB + 1, 2, 2],
        Rect::new([1, 0, 0], MIB + 7, 0),
        Rect::PACKED,
    ),
];

/// The bytes before and after a strided copy. Each side ends with the region's last byte.
struct Copy {
    extent: [usize; 3],
    to: Rect,
    from: Rect,
    source: Vec<u8>,
    before: Vec<u8>,
    after: Vec<u8>,
}

fn each_copy(test: impl Fn(Copy)) {
    for (extent, first, second) in SHAPES {
        for (to, from) in [(first, second), (second, first)] {
            case!("{extent:?} to {to:?} from {from:?}");
            let (source, before) = (noise(from.end(extent)), noise(to.end(extent)));
            let mut after = before.clone();
            to.scatter(extent, &mut after, &from.gather(extent, &source));
            test(Copy {
                extent,
                to,
                from,
                source,
                before,
                after,
            });
        }
    }
}

fn reads(f: &Fixture) {
    each_copy(|copy| {
        let (buffer, host) = (f.buffer(&copy.source), HostMemory::new(1, &copy.before));
        f.queue.run(read_rect(
            *buffer,
            copy.from,
            host.start(),
            copy.to,
            copy.extent,
        ));
        assert_bytes(host.bytes(), &copy.after);
    });
}

fn writes(f: &Fixture) {
    each_copy(|copy| {
        let at_end_of_page = PAGE - copy.source.len() % PAGE;
        let (buffer, host) = (
            f.buffer(&copy.before),
            HostMemory::new(at_end_of_page, &copy.source),
        );
        f.queue.push(write_rect(
            *buffer,
            copy.to,
            host.start(),
            copy.from,
            copy.extent,
        ));
        assert_bytes(&f.queue.read(&buffer), &copy.after);
    });
}

fn copies(f: &Fixture) {
    each_copy(|copy| {
        let (target, source) = (f.buffer(&copy.before), f.buffer(&copy.source));
        f.queue
            .push(copy_rect(*target, copy.to, *source, copy.from, copy.extent));
        assert_bytes(&f.queue.read(&target), &copy.after);
    });
}

fn interleaved_columns_of_one_buffer_do_not_overlap(f: &Fixture) {
    let mut expected = noise(PAGE);
    let buffer = f.buffer(&expected);
    let (left, right, extent) = (
        Rect::new([0; 3], 32, 256),
        Rect::new([16, 1, 0], 32, 256),
        [16, 6, 4],
    );
    f.queue
        .push(copy_rect(*buffer, right, *buffer, left, extent));
    let packed = left.gather(extent, &expected);
    right.scatter(extent, &mut expected, &packed);
    assert_bytes(&f.queue.read(&buffer), &expected);
}
