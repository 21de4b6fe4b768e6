//! Vectors, structs and arrays as values.

use spirv::FPRoundingMode::RTN;

use crate::number::Scalar;
use crate::sheet::Expected::Near;
use crate::sheet::Sheet;
use crate::{Device, Shape};

pub fn vectors_and_composites(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 50));
    s.code("%v = CompositeConstruct u32x4 (CompositeConstruct u32x2 %a %b) %c 9:u32; %k = BitwiseAnd u32 %c 3:u32");
    s.code("%w = VectorShuffle u32x4 %v (IAdd u32x4 %v %v) 6 0 4294967295 5");
    let v = |[a, b, c]: [u64; 3]| [a, b, c, 9];
    s.bits("CompositeExtract u32 %w 0", |[.., c]| 2 * c);
    s.bits("CompositeExtract u32 %w 3", |[_, b, _]| 2 * b);
    s.bits("VectorExtractDynamic u32 %v %k", |row| {
        v(row)[row[2] as usize % 4]
    });
    s.bits(
        "CompositeExtract u32 (VectorInsertDynamic u32x4 %v 5:u32 %k) 1",
        |[_, b, c]| if c % 4 == 1 { 5 } else { b },
    );
    s.bits("CompositeExtract u64 (Bitcast u64x2 %v) 0", |[a, b, _]| {
        b << 32 | a
    });
    s.bits("CompositeExtract u8 (Bitcast u8x16 %v) 6", |[_, b, _]| {
        b >> 16
    });
    s.bits("Bitcast u32 (Bitcast f16x2 %a)", |[a, ..]| a);
    s.code(
        "%less = ULessThan boolx2 (VectorShuffle u32x2 %v %v 0 1) (VectorShuffle u32x2 %v %v 2 2)",
    );
    s.bits("Any bool %less", |[a, b, c]| a < c || b < c);
    s.bits("All bool %less", |[a, b, c]| a < c && b < c);
    s.code("%least = Select u32x2 %less (VectorShuffle u32x2 %v %v 0 1) (VectorShuffle u32x2 %v %v 2 2)");
    s.bits("CompositeExtract u32 %least 1", |[_, b, c]| b.min(c));
    s.bits(
        "CompositeExtract u32 (select u32x4 %v %w %v) 0",
        |[a, _, c]| if a >> 31 == 1 { 2 * c } else { a },
    );
    s.bits("CompositeExtract u32 (shuffle u32x4 %v %v) 1", |row| {
        v(row)[row[1] as usize % 4]
    });
    s.bits(
        "CompositeExtract u32 (shuffle2 u32x4 %v (Not u32x4 %v) %v) 0",
        |row| v(row)[row[0] as usize % 4] ^ if row[0] & 4 == 0 { 0 } else { !0 },
    );
    s.code("%empty = Undef {u8,{u32x4,u64}[2]}; %full = CompositeInsert {u8,{u32x4,u64}[2]} %v %empty 1 1 0");
    s.bits(
        "CompositeExtract u32 (CompositeExtract {u32x4,u64} %full 1 1) 0 2",
        |[.., c]| c,
    );
    s.check(device);
}

pub fn vector_memory(device: &dyn Device) {
    let half = Scalar::Float(16);
    let mut s = Sheet::of(Scalar::Float(32));
    s.variables = "%buffer = Variable private*u64[8] Function".into();
    s.code("%v = CompositeConstruct f32x3 %a %b %c; %floats = Bitcast private*f32 %buffer; %halves = Bitcast private*f16 %buffer");
    s.code("%_1 = vstoren void %v 1:u64 %floats");
    s.floats(
        "Load f32 (PtrAccessChain private*f32 %floats 4:u64)",
        |[_, b, _]| b,
    );
    s.floats(
        "CompositeExtract f32 (vloadn f32x2 2:u64 %floats 2) 1",
        |[.., c]| c,
    );
    s.code("%_2 = vstorea_halfn void %v 1:u64 %halves");
    s.floats("vload_half f32 4:u64 %halves", |[a, ..]| {
        half.decode(half.encode(a))
    });
    s.floats(
        "CompositeExtract f32 (vloada_halfn f32x3 1:u64 %halves 3) 2",
        |[.., c]| half.decode(half.encode(c)),
    );
    s.code("%_3 = vstore_halfn_r void %v 1:u64 %halves RTN");
    s.floats(
        "CompositeExtract f32 (vload_halfn f32x2 2:u64 %halves 2) 0",
        |[_, b, _]| half.decode(half.round(b, RTN)),
    );
    s.check(device);
}

pub fn geometry(device: &dyn Device) {
    let ty = Scalar::Float(32);
    // The last row's squares are too large for a float.
    let rows = [
        [3.0, 4.0, 12.0],
        [-1.0, 2.0, 0.5],
        [0.0, 0.0, 0.0],
        [3e30, -4e30, 1e30],
    ];
    let mut s = Sheet::new(
        ty,
        Shape::line(1, 4),
        rows.map(|row| row.map(|number| ty.encode(number))).into(),
    );
    s.code(
        "%v = CompositeConstruct f32x3 %a %b %c; %w = CompositeConstruct f32x3 1:f32 2:f32 4:f32",
    );
    let length = |[a, b, c]: [f64; 3]| (a * a + b * b + c * c).sqrt();
    s.floats("Dot f32 %v %w", |[a, b, c]| Near(a + 2.0 * b + 4.0 * c, 8));
    s.floats("length f32 %v", |v| Near(length(v), 4));
    s.floats("fast_length f32 %w", |_| Near(21f64.sqrt(), 4));
    s.floats("distance f32 %v %w", |[a, b, c]| {
        Near(length([a - 1.0, b - 2.0, c - 4.0]), 6)
    });
    s.floats("CompositeExtract f32 (normalize f32x3 %v) 1", |v| {
        Near(v[1] / length(v).max(1e-9), 5)
    });
    s.floats("CompositeExtract f32 (cross f32x3 %v %w) 0", |[_, b, c]| {
        Near(4.0 * b - 2.0 * c, 2)
    });
    s.floats("CompositeExtract f32 (cross f32x3 %v %w) 2", |[a, b, _]| {
        Near(2.0 * a - b, 2)
    });
    s.floats(
        "CompositeExtract f32 (VectorTimesScalar f32x3 %w %a) 2",
        |[a, ..]| 4.0 * a,
    );
    s.check(device);
}
