//! One loop over a lane group's lanes, while it is being filled.

use rustc_hash::FxHashSet;

use super::cost::Cost;
use crate::ir::{Op, Ty, Value};

/// A loop is closed at this length if it can be, as the C compiler's time grows faster than that.
const FULL: usize = 128;
/// A longer one, which could not be closed sooner, is not vectorised.
const LONGEST_VECTORISED: usize = 3 * FULL;
/// A loop is vectorised only if it has this many operations for each gather or scatter. With fewer,
/// vectorising it only costs compile time.
const OPERATIONS_PER_SCATTER: usize = 40;

/// What code that has been put off does to memory.
#[derive(Default)]
pub struct Accesses {
    pub reads: bool,
    pub writes: bool,
}

impl Accesses {
    pub fn must_precede(&self, op: Op) -> bool {
        op.reads() && self.writes || op.has_effect() && (self.reads || self.writes)
    }
}

#[derive(Default)]
pub struct LaneLoop {
    /// Counts up from 1.
    pub number: usize,
    /// How many times the usual length it may have, and still be vectorised.
    patience: usize,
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
    /// Whether only the active lanes may run it, or gain from it.
    needs_runs: bool,
    /// Whether it holds a divergent region.
    pub branches: bool,
    /// Whether it keeps an inactive lane's old value, and so reads the mask.
    pub blends: bool,
    accesses: Accesses,
}

impl LaneLoop {
    pub fn first(patience: usize) -> Self {
        Self {
            number: 1,
            patience,
            ..Self::default()
        }
    }

    /// `ty` is what the operation gives, or stores.
    pub fn count(&mut self, op: Op, ty: Ty, cost: Cost) {
        self.operations += 1;
        self.note_size(ty);
        self.scatters += usize::from(matches!(cost, Cost::Scatter | Cost::Scalar));
        self.needs_runs |= cost != Cost::Arithmetic;
        self.accesses.reads |= op.reads();
        self.accesses.writes |= op.has_effect() && !matches!(op, Op::StoreInterleaved(_));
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
        self.operations >= self.scatters * OPERATIONS_PER_SCATTER
            && length <= self.patience * LONGEST_VECTORISED
    }

    /// Counts a trap as a write, so that no later memory access is moved ahead of it.
    pub fn note_trap(&mut self) {
        self.accesses.writes = true;
        self.needs_runs = true;
    }

    /// With an inactive lane's values, a loop might never end.
    pub fn note_loop(&mut self) {
        self.needs_runs = true;
    }

    pub fn is_full(&self) -> bool {
        self.operations >= FULL
    }

    pub fn writes(&self) -> bool {
        self.accesses.writes
    }

    /// Whether a uniform operation has to wait for what the loop does to memory.
    pub fn must_precede(&self, op: Op) -> bool {
        self.accesses.must_precede(op)
    }

    /// Gives the loop's code, and starts the next loop. If it is masked, it is for the lanes in `active`.
    pub fn close(&mut self, is_masked: bool) -> String {
        let is_vectorised = self.is_worth_vectorising();
        let each = match is_vectorised {
            true => "VECTOR_LANES",
            false => "SCALAR_LANES",
        };
        let Self {
            text,
            setup,
            needs_runs,
            blends,
            ..
        } = self.advance();
        match (is_masked, setup.is_empty()) {
            _ if text.is_empty() => text,
            (false, true) => format!("  {each}(0, lanes) {{\n{text}  }}\n"),
            // Mere arithmetic is done for whole vectors, however few of their lanes are active.
            (true, true) if is_vectorised && !needs_runs => {
                let each = if blends {
                    "BLENDED_LANES"
                } else {
                    "WHOLE_VECTORS"
                };
                format!("  {each}({{\n{text}  }})\n")
            }
            _ => in_runs(
                is_masked,
                &setup,
                &format!("{each}(from, to) {{\n{text}  }}"),
            ),
        }
    }

    /// Closes an empty loop by adding the lanes of each run that `mask` has to `taken`.
    pub fn close_with_mask(&mut self, is_masked: bool, mask: &str) -> String {
        let Self { setup, .. } = self.advance();
        let lanes = match (setup.is_empty(), is_masked) {
            (true, true) => "active",
            (true, false) => "all_lanes",
            (false, _) => "fr_low_bits(to) & -1ull << from",
        };
        let text = format!("{{ const int lane = 0; taken |= {mask} & {lanes}; }}");
        match setup.is_empty() {
            true => format!("  {text}\n"),
            false => in_runs(is_masked, &setup, &text),
        }
    }

    fn advance(&mut self) -> Self {
        let next = Self {
            number: self.number + 1,
            patience: self.patience,
            ..Self::default()
        };
        std::mem::replace(self, next)
    }
}

/// Repeats `text` for each run of adjacent lanes, `from..to`. `setup` may end a run early.
fn in_runs(is_masked: bool, setup: &str, text: &str) -> String {
    let runs = if is_masked { "ACTIVE_RUNS" } else { "RUNS" };
    format!("  {runs} {{\n{setup}  {text} }}\n")
}
