//! Hashes the crate's sources into `OUTPUT_VERSION`, so that nobody has to remember to raise it.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> Result<(), Box<dyn Error>> {
    let mut hasher = DefaultHasher::new();
    for path in glob::glob("src/**/*.*")? {
        std::fs::read(path?)?.hash(&mut hasher);
    }
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}
