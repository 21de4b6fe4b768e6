//! Clang's offload bundles, which hold a code object for each of several targets.
//!
//! The runtime can pick from one itself, but it is given no length and trusts every offset.

use ur_api::{Result, ensure, error};

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";

/// The bundle's code for the GPU `target`. Anything but a bundle is taken to be the code itself.
pub fn select<'a>(binary: &'a [u8], target: &str) -> Result<&'a [u8]> {
    ensure!(
        !binary.starts_with(COMPRESSED_MAGIC),
        PROGRAM_BUILD_FAILURE,
        "compressed offload bundles are not supported: build without --offload-compress"
    );
    if !binary.starts_with(MAGIC) {
        return Ok(binary);
    }
    let length = binary.len();
    let entries = entries(binary).ok_or_else(|| {
        error!(
            PROGRAM_BUILD_FAILURE,
            "the offload bundle is damaged, or cut short at {length} bytes"
        )
    })?;
    let suitable = entries
        .iter()
        .filter_map(|(built, code)| Some((fit(built, target)?, *code)));
    let best = suitable.max_by_key(|(fit, _)| *fit).map(|(_, code)| code);
    best.ok_or_else(|| {
        let held: Vec<_> = entries.iter().map(|(built, _)| built).collect();
        error!(
            PROGRAM_BUILD_FAILURE,
            "the offload bundle has code for {held:?}, and the GPU is {target}"
        )
    })
}

/// The target id and the code of each entry that is for an AMD GPU.
fn entries(bundle: &[u8]) -> Option<Vec<(&str, &[u8])>> {
    let number = |rest: &mut &[u8]| {
        let bytes = rest.split_off(..8)?.try_into().ok()?;
        usize::try_from(u64::from_le_bytes(bytes)).ok()
    };
    let (mut rest, mut entries) = (&bundle[MAGIC.len()..], Vec::new());
    for _ in 0..number(&mut rest)? {
        let (offset, size, id_size) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        let id = str::from_utf8(rest.split_off(..id_size)?).ok()?;
        let code = bundle.get(offset..)?.get(..size)?;
        // The kind and the triple before it have had several spellings.
        entries.extend(id.find("-gfx").map(|at| (&id[at + 1..], code)));
    }
    Some(entries)
}

/// How closely code that was `built` for one target id suits a GPU's, if it does at all.
fn fit(built: &str, target: &str) -> Option<(usize, usize)> {
    let (mut wanted, mut offered) = (built.split(':'), target.split(':'));
    let (processor, gpu) = (wanted.next()?, offered.next()?);
    let closeness = match processor.strip_suffix("-generic") {
        // `gfx10-3-generic` is for `gfx103*`. The runtime knows the exceptions.
        Some(family) => gpu
            .starts_with(&family.replace('-', ""))
            .then_some(family.len())?,
        None => (processor == gpu).then_some(usize::MAX)?,
    };
    // Code that does not name a feature runs with it on or off.
    let is_offered = |feature| offered.clone().any(|offer| offer == feature);
    wanted
        .clone()
        .all(is_offered)
        .then(|| (closeness, wanted.count()))
}

#[cfg(test)]
mod tests {
    use super::select;

    fn bundle_for(targets: &[&str]) -> Vec<u8> {
        let entries: Vec<_> = targets
            .iter()
            .map(|target| (*target, target.as_bytes()))
            .collect();
        hip_stand_in::bundle(&entries)
    }

    #[test]
    fn the_closest_code_that_runs_is_chosen() {
        let bundle = bundle_for(&[
            "gfx90a:xnack+",
            "gfx90a",
            "gfx1030",
            "gfx10-3-generic",
            "gfx908:xnack-",
        ]);
        for (target, expected) in [
            ("gfx90a:sramecc+:xnack+", Some("gfx90a:xnack+")),
            ("gfx90a:sramecc+:xnack-", Some("gfx90a")),
            ("gfx1030", Some("gfx1030")),
            ("gfx1031", Some("gfx10-3-generic")),
            ("gfx908:xnack+", None),
            ("gfx90", None),
        ] {
            assert_eq!(
                select(&bundle, target).ok(),
                expected.map(str::as_bytes),
                "{target}"
            );
        }
    }

    #[test]
    fn a_damaged_bundle_is_refused_or_read_within_bounds() {
        let bundle = bundle_for(&["gfx90a", "gfx1100"]);
        for at in super::MAGIC.len()..bundle.len() {
            assert!(select(&bundle[..at], "gfx90a").is_err(), "cut at {at}");
            let mut damaged = bundle.clone();
            damaged[at..]
                .iter_mut()
                .take(8)
                .for_each(|byte| *byte = 0xFF);
            let _ = select(&damaged, "gfx90a");
        }
    }

    #[test]
    fn what_is_chosen_from_a_fuzzed_bundle_lies_within_it() {
        let samples = [&["gfx90a:xnack+", "gfx1100"][..], &["gfx9-generic"]].map(bundle_for);
        ferrule_fuzz::fuzz(&samples, |bundle| {
            select(bundle, "gfx90a:xnack+").is_ok_and(|code| {
                let (code, whole) = (code.as_ptr_range(), bundle.as_ptr_range());
                assert!(whole.start <= code.start && code.end <= whole.end);
                true
            })
        });
    }
}
