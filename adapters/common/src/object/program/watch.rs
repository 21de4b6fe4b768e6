//! Decides when a kernel is hot, and what a variant of it may assume.

use ferrule_jit::{Facts, LaunchWords};

use crate::driver::settings::{self, Specialising};

/// How many variants of a kernel a process compiles.
pub const COMPILED_VARIANTS: usize = 4;
/// A launch adds its work-items to the heat, within these bounds. So four large launches make a
/// kernel hot, or a thousand tiny ones.
const LEAST_HEAT: usize = 16;
const MOST_HEAT: usize = 4096;
const HOT: usize = 4 * MOST_HEAT;
const MOST_SERIES: usize = 8;

/// What has been seen of the launches that no variant could take.
#[derive(Default)]
pub struct Watch {
    series: Vec<Series>,
    is_compiling: bool,
    compiled: usize,
}

/// The launches with one group size, which is the most useful thing for a variant to know, and
/// with either few groups or many.
/// What they have in common only shrinks, so each of their variants assumes less than the last.
struct Series {
    outline: Outline,
    common: Facts,
    heat: usize,
}

#[derive(Clone, Copy)]
pub struct Outline {
    pub items: usize,
    pub group_size: [usize; 3],
    pub has_many_groups: bool,
    pub local_memory: usize,
}

impl Outline {
    fn is_like(self, other: Self) -> bool {
        (self.group_size, self.has_many_groups) == (other.group_size, other.has_many_groups)
    }
}

impl Watch {
    /// Says whether the caller is to have a variant compiled.
    pub fn note(&mut self, launch: &LaunchWords, outline: Outline) -> bool {
        let at = self.position(outline).unwrap_or_else(|| {
            if self.series.len() == MOST_SERIES {
                self.series
                    .sort_by_key(|series| std::cmp::Reverse(series.heat));
                self.series.pop();
            }
            self.series.push(Series {
                outline,
                common: Facts::of(launch),
                heat: 0,
            });
            self.series.len() - 1
        });
        let series = &mut self.series[at];
        series.common.weaken(launch);
        series.heat += outline.items.clamp(LEAST_HEAT, MOST_HEAT);
        let is_hot = series.heat >= HOT || settings::specialising() == Specialising::AtOnce;
        is_hot
            && self.compiled < COMPILED_VARIANTS
            && !std::mem::replace(&mut self.is_compiling, true)
    }

    /// What the launches like this one have had in common so far.
    pub fn common(&self, outline: Outline) -> Facts {
        (self.position(outline)).map_or_else(Facts::default, |at| self.series[at].common.clone())
    }

    /// Says whether more variants may follow.
    pub fn note_compiled(&mut self, outline: Outline) -> bool {
        if let Some(at) = self.position(outline) {
            self.series[at].heat = 0;
        }
        self.is_compiling = false;
        self.compiled += 1;
        self.compiled < COMPILED_VARIANTS
    }

    fn position(&self, outline: Outline) -> Option<usize> {
        (self.series.iter()).position(|series| series.outline.is_like(outline))
    }
}
