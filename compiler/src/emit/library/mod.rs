//! The functions that generated code calls. A module gets only those that it uses.
//!
//! The `.h` files beside this one hold snippets, each under a line `//@ DIALECTS: NAMES`. A name
//! may end in `_$T` for any type, in `_$I` for any integer, or in `_$O_$T` for any operation and
//! type; the most specific wins. In a snippet:
//!
//! | | |
//! |---|---|
//! | `$0` | the function's whole name, as in `fr_reduce_add_f32` |
//! | `$B` | that without its prefix and type: `reduce_add` |
//! | `$O` | the operation: `add` |
//! | `$T`, `$U`, `$S`, `$N` | the type, the unsigned and the signed integer of its size, and its bits |
//! | `$V` | the operation's vector form: `fr_vector_add_f32` |
//! | `$M`, `$F` | what goes before and after the name of one of C's maths functions |
//!
//! A function's vector form is our own, since the C compiler can vectorise that and not libm's. All
//! that it calls are vector forms too.

mod front_end;
mod maths;

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::error;
use crate::ir::{Collective, Ty};
use crate::vulkan::Features;
use crate::{Result, Target};
pub use front_end::Library;

const FILES: &[&str] = &[
    include_str!("base.h"),
    include_str!("integer.h"),
    include_str!("float.h"),
    include_str!("fast_maths.h"),
    include_str!("convert.h"),
    include_str!("atomic.h"),
    include_str!("cpu_lanes.h"),
    include_str!("cpu_masks.h"),
    include_str!("cpu_wide.h"),
    include_str!("gpu_lanes.h"),
    include_str!("vulkan.h"),
];
const PREFIX: &str = "fr_";
const VECTOR: &str = "vector_";
const TYPES: [Ty; 7] = [Ty::U8, Ty::U16, Ty::U32, Ty::U64, Ty::F32, Ty::F64, Ty::Ptr];

/// By name, then by dialect.
static SNIPPETS: LazyLock<FxHashMap<&str, Vec<(&str, &str)>>> = LazyLock::new(|| {
    let mut snippets = FxHashMap::<_, Vec<_>>::default();
    let files = FILES.iter().chain(maths::FILES);
    for snippet in files.flat_map(|file| file.split("//@ ").skip(1)) {
        let (heading, text) = snippet.split_once('\n').expect("a snippet has a body");
        let (dialects, names) = heading.split_once(": ").expect("a heading has two parts");
        for name in names.split(' ') {
            snippets
                .entry(name)
                .or_default()
                .extend(dialects.split(' ').map(|dialect| (dialect, text)));
        }
    }
    snippets
});

/// Where to look for a snippet, in order.
pub type Dialects = &'static [&'static str];

pub fn dialects(target: Target, own_maths: bool) -> Dialects {
    match target {
        Target::C if own_maths => &["own", "c", "all"],
        Target::C => &["c", "all"],
        Target::Cuda => &["cuda", "gpu", "all"],
        Target::Hip { .. } => &["hip", "gpu", "all"],
        Target::Vulkan(profile) if profile.has(Features::MISROUNDS_DOUBLES) => {
            &["misrounding", "vulkan", "own", "all"]
        }
        Target::Vulkan(profile) if profile.has(Features::FUSED_FMA) => {
            &["fused", "vulkan", "own", "all"]
        }
        Target::Vulkan(_) => &["vulkan", "own", "all"],
    }
}

pub fn collective(kind: Collective, ty: Ty) -> String {
    match kind {
        Collective::Barrier => "fr_lane_barrier".into(),
        Collective::Ballot => "fr_ballot".into(),
        Collective::Shuffle => format!("fr_shuffle_{ty}"),
        Collective::Reduce(op) => format!("fr_reduce_{op}_{ty}"),
        Collective::InclusiveScan(op) => format!("fr_inclusive_{op}_{ty}"),
        Collective::ExclusiveScan(op) => format!("fr_exclusive_{op}_{ty}"),
        Collective::ReduceClusters(op) => format!("fr_clusters_{op}_{ty}"),
    }
}

/// All that must come before the kernels.
pub struct Prelude {
    dialects: Dialects,
    pub text: String,
    defined: FxHashSet<String>,
}

impl Prelude {
    pub fn new(target: Target, own_maths: bool) -> Result<Self> {
        let mut prelude = Self {
            dialects: dialects(target, own_maths),
            text: String::new(),
            defined: FxHashSet::default(),
        };
        if target != Target::C {
            prelude.text = format!("#define WARP {}\n", target.sub_group_size());
        }
        prelude.define_all("fr_types fr_dialect")?;
        Ok(prelude)
    }

    /// Defines each library function that `code` names, after those that it names in turn.
    pub fn define_all(&mut self, code: &str) -> Result<()> {
        let words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in words.filter_map(|word| word.strip_prefix(PREFIX)) {
            if !self.defined.contains(name) {
                // What no other dialect has is a part of our own maths library.
                let text = match name.strip_prefix(VECTOR) {
                    Some(name) => instantiate(name, &["vector", "own", "c", "all"])
                        .map(|text| text.replace(PREFIX, &[PREFIX, VECTOR].concat())),
                    None => {
                        instantiate(name, self.dialects).or_else(|| instantiate(name, &["own"]))
                    }
                };
                let text = text.ok_or_else(|| error!(Unsupported, "the library lacks {name}"))?;
                self.defined.insert(name.into());
                // Another kernel that names it must fail too.
                (self.define_all(&text)).inspect_err(|_| _ = self.defined.remove(name))?;
                self.text += &text;
            }
        }
        Ok(())
    }
}

fn snippet(name: &str, dialects: Dialects) -> Option<&'static str> {
    let versions = SNIPPETS.get(name)?;
    dialects
        .iter()
        .find_map(|wanted| versions.iter().find(|(dialect, _)| dialect == wanted))
        .map(|&(_, text)| text)
}

/// The definition of a function, whose `name` is without the prefix.
pub fn instantiate(name: &str, dialects: Dialects) -> Option<String> {
    let typed = TYPES
        .iter()
        .find_map(|&ty| Some((name.strip_suffix(&format!("_{ty}"))?, ty)));
    let (base, ty) = typed.unwrap_or((name, Ty::Void));
    let (family, operation) = base.split_once('_').unwrap_or((base, ""));
    let patterns = [
        Some(name.to_owned()),
        ty.is_integer().then(|| format!("{base}_$I")),
        typed.map(|_| format!("{base}_$T")),
        typed.map(|_| format!("{family}_$O_$T")),
    ];
    let text = patterns
        .iter()
        .flatten()
        .find_map(|pattern| snippet(pattern, dialects))?;

    let mut pieces = text.trim_end().split('$');
    let mut result = pieces.next()?.to_owned();
    for piece in pieces {
        let (letter, rest) = piece.split_at_checked(1)?;
        result += &match letter {
            "0" => format!("{PREFIX}{name}"),
            "B" => base.into(),
            "O" => operation.into(),
            "T" => ty.to_string(),
            "U" => ty.as_integer().to_string(),
            "S" => format!("s{}", ty.bits()),
            "N" => ty.bits().to_string(),
            "V" if dialects[0] == "own" => format!("{PREFIX}{operation}_{ty}"),
            "V" => format!("{PREFIX}{VECTOR}{operation}_{ty}"),
            "M" if dialects.contains(&"c") => "__builtin_".into(),
            "F" if ty == Ty::F32 => "f".into(),
            _ => String::new(),
        };
        result += rest;
    }
    Some(result + "\n")
}
