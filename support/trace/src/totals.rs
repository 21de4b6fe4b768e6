//! Sums of what was traced. Each writer appends its share, as a line of JSON, now and then.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use crate::activity::Heading;
use crate::{Route, Slice};

/// Names the file. It is private to Ferrule's own programs.
pub const TOTALS_VARIABLE: &str = "_FERRULE_TOTALS";

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub routes: BTreeMap<Route, Total>,
    /// The launches of each kernel.
    pub kernels: BTreeMap<String, Total>,
    /// The compilations of each program, which goes by one of its kernels.
    pub programs: BTreeMap<String, Total>,
    /// How many products, transforms and factorisations took each route. The Python package adds
    /// those of its own.
    pub routines: BTreeMap<String, u64>,
    pub advice: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub count: u64,
    pub bytes: u64,
    pub nanoseconds: u64,
}

impl Totals {
    /// The sum of every share in a file.
    pub fn read(file: impl Read) -> serde_json::Result<Self> {
        let mut sum = Self::default();
        for share in serde_json::Deserializer::from_reader(file).into_iter::<Self>() {
            let share = share?;
            add(&mut sum.routes, share.routes);
            add(&mut sum.kernels, share.kernels);
            add(&mut sum.programs, share.programs);
            add(&mut sum.routines, share.routines);
            sum.advice.extend(share.advice);
        }
        Ok(sum)
    }

    pub(crate) fn count(&mut self, slice: &Slice, during: &Range<u64>) {
        let total = match slice.heading {
            Some(Heading::Route(route)) => self.routes.entry(route).or_default(),
            Some(Heading::Kernels) => self.kernels.entry(slice.name.to_string()).or_default(),
            Some(Heading::Compilations) => self.programs.entry(slice.name.to_string()).or_default(),
            Some(Heading::Routines) => {
                return *self.routines.entry(slice.name.to_string()).or_default() += 1;
            }
            Some(Heading::Advice) => return self.advice.extend([slice.name.to_string()]),
            None => return,
        };
        *total += Total {
            count: 1,
            bytes: slice.bytes.unwrap_or(0) as u64,
            nanoseconds: during.end.saturating_sub(during.start),
        };
    }

    /// Hands over the share so far as a line, which is empty if there is none.
    pub(crate) fn take_line(&mut self) -> Vec<u8> {
        let share = Some(std::mem::take(self)).filter(|share| *share != Self::default());
        let json = share.and_then(|share| serde_json::to_string(&share).ok());
        json.map_or_else(Vec::new, |json| (json + "\n").into_bytes())
    }
}

fn add<K: Ord, V: AddAssign + Default>(sum: &mut BTreeMap<K, V>, share: BTreeMap<K, V>) {
    (share.into_iter()).for_each(|(key, value)| *sum.entry(key).or_default() += value);
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
        self.nanoseconds += other.nanoseconds;
    }
}
