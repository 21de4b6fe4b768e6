//! Products, against a plain model.

use fastrand::Rng;
use ur_api::routines::{ElementType as Type, Family, Product, ProductFlags};

use super::array::{Array, Number};
use super::{built_in, call};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Slow: random_ones_of_every_type];
tests![
    on_buffers_and_in_a_command_buffer,
    follow_their_dependencies_and_their_memory
];

struct Case {
    product: Product,
    arrays: [Array; 3],
}

impl Case {
    fn new(rng: &mut Rng, [input, output]: [Type; 2], [batch, m, n, k]: [u64; 4]) -> Self {
        let mut a = Array::random(rng, input, [batch, m, k]);
        let b = Array::random(rng, input, [batch, k, n]);
        let mut c = Array::random(rng, output, [batch, m, n]);
        a.layout.batch_stride *= rng.i64(0..2);
        let mut factor = |least| [rng.i8(least..3), rng.i8(0..2)].map(f64::from);
        let (alpha, mut beta) = (factor(1), factor(1));
        if rng.bool() {
            beta = [0.0; 2];
            (c.indices()).for_each(|index| c.set(index, Number(f64::NAN, 0.0)));
        }
        let product = Product {
            input_type: input,
            output_type: output,
            flags: ProductFlags::from_bits_retain(rng.u32(..4)),
            batch,
            m,
            n,
            k,
            a: a.layout,
            b: b.layout,
            c: c.layout,
            alpha,
            beta,
        };
        let arrays = [a, b, c];
        Self { product, arrays }
    }

    fn of_floats() -> Self {
        Self::new(&mut Rng::with_seed(1), [Type::FLOAT32; 2], [2, 20, 15, 300])
    }

    fn expected(&self) -> Array {
        let ([a, b, c], product) = (&self.arrays, self.product);
        let has = |flag| product.flags.contains(flag);
        let factor = |[x, y]: [f64; 2]| Number(x, if c.ty.is_complex() { y } else { 0.0 });
        let mut result = c.clone();
        for index @ [batch, row, column] in c.indices() {
            let sum = Number::sum((0..product.k).map(|term| {
                a.at([batch, row, term])
                    .conjugated_if(has(ProductFlags::CONJUGATE_A))
                    * b.at([batch, term, column])
                        .conjugated_if(has(ProductFlags::CONJUGATE_B))
            }));
            let kept = (product.beta != [0.0; 2]).then(|| factor(product.beta) * c.at(index));
            result.set(
                index,
                factor(product.alpha) * sum + kept.unwrap_or_default(),
            );
        }
        result
    }

    /// Zeroes of either sign are equal.
    #[track_caller]
    fn check(&self, got: &[u8]) {
        let (expected, size) = (self.expected().bytes(), self.arrays[2].ty.real().size());
        let is_zero =
            |part: &[u8]| part[..size - 1].iter().all(|it| *it == 0) && part[size - 1] << 1 == 0;
        let mut parts = got.chunks(size).zip(expected.chunks(size));
        let wrong =
            parts.position(|(got, wanted)| got != wanted && !(is_zero(got) && is_zero(wanted)));
        assert_eq!(wrong, None, "{:?}", self.product);
    }

    fn upload<'f>(&self, f: &'f Fixture) -> [Memory<'f>; 3] {
        (self.arrays.each_ref()).map(|array| f.memory(Kind::Device, &array.bytes()))
    }
}

fn random_ones_of_every_type(f: &Fixture) {
    let (kernel, mut rng) = (built_in(f, Family::Product), Rng::with_seed(1));
    let mut pairs = vec![[Type::INT8, Type::INT32], [Type::INT8, Type::FLOAT32]];
    pairs.extend([Type::FLOAT16, Type::FLOAT32, Type::COMPLEX64].map(|ty| [ty; 2]));
    if !(f
        .device
        .info::<DeviceFpCapabilityFlags>(DeviceInfo::DOUBLE_FP_CONFIG))
    .is_empty()
    {
        pairs.extend([Type::FLOAT64, Type::COMPLEX128].map(|ty| [ty; 2]));
    }
    // Dots, vectors, small batches and tiles, each whole and split, and empty ones.
    let limits = [
        [1, 1, 1, 70_000],
        [1, 300, 1, 300],
        [2, 1, 40, 3000],
        [300, 5, 5, 5],
        [2, 150, 150, 30],
        [2, 30, 30, 600],
        [3, 20, 20, 0],
        [0, 3, 3, 3],
    ];
    for (types, limits) in pairs
        .into_iter()
        .flat_map(|it| limits.map(|most| (it, most)))
    {
        for _ in 0..3 {
            let sizes = limits.map(|most: u64| rng.u64(most.div_ceil(2)..=most));
            let case = Case::new(&mut rng, types, sizes);
            let [a, b, c] = &case.upload(f);
            (f.queue).run(call(&kernel, &case.product, arguments![a, b, c]));
            case.check(&c.bytes());
        }
    }
}

fn on_buffers_and_in_a_command_buffer(f: &Fixture) {
    let (kernel, mut case) = (built_in(f, Family::Product), Case::of_floats());
    let [a, b, c] = &case.arrays.each_ref().map(|array| f.buffer(&array.bytes()));
    let recorded = f.record([call(&kernel, &case.product, arguments![a, b, c])]);
    for _ in 0..2 {
        f.queue.run(recorded.replay());
        case.check(&f.queue.read(c));
        case.arrays[2] = case.expected();
        case.arrays[0].elements.reverse();
        f.queue.write(a, 0, &case.arrays[0].bytes());
    }
}

fn follow_their_dependencies_and_their_memory(f: &Fixture) {
    let (kernel, case) = (built_in(f, Family::Product), Case::of_floats());
    let (queue, [source, b, c]) = (f.new_queue(OUT_OF_ORDER), case.upload(f));
    let a = f.memory(Kind::Device, &vec![0; source.size]);
    let (gate, mut result) = (queue.gate(), vec![0; c.size]);
    let upload = queue.submit(copy(a.start, source.start, a.size), &[*gate.event]);
    let product = call(&kernel, &case.product, arguments![&a, &b, &c]);
    let product = queue.submit(product, &[*upload]);
    // Neither the kernel nor an input has to outlive the call.
    drop((kernel, b));
    let download = queue.submit(copy(Ptr::of_mut(&mut result), c.start, c.size), &[]);
    assert!(!product.is_complete() && !download.is_complete());
    gate.open();
    download.wait();
    case.check(&result);
}
