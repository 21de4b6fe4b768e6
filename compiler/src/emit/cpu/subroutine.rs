//! Subroutines on the CPU, which each lane calls by itself.
//!
//! Their variables are on a stack in the scratch area, so that they may be large, and so that a
//! pointer to one is known to be private.

use crate::emit::{put, scalar};
use crate::ir::{Function, Variable};
use crate::limits::{ALIGNMENT, Budget};
use crate::{Kernel, Result, Target};

/// The room for variables that recursion has, beyond one call of each subroutine.
const RECURSION_BYTES: u64 = 256 << 10;

/// Gives the source, and the size of the stack.
pub fn write(kernel: &Kernel, functions: &[Function], budget: &Budget) -> Result<(String, u64)> {
    if functions.is_empty() {
        return Ok((String::new(), 0));
    }
    let mut text = String::from("\n// Needs fr_context.\n");
    for (d, id) in [
        "item % size0",
        "item / size0 % size1",
        "item / size0 / size1",
    ]
    .iter()
    .enumerate()
    {
        put!(text, "#undef LOCAL_ID{d}\n#define LOCAL_ID{d} ({id})");
    }
    put!(
        text,
        "#undef CONTEXT\n#define CONTEXT context, caller, stack"
    );
    let prologue = |function: &Function| {
        let (variables, size) = variables(function);
        format!(
            "  BUILT_INS({})\n{variables}  RESERVE({size})\n",
            kernel.sub_group_size
        )
    };
    text += &scalar::subroutines(kernel, functions, Target::C, prologue, budget)?;
    put!(text, "#undef CONTEXT\n#define CONTEXT context, lane, stack");
    let stack: u64 = functions.iter().map(|function| variables(function).1).sum();
    Ok((text, stack + RECURSION_BYTES))
}

/// The definitions of a subroutine's variables, and the bytes that they take.
fn variables(function: &Function) -> (String, u64) {
    let (mut text, mut end) = (String::new(), 0u64);
    for (index, Variable { size, align }) in function.live_variables() {
        let offset = end.next_multiple_of(align);
        put!(text, "  const ptr var{index} = stack + {offset};");
        end = offset + size;
    }
    (text, end.next_multiple_of(ALIGNMENT))
}
