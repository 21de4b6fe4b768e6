//! The loader, against mock adapters and Intel's own.

mod broken;
mod calls;
mod discovery;
mod machine;
mod selector;
