//! One loop over a lane group's lanes, while it is being filled.

use rustc_hash::FxHashSet;

use crate::ir::{Op, Ty, Value};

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
    /// Assignments to the parameters of blocks, which a vectorised loop makes with blends.
    moves: usize,
    /// A bit for each size of value, in bytes.
    sizes: u64,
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

    /// `ty` is what the operation gives, or stores.
    pub fn count(&mut self, op: Op, ty: Ty, scatters: bool) {
        self.operations += 1;
        self.note_size(ty);
        self.scatters += usize::from(scatters);
        self.reads |= op.reads();
        self.writes |= op.has_effect() && !matches!(op, Op::StoreInterleaved(_));
    }

    pub fn count_move(&mut self, ty: Ty) {
        self.moves += 1;
        self.note_size(ty);
    }

    fn note_size(&mut self, ty: Ty) {
        if !matches!(ty, Ty::Void | Ty::Bool) {
            self.sizes |= ty.size();
        }
    }

    /// The narrowest value decides how many lanes a vector has, so a wide one may take several.
    fn is_worth_vectorising(&self) -> bool {
        let spread =
            (self.sizes.checked_ilog2()).map_or(0, |top| top - self.sizes.trailing_zeros());
        let length = (self.operations + self.moves / 2) << spread.saturating_sub(1);
        self.operations >= self.scatters * OPERATIONS_PER_SCATTER && length <= LONGEST_VECTORISED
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
        let each = match self.is_worth_vectorising() {
            true => "VECTOR_LANES",
            false => "SCALAR_LANES",
        };
        let Self { text, setup, .. } = std::mem::replace(self, next);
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
