//! What dpnp's dense matrices cannot show of factorisations: gaps, buffers and refusals.

use fastrand::Rng;
use ur_api::routines::{ElementType as Type, Factorisation, Family, Layout, Operation};

use super::array::{Array, Number};
use super::{Change, built_in, call};
use crate::client::program::*;
use crate::client::*;

tests![systems_with_gaps_are_solved_and_singular_ones_told];

const BATCH: u64 = 3;
const N: u64 = 20;

fn systems_with_gaps_are_solved_and_singular_ones_told(f: &Fixture) {
    let (kernel, mut rng) = (built_in(f, Family::Factorisation), Rng::with_seed(1));
    let ty = Type::COMPLEX128;
    let mut a = Array::column_major(&mut rng, ty, [BATCH, N, N]);
    let x = Array::column_major(&mut rng, ty, [BATCH - 1, N, 2]);
    (0..N).for_each(|row| a.set([BATCH - 1, row, 4], Number::default()));
    let mut b = x.clone();
    for index @ [batch, row, column] in x.indices() {
        let terms = (0..N).map(|term| a.at([batch, row, term]) * x.at([batch, term, column]));
        b.set(index, Number::sum(terms));
    }
    let lu = Factorisation {
        operation: Operation::LU,
        element_type: ty,
        batch: BATCH,
        m: N,
        n: N,
        k: 2,
        a: a.layout,
        vector: Layout {
            batch_stride: N as i64,
            row_stride: 1,
            ..Layout::default()
        },
        b: b.layout,
        ..Factorisation::default()
    };
    let (matrices, sides) = (&f.memory(Kind::Device, &a.bytes()), &f.buffer(&b.bytes()));
    let pivots = &f.allocate(Kind::Device, (BATCH * N * 8) as usize);
    let infos = &f.memory(Kind::Host, &[0xff; BATCH as usize * 4]);
    let none = || Argument::Value(vec![0; 8]);
    let arrays = || arguments![matrices, pivots, none(), none(), infos];
    f.queue.run(call(&kernel, &lu, arrays()));
    assert_eq!(words(&infos.bytes()), [0, 0, 5]);

    let solve = Factorisation {
        operation: Operation::LU_SOLVE,
        batch: BATCH - 1,
        ..lu
    };
    let with_sides = arguments![matrices, pivots, sides, none(), none()];
    f.queue.run(call(&kernel, &solve, with_sides));
    b.with_bytes(&f.queue.read(sides)).assert_near(&x, &solve);

    let changes: [Change<Factorisation>; 5] = [
        (Status::INVALID_ENUMERATION, |it| {
            it.operation = Operation(7)
        }),
        (Status::INVALID_VALUE, |it| it.element_type = Type::FLOAT16),
        (Status::INVALID_VALUE, |it| it.a = it.a.transposed()),
        (Status::INVALID_SIZE, |it| {
            (it.operation, it.m) = (Operation::SVD, 3)
        }),
        (Status::INVALID_NULL_POINTER, |it| {
            it.operation = Operation::LU_SOLVE
        }),
    ];
    for (status, change) in changes {
        let mut bad = lu;
        change(&mut bad);
        f.queue.refuses(status, call(&kernel, &bad, arrays()));
    }
}
