//! Bounds on the input, far above real modules. Past one, the answer is
//! [`TooLarge`](crate::ErrorKind::TooLarge).

/// The size of one module.
pub const MODULE_BYTES: usize = 256 << 20;
/// How deep types, constants and calls may nest.
pub const NESTING: usize = 64;
/// The scalars in one value, such as an array that is loaded whole.
pub const VALUE_SCALARS: usize = 1 << 20;
/// The scalar operations in one kernel, with all its calls inlined.
pub const KERNEL_OPERATIONS: usize = 1 << 21;
/// The size of one type, and of all the private or local variables of one kernel.
pub const OBJECT_BYTES: u64 = 1 << 30;
/// The alignment of a variable.
pub const ALIGNMENT: u64 = 256;
/// The steps that one translation may take. A step is about one operation visited or one byte written.
pub const STEPS: usize = 1 << 27;
