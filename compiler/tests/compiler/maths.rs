//! Ferrule's own maths library, on a CPU that is made to behave like each kind of Vulkan device.
#![cfg(target_arch = "x86_64")]

use ferrule_compiler::Target;
use kernel_cases::{Arg, Device, Launch, cases};

use crate::host::{Host, build, execute, link};

/// These are as far off as Vulkan allows, to either side, and give nonsense outside their ranges.
const SLOPPY_DIVIDE: &str = "FN f32 fr_native_divide_f32(f32 x, f32 y) {
  union { f32 value; u32 bits; } q = {x / y};
  if (!(__builtin_fabsf(y) >= 0x1p-126f && __builtin_fabsf(y) <= 0x1p126f)) return 77;
  q.bits += q.bits * 2654435761u >> 31 ? 2 : -2;
  return q.value;
}";
const SLOPPY_RSQRT: &str = "FN f32 fr_native_rsqrt_f32(f32 x) {
  f64 exact = 1 / __builtin_sqrt(x);
  union { f32 value; u32 bits; } r = {exact};
  if (!(x > 0 && __builtin_isnormal(x))) return 77;
  r.bits += r.bits * 2654435761u >> 31 ? 1 + (r.value < exact) : -1 - (r.value > exact);
  return r.value;
}";
/// Runs `KERNEL` with denormal operands and results taken as zero.
const FLUSHING_ENTRY: &str = "
u32 flushing(void *args, void *launch, u64 first, u64 end, void *scratch) {
  u32 (*volatile kernel)(void *, void *, u64, u64, void *) = (void *)KERNEL;
  u32 mode = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(mode | 0x8040);
  u32 status = kernel(args, launch, first, end, scratch);
  __builtin_ia32_ldmxcsr(mode);
  return status;
}";

struct Imitation {
    fuses: bool,
    flushes: bool,
}

impl Imitation {
    /// What stands in for the library's primitives.
    fn primitives(&self) -> Vec<String> {
        let mut primitives = vec![SLOPPY_DIVIDE.into(), SLOPPY_RSQRT.into()];
        for (ty, fma) in [("f32", "__builtin_fmaf"), ("f64", "__builtin_fma")] {
            let (fuses, mad) = match self.fuses {
                true => (1, format!("{fma}(x, y, z)")),
                false => (0, "x * y + z".into()),
            };
            primitives.extend([
                format!("FN bool fr_fuses_{ty}(void) {{ return {fuses}; }}"),
                format!("FN {ty} fr_mad_{ty}({ty} x, {ty} y, {ty} z) {{ return {mad}; }}"),
            ]);
        }
        primitives
    }

    fn check(&self) {
        cases::maths_accuracy(self);
        cases::hardest_angles(self);
        cases::exact_functions(self);
        cases::approximate_functions(self);
        cases::float_arithmetic(self);
        cases::functions_with_two_results(self);
        cases::float_to_integer(self);
        cases::rounding_modes(self);
        cases::vector_memory(self);
        cases::geometry(self);
    }
}

impl Device for Imitation {
    fn sub_group_size(&self) -> usize {
        Host.sub_group_size()
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        Host.sub_group_sizes()
    }

    fn keeps_denormals(&self, bits: u32) -> bool {
        !self.flushes || bits == 16
    }

    fn run(&self, launch: &Launch, args: &mut [Arg]) {
        let mut c = link(launch).with_own_maths().translate(Target::C).unwrap();
        let primitives = self.primitives();
        let signature = |text: &str| text.split('(').next().map(str::to_owned);
        let lines = c.source.lines().map(|line| {
            let stand_in = primitives.iter().find(|p| signature(p) == signature(line));
            stand_in.map_or(line, String::as_str)
        });
        c.source = lines.collect::<Vec<_>>().join("\n");
        if self.flushes {
            let symbol = std::mem::replace(&mut c.kernels[0].symbol, "flushing".into());
            c.source += &FLUSHING_ENTRY.replace("KERNEL", &symbol);
        }
        assert_eq!(execute(&build(&c), &c.kernels[0], launch.shape, args), 0);
    }
}

#[test]
#[ignore = "slow, and the other two try each setting"]
fn fused_with_denormals() {
    let (fuses, flushes) = (true, false);
    Imitation { fuses, flushes }.check();
}

#[test]
fn fused_and_flushed() {
    let (fuses, flushes) = (true, true);
    Imitation { fuses, flushes }.check();
}

#[test]
fn unfused_with_denormals() {
    let (fuses, flushes) = (false, false);
    Imitation { fuses, flushes }.check();
}

#[test]
#[ignore = "slow, and the other two try each setting"]
fn unfused_and_flushed() {
    let (fuses, flushes) = (false, true);
    Imitation { fuses, flushes }.check();
}
