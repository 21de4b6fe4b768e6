//! Bounds on the input, far above real modules. Past one, the answer is
//! [`TooLarge`](crate::ErrorKind::TooLarge).

/// The largest module that is accepted.
pub const MODULE_BYTES: usize = 256 << 20;
/// How deep types, constants and calls may nest.
pub const NESTING: usize = 64;
/// The scalars in one value, such as an array that is loaded whole.
pub const VALUE_SCALARS: usize = 1 << 20;
/// The scalar operations in one kernel, with all its calls inlined.
pub const KERNEL_OPERATIONS: usize = 1 << 21;
/// The size of one type, and of all the private or local variables of one kernel.
pub const OBJECT_BYTES: u64 = 1 << 30;
/// All the arguments of one kernel.
pub const ARGUMENT_BYTES: u64 = 64 << 10;
/// The alignment of a variable.
pub const ALIGNMENT: u64 = 256;
/// The steps that one translation may take. A step is about one operation visited or one byte written.
pub const STEPS: usize = 1 << 27;

/// What is left of [`STEPS`]. All work that the size of the input does not bound is paid from it.
pub struct Budget(std::cell::Cell<usize>);

impl Budget {
    pub fn new() -> Self {
        Self(STEPS.into())
    }

    pub fn spend(&self, steps: usize) -> crate::Result<()> {
        let Some(left) = self.0.get().checked_sub(steps) else {
            crate::error::bail!(TooLarge, "translating it would take over {STEPS} steps");
        };
        self.0.set(left);
        Ok(())
    }
}
