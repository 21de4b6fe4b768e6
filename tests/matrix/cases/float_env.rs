//! A thread's rounding, flush-to-zero and traps reach no kernel, and Ferrule leaves them as they were.

use std::arch::asm;
use std::ffi::c_int;
use std::sync::mpsc;

use super::capabilities::kernel_of;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone: flush_to_zero, rounding_upward, traps];

const FE_UPWARD: c_int = 0x800;
const FE_ALL_EXCEPT: c_int = 0x3d;
const FLUSH_DENORMALS: u32 = 0x8040;

unsafe extern "C" {
    safe fn fesetround(mode: c_int) -> c_int;
    safe fn feenableexcept(exceptions: c_int) -> c_int;
}

/// MXCSR and the x87 control word.
fn state() -> (u32, u16) {
    let (mut sse, mut x87) = (0, 0);
    // SAFETY: each instruction only writes its variable.
    unsafe { asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut sse, in(reg) &raw mut x87) };
    (sse, x87)
}

fn flush_to_zero() {
    holds_with(|| {
        let flushing = state().0 | FLUSH_DENORMALS;
        // SAFETY: the test's own code does no arithmetic on floats.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const flushing) };
    });
}

fn rounding_upward() {
    holds_with(|| assert_eq!(fesetround(FE_UPWARD), 0));
}

fn traps() {
    holds_with(|| assert_eq!(feenableexcept(FE_ALL_EXCEPT), 0));
}

/// Changes the state before the first call, so that every thread would inherit it.
fn holds_with(change: fn()) {
    let controls = |(sse, x87): (u32, u16)| (sse & !0x3f, x87);
    let default = controls(state());
    change();
    let changed = state();
    assert_ne!(controls(changed), default);

    let (f, (sender, receiver)) = (Fixture::new(), mpsc::channel());
    for _ in 0..2 {
        let sender = sender.clone();
        f.queue.run(host_task(move || {
            sender.send(controls(state())).unwrap();
            change();
        }));
        assert_eq!(receiver.recv(), Ok(default), "in a host task");
    }
    if f.runs_spirv() {
        computes_as_by_default(&f);
    }
    assert_eq!(state(), changed);
}

fn computes_as_by_default(f: &Fixture) {
    const ITEMS: usize = 1 << 14;
    // Each with the bits of its operands and of its result.
    const OPERATIONS: [(&str, [u32; 3]); 4] = [
        ("FMul", [0x0080_0000, 0x3f00_0000, 0x0040_0000]),
        ("FMul", [0x0040_0000, 0x4000_0000, 0x0080_0000]),
        ("FAdd", [0x3f80_0000, 0x3080_0000, 0x3f80_0000]),
        ("FDiv", [0x3f80_0000, 0, 0x7f80_0000]),
    ];
    // Each is done on constants, which a compiler may fold, and on values that it cannot know.
    let mut body = "%row = PtrAccessChain global*u64 %data (IMul u64 @GlobalLinearId 4:u64)
        %words = Bitcast global*u32 %row; %zero = Load u32 %words"
        .to_owned();
    let forms = OPERATIONS
        .iter()
        .flat_map(|case| [(case, "0:u32"), (case, "%zero")]);
    for (index, ((op, [a, b, _]), zero)) in forms.enumerate() {
        let [a, b] = [a, b].map(|bits| format!("(Bitcast f32 (BitwiseOr u32 {bits}:u32 {zero}))"));
        let slot = format!("(PtrAccessChain global*u32 %words {index}:u32)");
        body += &format!("; Store {slot} (Bitcast u32 ({op} f32 {a} {b}))");
    }
    let (kernel, memory) = (
        kernel_of(f, "", &body),
        f.memory(Kind::Device, &vec![0; 32 * ITEMS]),
    );
    f.queue
        .push(launch(*kernel, Grid::line(ITEMS), arguments![&memory]));
    let expected = OPERATIONS.map(|(_, [.., result])| [result; 2]).concat();
    // The first two operations have denormals.
    let first = if f.claims_denormals(DeviceInfo::SINGLE_FP_CONFIG) {
        0
    } else {
        4
    };
    for row in words(&memory.bytes()).chunks(expected.len()) {
        assert_eq!(row[first..], expected[first..]);
    }
}
