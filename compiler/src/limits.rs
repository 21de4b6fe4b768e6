//! Bounds on the input, far above real modules. Past one, the answer is
//! [`TooLarge`](crate::ErrorKind::TooLarge).

use std::cell::Cell;

/// The largest module that is accepted.
pub const MODULE_BYTES: usize = 256 << 20;
/// How deep types, constants and inlined calls may nest.
pub const NESTING: usize = 64;
/// How deep loops may nest, for a target that needs structured control flow.
pub const LOOP_NESTING: usize = 200;
/// The scalars in one value, such as an array that is loaded whole.
pub const VALUE_SCALARS: usize = 1 << 20;
/// The scalar operations in one function, with what is inlined into it.
pub const FUNCTION_OPERATIONS: usize = 1 << 21;
/// The size of one type, and of all the private or local variables of one kernel.
pub const OBJECT_BYTES: u64 = 1 << 30;
/// All the arguments of one kernel.
pub const ARGUMENT_BYTES: u64 = 64 << 10;
/// The widest integer, in bits.
pub const INTEGER_BITS: u32 = 128;
/// The alignment of a variable.
pub const ALIGNMENT: u64 = 256;
/// The steps that one kernel may take. A step is about one operation visited or one byte written.
pub const STEPS: usize = 1 << 27;

/// The steps that are left. All work that the size of the input does not bound is paid from it.
pub struct Budget(Cell<usize>);

impl Budget {
    /// For a whole translation, in which a kernel that runs out must leave something for the rest.
    pub fn new() -> Self {
        Self(Cell::new(2 * STEPS))
    }

    /// Gives `work` at most [`STEPS`] of what is left.
    pub fn share<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        self.share_up_to(STEPS, work)
    }

    pub fn share_up_to<T>(&self, steps: usize, work: impl FnOnce(&Self) -> T) -> T {
        let kept = self.0.get().saturating_sub(steps);
        let share = Self(Cell::new(self.0.get() - kept));
        let result = work(&share);
        self.0.set(kept + share.0.get());
        result
    }

    pub fn spend(&self, steps: usize) -> crate::Result<()> {
        let Some(left) = self.0.get().checked_sub(steps) else {
            crate::error::bail!(TooLarge, "translating it would take too many steps");
        };
        self.0.set(left);
        Ok(())
    }
}
