//! Which shared libraries the chosen adapters are. None of them is loaded.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ferrule_config::Config;

use super::source;

const OUR_OWN: [&str; 4] = ["cpu", "cuda", "hip", "vulkan"];

/// The libraries of `named`, or else of the adapters that the configuration chooses, in order.
pub fn of(named: &[String]) -> Result<Vec<PathBuf>> {
    let config = Config::load()?;
    let mut names = match named {
        [] => config.selection().to_vec(),
        named => named.to_vec(),
    };
    if names.is_empty() {
        let is_unasked = |name: &&str| match *name {
            _ if config.has_other_library(name) => true,
            // It would often become the program's default device.
            "vulkan" => config.shows_vulkan_to_sycl(),
            _ => OUR_OWN.contains(name),
        };
        let unasked = config.by_priority().into_iter().filter(is_unasked);
        let enabled = unasked.filter(|name| config.adapter(name).enabled);
        names = enabled.map(str::to_owned).collect();
    }
    ensure!(!names.is_empty(), "adapters.toml disables every adapter");

    // Every name is checked before anything is built.
    let known: Vec<_> = config.adapters().map(|(name, _)| name).collect();
    for name in &names {
        crate::ensure_known(name, &known)?;
        ensure!(
            config.adapter(name).enabled,
            "{name} is disabled in adapters.toml"
        );
    }

    let mut paths = Vec::new();
    for name in &names {
        let library = config.adapter(name).library;
        let library = library.with_context(|| format!("{name} has no library"))?;
        let mut path = ferrule_loader::locate(&library);
        // A bare name would be looked for in the working directory.
        if !(path.is_absolute() && path.exists()) {
            ensure!(
                OUR_OWN.contains(&name.as_str()) && !config.has_other_library(name),
                "the library of {name}, {library:?}, was not found{}; give its path in adapters.toml",
                match library.is_relative() {
                    true => format!(" in {}", ferrule_loader::searched_folders()),
                    false => String::new(),
                }
            );
            path = source::build(name)?;
        }
        // Intel's loader would list the devices twice.
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    Ok(paths)
}
