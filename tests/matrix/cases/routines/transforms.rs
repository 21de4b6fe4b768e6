//! Transforms, against their definition.

use std::f64::consts::TAU;

use fastrand::Rng;
use ur_api::routines::{ElementType as Type, Family, Transform, TransformFlags};

use super::array::{Array, Number};
use super::{built_in, call};
use crate::client::program::*;
use crate::client::*;

tests![Slow: forward_and_back];

/// A point's place along each axis.
fn coordinates(point: u64, [_, rows, columns]: [u64; 3]) -> [u64; 3] {
    [
        point / columns / rows,
        point / columns % rows,
        point % columns,
    ]
}

fn forward(transform: &Transform, input: &Array, mut output: Array) -> Array {
    for index @ [batch, bin, _] in output.indices() {
        let bin = coordinates(bin, transform.lengths_of(output.ty));
        let term = |point| {
            let place = coordinates(point, transform.lengths);
            let turns =
                (0..3).map(|it| (bin[it] * place[it]) as f64 / transform.lengths[it] as f64);
            let (sin, cos) = (-TAU * turns.sum::<f64>()).sin_cos();
            input.at([batch, point, 0]) * Number(cos, sin)
        };
        output.set(index, Number::sum((0..input.sizes[1]).map(term)));
    }
    output
}

fn forward_and_back(f: &Fixture) {
    let (kernel, mut rng) = (built_in(f, Family::Transform), Rng::with_seed(1));
    let types = [
        Type::FLOAT32,
        Type::FLOAT64,
        Type::COMPLEX64,
        Type::COMPLEX128,
    ];
    let shapes = [
        [1, 1, 1],
        [1, 1, 16],
        [1, 1, 37],
        [1, 6, 1],
        [4, 1, 5],
        [3, 4, 6],
    ];
    for (ty, lengths) in types.into_iter().flat_map(|ty| shapes.map(|it| (ty, it))) {
        let mut transform = Transform {
            input_type: ty,
            output_type: types[2 + usize::from(ty.real() == Type::FLOAT64)],
            batch: rng.u64(1..4),
            lengths,
            ..Transform::default()
        };
        let [signal, spectrum] = [ty, transform.output_type].map(|ty| {
            let sizes = [
                transform.batch,
                transform.lengths_of(ty).iter().product(),
                1,
            ];
            let order = if rng.bool() { [1, 0, 2] } else { [0, 1, 2] };
            let gaps = [rng.i64(0..2), rng.i64(0..3), 0];
            Array::new(&mut rng, ty, sizes, order, gaps)
        });
        (transform.input, transform.output) = (signal.layout, spectrum.layout);
        let [x, y] = &[&signal, &spectrum].map(|array| f.memory(Kind::Device, &array.bytes()));
        f.queue.run(call(&kernel, &transform, arguments![x, y]));
        let expected = forward(&transform, &signal, spectrum.clone());
        (spectrum.with_bytes(&y.bytes())).assert_near(&expected, &transform);
        assert_bytes(&x.bytes(), &signal.bytes());

        let inverse = Transform {
            input_type: spectrum.ty,
            output_type: ty,
            flags: TransformFlags::INVERSE,
            input: spectrum.layout,
            output: signal.layout,
            ..transform
        };
        f.queue.run(call(&kernel, &inverse, arguments![y, x]));
        let (mut scaled, points) = (signal.clone(), Number(signal.sizes[1] as f64, 0.0));
        (signal.indices()).for_each(|index| scaled.set(index, signal.at(index) * points));
        signal.with_bytes(&x.bytes()).assert_near(&scaled, &inverse);

        if ty != spectrum.ty {
            let backwards = Transform {
                flags: TransformFlags::INVERSE,
                ..transform
            };
            (f.queue).refuses(
                Status::INVALID_VALUE,
                call(&kernel, &backwards, arguments![x, y]),
            );
        }
    }
}
