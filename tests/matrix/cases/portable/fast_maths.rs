//! `FERRULE_FAST_MATH`, which lets a module have the approximations that it asks for.

use super::portable_kernel;
use crate::client::program::*;
use crate::client::*;

tests![Alone: the_native_functions_stay_close];

type Function = (&'static str, fn(f64) -> f64);

const FUNCTIONS: [Function; 14] = [
    ("cos f32", f64::cos),
    ("divide f32 3.0:f32", |x| 3.0 / x),
    ("exp f32", f64::exp),
    ("exp2 f32", f64::exp2),
    ("exp10 f32", |x| 10f64.powf(x)),
    ("log f32", f64::ln),
    ("log2 f32", f64::log2),
    ("log10 f32", f64::log10),
    ("powr f32 3.0:f32", |x| 3f64.powf(x)),
    ("recip f32", f64::recip),
    ("rsqrt f32", |x| x.sqrt().recip()),
    ("sin f32", f64::sin),
    ("sqrt f32", f64::sqrt),
    ("tan f32", f64::tan),
];

fn the_native_functions_stay_close() {
    const ITEMS: usize = 80;
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("FERRULE_FAST_MATH", "1") };
    let f = Fixture::new();
    let store = |((name, _), row): (&Function, usize)| {
        let place = format!(
            "(PtrAccessChain global*u32 %out (IAdd u64 %me {}:u64))",
            row * ITEMS
        );
        format!("Store {place} (Bitcast u32 (native_{name} %x))\n")
    };
    let stores: String = FUNCTIONS.iter().zip(0..).map(store).collect();
    let start = "%me = CopyObject u64 @GlobalLinearId; %x = FMul f32 (ConvertUToF f32 (IAdd u64 %me 1:u64)) 0.015625:f32";
    let kernel = portable_kernel(
        &f,
        &kernel_cases::kernel("", &format!("{start}; {stores} Nop")),
        "main",
    );
    let memory = f.allocate(Kind::Device, 4 * ITEMS * FUNCTIONS.len());
    f.queue
        .run(launch(*kernel, Grid::line(ITEMS), arguments![&memory]));
    for ((name, exact), row) in FUNCTIONS.iter().zip(words(&memory.bytes()).chunks(ITEMS)) {
        for (&bits, step) in row.iter().zip(1..) {
            let (found, wanted) = (
                f64::from(f32::from_bits(bits)),
                exact(f64::from(step) / 64.0),
            );
            // OpenCL's bound for a relaxed sine, which is the loosest.
            assert!(
                (found - wanted).abs() <= wanted.abs().max(1.0) / 2048.0,
                "{name}: {found}, not {wanted}"
            );
        }
    }
}
