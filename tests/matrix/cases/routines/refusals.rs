//! Descriptions and arrays that break the header's rules.

use ur_api::routines::{ElementType as Type, Family, Layout, Product, ProductFlags};

use super::{Change, built_in, call};
use crate::client::program::*;
use crate::client::*;

tests![bad_products_change_nothing];

const SQUARE: Layout = Layout {
    offset: 0,
    batch_stride: 0,
    row_stride: 4,
    column_stride: 1,
};
const BYTES: usize = 4 * 4 * 4;

fn bad_products_change_nothing(f: &Fixture) {
    let (kernel, before) = (built_in(f, Family::Product), noise(BYTES));
    let (a, c) = (
        &f.memory(Kind::Device, &before),
        &f.memory(Kind::Device, &before),
    );
    let good = Product {
        input_type: Type::FLOAT32,
        output_type: Type::FLOAT32,
        batch: 1,
        m: 4,
        n: 4,
        k: 4,
        a: SQUARE,
        b: SQUARE,
        c: SQUARE,
        ..Product::default()
    };
    let changes: [Change<Product>; 11] = [
        (Status::INVALID_VALUE, |it| it.output_type = Type::INT32),
        (Status::INVALID_VALUE, |it| it.input_type = Type(99)),
        (Status::INVALID_ENUMERATION, |it| {
            it.flags = ProductFlags::from_bits_retain(8)
        }),
        (Status::INVALID_SIZE, |it| it.k = 5),
        (Status::INVALID_SIZE, |it| it.m = u64::MAX),
        (Status::INVALID_SIZE, |it| it.c.offset = 1),
        (Status::INVALID_SIZE, |it| it.a.row_stride = -4),
        (Status::INVALID_SIZE, |it| it.a.row_stride = i64::MIN),
        (Status::INVALID_SIZE, |it| it.b.offset = i64::MAX),
        (Status::OVERLAPPING_REGIONS, |it| it.c.row_stride = 3),
        (Status::OVERLAPPING_REGIONS, |it| it.batch = 2),
    ];
    for (status, change) in changes {
        let mut bad = good;
        change(&mut bad);
        (f.queue).refuses(status, call(&kernel, &bad, arguments![a, a, c]));
    }

    let (buffer, short) = (f.buffer(&before), f.buffer(&before[4..]));
    let roomy = f.memory(Kind::Device, &noise(2 * BYTES));
    for (status, output) in [
        (Status::OVERLAPPING_REGIONS, a.into()),
        (Status::INVALID_NULL_POINTER, Argument::Value(vec![0; 8])),
        (Status::INVALID_KERNEL_ARGUMENT_SIZE, Argument::Local(BYTES)),
        (
            Status::UNSUPPORTED_ALIGNMENT,
            Argument::Pointer(roomy.start + 2),
        ),
        (Status::INVALID_SIZE, (&short).into()),
        (
            Status::INVALID_OPERATION,
            Argument::Buffer(*buffer, MemFlags::READ_ONLY),
        ),
    ] {
        (f.queue).refuses(
            status,
            call(&kernel, &good, vec![a.into(), a.into(), output]),
        );
    }
    if !f.is_on("cpu") {
        let pageable = f.memory(Kind::Pageable, &before);
        let arrays = arguments![&pageable, a, c];
        (f.queue).refuses(Status::INVALID_VALUE, call(&kernel, &good, arrays));
    }
    let too_few = call(&kernel, &good, arguments![a, a]);
    (f.queue).refuses(Status::INVALID_KERNEL_ARGUMENT_INDEX, too_few);
    let no_description = call(&kernel, &SQUARE, arguments![a, a, c]);
    (f.queue).refuses(Status::INVALID_KERNEL_ARGUMENT_SIZE, no_description);
    let two_items = launch(*kernel, Grid::line(2), vec![]);
    f.queue.refuses(Status::INVALID_WORK_DIMENSION, two_items);
    assert_bytes(&c.bytes(), &before);
}
