//! One loop over a lane group's lanes, while it is being filled.

use rustc_hash::FxHashSet;

use crate::ir::{Op, Value};

/// A loop is closed at this length if it can be, as the C compiler's time grows faster than that.
const FULL: usize = 128;
/// A longer one, which could not be closed sooner, is not vectorised.
const LONGEST_VECTORISED: usize = 3 * FULL;
/// A loop is vectorised only if it has this many operations for each gather or scatter. With fewer,
/// vectorising it only costs compile time.
const OPERATIONS_PER_SCATTER: usize = 40;

#[derive(Default)]
pub struct LaneLoop {
    /// Counts up from 1.
    pub number: usize,
    pub text: String,
    /// The widened indices that it uses, and the code that finds where each one starts and wraps.
    pub indices: FxHashSet<Value>,
    pub setup: String,
    operations: usize,
    scatters: usize,
    reads: bool,
    writes: bool,
}

impl LaneLoop {
    pub fn first() -> Self {
        Self {
            number: 1,
            ..Self::default()
        }
    }

    pub fn count(&mut self, op: Op, scatters: bool) {
        self.operations += 1;
        self.scatters += usize::from(scatters);
        self.reads |= op.reads();
        self.writes |= op.has_effect() && !matches!(op, Op::StoreInterleaved(_));
    }

    /// Counts a trap as a write, so that no later memory access is moved ahead of it.
    pub fn note_trap(&mut self) {
        self.writes = true;
    }

    pub fn is_full(&self) -> bool {
        self.operations >= FULL
    }

    pub fn writes(&self) -> bool {
        self.writes
    }

    /// Whether a uniform operation has to wait for what the loop does to memory.
    pub fn must_precede(&self, op: Op) -> bool {
        op.reads() && self.writes || op.has_effect() && (self.reads || self.writes)
    }

    /// Gives the loop's code, and starts the next loop.
    pub fn close(&mut self) -> String {
        let next = Self {
            number: self.number + 1,
            ..Self::default()
        };
        let Self {
            text,
            setup,
            operations,
            scatters,
            ..
        } = std::mem::replace(self, next);
        let worthwhile =
            (scatters * OPERATIONS_PER_SCATTER..=LONGEST_VECTORISED).contains(&operations);
        let each = if worthwhile {
            "VECTOR_LANES"
        } else {
            "SCALAR_LANES"
        };
        if text.is_empty() {
            text
        } else if setup.is_empty() {
            format!("  {each}(0, lanes) {{\n{text}  }}\n")
        } else {
            let runs =
                "for (int from = 0, to, lane; lane = from, to = lanes, from < lanes; from = to)";
            format!("  {runs} {{\n{setup}  {each}(from, to) {{\n{text}  }} }}\n")
        }
    }
}
