//! `FERRULE_TRACE`, under Intel's loader.

use std::collections::BTreeMap;
use std::fs;

use ferrule_system_tests::{Scratch, run, venv};
use serde_json::Value;

use crate::{client, library, round_trip_program};

/// `round_trip.c` has three sizes, each at three offsets.
const SIZES: [u64; 3] = [1, 4099, (20 << 20) + 3];

/// The bytes under each name in the round trip's trace, whose slices must nest.
fn bytes_by_name(adapter: &str) -> BTreeMap<String, u64> {
    let scratch = Scratch::default();
    let output = run(client(adapter, round_trip_program(&scratch))
        .env("LD_LIBRARY_PATH", venv("lib"))
        .env("UR_ADAPTERS_FORCE_LOAD", library(adapter))
        .env("FERRULE_TRACE", scratch.path("trace.json")));
    let devices = output.stdout.matches("ok: ").count() as u64;
    let text = fs::read_to_string(scratch.path("trace.json")).unwrap();
    let closed = text.trim_end().trim_end_matches(',').to_owned() + "]";
    let events: Vec<Value> = serde_json::from_str(&closed).unwrap();

    let (mut bytes, mut spans) = (BTreeMap::<_, u64>::new(), Vec::new());
    for event in events.iter().filter(|event| event["ph"] == "X") {
        let name = event["name"].as_str().unwrap().to_owned();
        *bytes.entry(name).or_default() += event["args"]["bytes"].as_u64().unwrap_or(0);
        let [start, length] = ["ts", "dur"].map(|key| (event[key].as_f64().unwrap() * 1e3).round());
        spans.push((event["tid"].as_i64(), start, start + length));
    }
    for (a, b) in spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b))) {
        let straddles = a.0 == b.0 && a.1 < b.1 && b.1 < a.2 && a.2 < b.2;
        assert!(!straddles, "{a:?} and {b:?}");
    }
    assert!(bytes.contains_key("urEnqueueUSMMemcpy"), "{bytes:?}");
    bytes
        .into_iter()
        .map(|(name, sum)| (name, sum / devices))
        .collect()
}

fn at_one_offset(part: fn(u64) -> u64) -> u64 {
    SIZES.into_iter().map(part).sum()
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn a_gpu_accounts_for_every_byte_on_the_bus() {
    let bytes = bytes_by_name("hip");
    let (whole, changed) = (
        at_one_offset(|size| size),
        at_one_offset(|size| size - size / 2),
    );
    assert_eq!(
        (bytes["fill"], bytes["written back"]),
        (3 * changed, 3 * changed)
    );
    assert_eq!(bytes["chunk"], bytes["staged"]);
    let on_the_bus = bytes["staged"] + bytes.get("left to the driver").unwrap_or(&0);
    assert_eq!(on_the_bus, 3 * (4 * whole + changed));
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn the_cpu_tells_what_it_used_in_place() {
    let bytes = bytes_by_name("cpu");
    let buffers = bytes["in place"] + bytes.get("shadowed").unwrap_or(&0);
    assert_eq!(buffers, 3 * at_one_offset(|size| size));
    assert!(!bytes.contains_key("staged"));
}
