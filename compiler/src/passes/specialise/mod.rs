//! Rewrites a kernel for launches of which some [facts](Facts) hold.
//!
//! No result may change. So floats are left as they are, and whatever is relied on goes into a
//! guard, which each launch must pass.

mod arguments;
mod globals;
mod merge;
mod range;

use super::bounds::use_bounds;
use super::rewrite::{Rewritten, rewrite};
use super::{improve, points_to, undo_idioms};
use crate::facts::{Facts, MAY_ALIAS, MAY_LEAVE_DEVICE};
use crate::ir::{self, Binary, Builtin, Code, Function, Op, Scope};
use crate::limits::Budget;
use crate::vulkan::Features;
use crate::{Assumed, Kernel, Result, Target};

/// Answers from what is known, and notes each answer in the guard.
struct Knowledge<'a> {
    known: &'a Facts,
    guard: Facts,
}

impl Knowledge<'_> {
    /// The bits of a word under `mask`, if they are known and `suit` the caller.
    fn take(&mut self, word: usize, mask: u64, suit: impl FnOnce(u64) -> bool) -> Option<u64> {
        let bits = self.known.get(word, mask).filter(|&bits| suit(bits))?;
        self.guard.add(word, mask, bits);
        Some(bits)
    }

    fn is_zero(&mut self, word: usize, mask: u64) -> bool {
        self.take(word, mask, |bits| bits == 0).is_some()
    }
}

pub fn specialise(
    kernel: &mut Kernel,
    code: &mut Code,
    globals: &mut [ir::Global],
    known: &Facts,
    target: Target,
    budget: &Budget,
) -> Result<Assumed> {
    let guard = Facts::default();
    let mut knowledge = Knowledge { known, guard };
    if matches!(target, Target::Cuda | Target::Vulkan(_)) {
        mark_unchanging_loads(kernel, code, &mut knowledge);
    }
    if matches!(target, Target::Vulkan(profile) if profile.has(Features::HOST_WINDOW)) {
        // The emitter reads this from the guard.
        knowledge.is_zero(MAY_LEAVE_DEVICE, 1);
    }
    arguments::specialise(kernel, &mut code.main, &mut knowledge, target, budget)?;
    let globals = globals::share(kernel, code, globals, budget)?;
    range::fix_groups(kernel, &mut code.main, &mut knowledge, target, budget)?;
    let merged_log2 = match target {
        Target::C => 0,
        _ => merge::merge_groups(kernel, code, &mut knowledge, budget)?,
    };
    let function = &mut code.main;
    range::specialise(kernel, function, &mut knowledge, budget)?;
    improve(function, &kernel.params, budget)?;
    undo_idioms(function, budget)?;
    use_bounds(function, kernel.required_group_size, target, budget)?;
    hide_constants_from_floats(function, budget)?;
    let guard = knowledge.guard;
    Ok(Assumed {
        guard,
        globals,
        merged_log2,
    })
}

/// What nothing writes during a launch may be loaded early, ahead of the kernel's own stores.
fn mark_unchanging_loads(kernel: &Kernel, code: &mut Code, knowledge: &mut Knowledge) {
    let loads = points_to::loads_of_inputs(code, &kernel.params, &kernel.memory);
    if loads.is_empty()
        || code.functions().flat_map(Function::ops).any(listens)
        || !knowledge.is_zero(MAY_ALIAS, 1)
    {
        return;
    }
    for load in loads {
        if let Op::Load(access) = &mut code.main.defs[load.index()].op {
            access.unchanging = true;
        }
    }
}

/// A compiler may work out a function of a constant float to other bits than the device would. So
/// an integer that has become a constant gets a zero added, which no compiler can see to be one.
fn hide_constants_from_floats(function: &mut Function, budget: &Budget) -> Result<()> {
    rewrite(function, budget, |b, _, def| {
        let (Op::Convert { .. }, true, &[integer]) = (def.op, def.ty.is_float(), &def.args[..])
        else {
            return Ok(Rewritten::Kept);
        };
        if !b.ty(integer).is_integer() || b.function.constant(integer).is_none() {
            return Ok(Rewritten::Kept);
        }
        let dimensions = b.builtin(Builtin::Dimensions);
        let zero = b.binary_with(Binary::Shr, dimensions, 2);
        let zero = b.resize(zero, b.ty(integer));
        let hidden = b.binary(Binary::Add, zero, integer);
        Ok(Rewritten::Into(b.copy(def, &[hidden])))
    })
}

/// Whether an operation may learn that the host, or another group or kernel, has written something.
fn listens(op: Op) -> bool {
    match op {
        Op::Fence(scope) => scope != Scope::Group,
        op => op.may_poll(),
    }
}
