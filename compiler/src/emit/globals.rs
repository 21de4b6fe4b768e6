//! Variables in global and constant memory, as 64-bit words.

use super::put;
use crate::limits::Budget;
use crate::{Global, Result, Target, ir};

pub fn symbol(index: u32) -> String {
    format!("ferrule_global{index}")
}

pub fn address(index: u32, offset: u64) -> String {
    format!(
        "((ptr)&{} + {}ll)",
        symbol(index),
        (offset as i64).max(-i64::MAX)
    )
}

/// Those that the host can name.
pub fn named(globals: &[ir::Global]) -> Vec<Global> {
    let describe = |(global, index): (&ir::Global, u32)| {
        Some(Global {
            name: global.host_name.clone()?,
            symbol: symbol(index),
            size: global.size,
        })
    };
    globals.iter().zip(0..).filter_map(describe).collect()
}

pub fn define(globals: &[ir::Global], target: Target, budget: &Budget) -> Result<String> {
    let mut text = String::new();
    for (global, index) in globals.iter().zip(0..) {
        budget.spend(3 * global.bytes.len())?;
        let (symbol, align) = (symbol(index), global.align.max(8));
        let constant = if global.read_only { " const" } else { "" };
        put!(text, "struct {symbol}_t {{{} }};", members(global));
        let definition = format!(
            "struct {symbol}_t{constant} {symbol} __attribute__((aligned({align}))) = {{{}}};",
            initializer(global)
        );
        match (target, &global.host_name) {
            (Target::C, None) => put!(text, "static {definition}"),
            (Target::C, Some(_)) => put!(text, "{definition}"),
            (_, None) => put!(text, "static __device__ {definition}"),
            (_, Some(_)) => put!(text, "extern \"C\" {{ __device__ {definition} }}"),
        }
    }
    Ok(text)
}

/// Runs of words, with the pointers between them: no cast between the two is a constant in CUDA.
fn members(global: &ir::Global) -> String {
    let words = |from: u64, to: u64| match (to - from).div_ceil(8) {
        0 => String::new(),
        count => format!(" u64 at{from}[{count}];"),
    };
    let (mut text, mut from) = (String::new(), 0);
    for &at in global.pointers.keys() {
        text += &format!("{} ptr at{at};", words(from, at));
        from = at + 8;
    }
    text + &words(from, global.size.max(1))
}

fn initializer(global: &ir::Global) -> String {
    let mut text = String::new();
    for (bytes, at) in global.bytes.chunks(8).zip((0..).step_by(8)) {
        let word = bytes
            .iter()
            .rfold(0, |high, &byte| high << 8 | u64::from(byte));
        text += if at % 32 == 0 { "\n  " } else { " " };
        text += &match global.pointers.get(&at) {
            Some(&(index, offset)) => address(index, offset) + ",",
            None => format!("{word:#x}ull,"),
        };
    }
    if text.is_empty() { "0".into() } else { text }
}
