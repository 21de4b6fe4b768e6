//! How much accuracy a translation may trade for speed.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Maths {
    /// None, whatever the module asks for.
    Precise,
    /// In the `native_` and `half_` functions, and in instructions whose fast-math mode allows it.
    AsMarked,
    /// In every instruction, as `-cl-fast-relaxed-math` allows.
    Relaxed,
}
