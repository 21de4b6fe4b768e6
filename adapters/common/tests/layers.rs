//! Each layer imports only from those beneath it.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down.
const LAYERS: [&str; 8] = [
    "face", "api", "work", "object", "memory", "schedule", "driver", "handle",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The layers that code names, or "?" for a path that could hide one.
fn layers_named(code: &str, depth: usize) -> Vec<String> {
    let is_code = |line: &&str| !line.trim_start().starts_with("//");
    let code = code.lines().filter(is_code).collect::<String>();
    let first_word = |rest: &str| {
        let word = rest
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        word.filter(|word| !word.is_empty())
            .unwrap_or("?")
            .to_owned()
    };
    let mut named: Vec<_> = code.split("crate::").skip(1).map(first_word).collect();
    if code.contains(&"super::".repeat(depth)) {
        named.push("?".into());
    }
    named
}

#[test]
fn no_import_runs_upward() {
    for (level, layer) in LAYERS.iter().enumerate() {
        let pattern = format!(
            "{}/**/*.rs",
            glob::Pattern::escape(&source().join(layer).to_string_lossy())
        );
        let files: Vec<_> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
        assert!(!files.is_empty(), "{layer} has no files");
        for file in files {
            let module = file.strip_prefix(source()).unwrap();
            let depth = module.components().count() - usize::from(module.ends_with("mod.rs"));
            for named in layers_named(&fs::read_to_string(&file).unwrap(), depth) {
                assert!(
                    LAYERS[level..].contains(&named.as_str()),
                    "{module:?} imports from {named}"
                );
            }
        }
    }
}

#[test]
fn every_module_is_a_layer() {
    for entry in fs::read_dir(source()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_outside = ["lib.rs", "interleavings"].contains(&name.as_str());
        assert!(
            is_outside || LAYERS.contains(&name.as_str()),
            "{name} is in no layer"
        );
    }
}

#[test]
fn paths_that_could_hide_an_import_are_seen() {
    assert_eq!(
        layers_named("use crate::api::args;\n// crate::face", 2),
        ["api"]
    );
    assert_eq!(layers_named("use crate::{api, face};", 2), ["?"]);
    assert_eq!(layers_named("use super::super::api;", 2), ["?"]);
}
