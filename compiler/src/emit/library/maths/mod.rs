//! Ferrule's own maths library: the snippets of the dialect `own`.

pub const FILES: &[&str] = &[];
