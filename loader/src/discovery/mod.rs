//! Decides which adapters to try, starts them, and records what became of each.

mod built_in;
mod library;

use std::path::{Path, PathBuf};

use ferrule_config::Config;
use ferrule_trace::log;

pub use library::{locate, searched_folders};

use self::library::Refusal;
use crate::adapter::Adapter;
use crate::{Candidate, Origin, Outcome, variable};

/// What `urLoaderConfigSetMockingEnabled` asks for. Upstream builds it; we do not.
const MOCK_LIBRARY: &str = "libur_adapter_mock.so.0";

struct Plan {
    name: String,
    origin: Origin,
    /// Whether the user asked for this one, which makes its absence an error.
    required: bool,
}

pub fn discover(config: &Config, mocking: bool) -> (Vec<Adapter>, Vec<Candidate>) {
    let forced = if mocking {
        vec![locate(MOCK_LIBRARY.as_ref())]
    } else {
        variable::paths("UR_ADAPTERS_FORCE_LOAD")
    };
    let mut tried: Vec<(Candidate, Option<Adapter>)> = Vec::new();
    if forced.is_empty() {
        for plan in configured(config) {
            let started = admit(config, &plan.name).and_then(|()| plan.start());
            record(config, &mut tried, plan, started);
        }
    }
    for library in forced {
        // A forced adapter's name is known only after it has started.
        let plan = Plan::forced(config, library);
        let started = plan
            .start()
            .and_then(|adapter| admit(config, &adapter.name).map(|()| adapter));
        record(config, &mut tried, plan, started);
    }
    for name in config.selection() {
        let answers = |it: &Candidate| it.name == *name || it.section.as_ref() == Some(name);
        if !tried.iter().any(|(candidate, _)| answers(candidate)) {
            tried.push((unmatched(config, name), None));
        }
    }

    let place = |name| {
        config
            .selection()
            .iter()
            .position(|selected| *selected == name)
    };
    tried.sort_by_key(|(candidate, adapter)| (adapter.is_none(), place(candidate.name.clone())));
    let (candidates, adapters): (Vec<_>, Vec<_>) = tried.into_iter().unzip();
    for candidate in &candidates {
        match candidate.outcome {
            Outcome::Failed(_) => log::error!("{candidate}"),
            _ => log::info!("{candidate}"),
        }
        match candidate.misnaming() {
            Some(why) if loses_settings(config, candidate) => log::error!("{why}"),
            Some(why) => log::warn!("{why}"),
            None => {}
        }
    }
    (adapters.into_iter().flatten().collect(), candidates)
}

/// Whether the section that loaded an adapter has settings that only the adapter itself could read.
fn loses_settings(config: &Config, candidate: &Candidate) -> bool {
    let section = config.adapter(candidate.section.as_deref().unwrap_or_default());
    section.tuning != Default::default() || section.host_pointers != Default::default()
}

/// The adapters of `adapters.toml`, from the highest priority down.
fn configured(config: &Config) -> Vec<Plan> {
    let plan = |name: &str| {
        let is_usual = !config.has_other_library(name);
        let origin = if is_usual && built_in::has(name) {
            Origin::BuiltIn
        } else {
            Origin::Library(locate(&config.adapter(name).library?))
        };
        Some(Plan {
            name: name.to_owned(),
            origin,
            required: !is_usual || !config.selection().is_empty(),
        })
    };
    config.by_priority().into_iter().filter_map(plan).collect()
}

fn admit(config: &Config, name: &str) -> Result<(), Outcome> {
    let why = match (config.is_selected(name), config.adapter(name).enabled) {
        (true, _) => return Ok(()),
        (_, true) => "left out by FERRULE_ADAPTERS",
        (_, false) => "disabled in adapters.toml",
    };
    Err(Outcome::LeftOut(why.into()))
}

fn record(
    config: &Config,
    tried: &mut Vec<(Candidate, Option<Adapter>)>,
    plan: Plan,
    started: Result<Adapter, Outcome>,
) {
    let Plan { name, origin, .. } = plan;
    let is_renamed = started.as_ref().is_ok_and(|adapter| adapter.name != name);
    let has_section = config.adapters().any(|(section, _)| section == name);
    let section = (is_renamed && has_section).then(|| name.clone());
    let mut running = tried.iter().filter_map(|(_, adapter)| adapter.as_ref());
    let (name, outcome, adapter) = match started {
        Ok(adapter) if running.any(|other| other.handle == adapter.handle) => {
            (name, Outcome::LeftOut("already loaded".into()), None)
        }
        Ok(adapter) => (adapter.name.clone(), Outcome::Loaded, Some(adapter)),
        Err(outcome) => (name, outcome, None),
    };
    tried.push((
        Candidate {
            section: section.filter(|_| adapter.is_some()),
            name,
            origin,
            outcome,
        },
        adapter,
    ));
}

/// A name in `FERRULE_ADAPTERS` that no adapter answered to.
fn unmatched(config: &Config, name: &str) -> Candidate {
    let known: Vec<_> = config.adapters().map(|(name, _)| name).collect();
    let outcome = if known.contains(&name) {
        Outcome::LeftOut("not among the libraries that were loaded".into())
    } else {
        let known = known.join(", ");
        Outcome::Failed(format!(
            "FERRULE_ADAPTERS names it, but the adapters are {known}"
        ))
    };
    Candidate {
        name: name.to_owned(),
        section: None,
        origin: Origin::Nowhere,
        outcome,
    }
}

impl Plan {
    /// A forced library is named after the section whose library has the same file name, or
    /// else by the NAME in `libur_adapter_NAME.so.0`.
    fn forced(config: &Config, library: PathBuf) -> Self {
        let stem = |path: &Path| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let stem = file.split(".so").next().unwrap_or_default();
            stem.trim_start_matches("libur_adapter_").to_lowercase()
        };
        let own = stem(&library);
        let mut sections = config.adapters();
        let section = sections
            .find(|(_, section)| section.library.as_deref().map(stem).as_ref() == Some(&own));
        Self {
            name: section.map_or(own, |(name, _)| name.to_owned()),
            origin: Origin::Library(library),
            required: true,
        }
    }

    fn absence(&self) -> String {
        match &self.origin {
            Origin::Library(name) if name.is_relative() => format!(
                "its library was not found in {} or the system's library path",
                searched_folders()
            ),
            _ => "its library was not found".into(),
        }
    }

    fn start(&self) -> Result<Adapter, Outcome> {
        let tables = match &self.origin {
            Origin::Library(path) => library::open(path).map_err(|refusal| match refusal {
                // Beside an older oneAPI, its own adapters are found, and serve its own programs.
                Refusal::OtherTables(why) if !self.required => Outcome::Unavailable(why),
                Refusal::OtherTables(why) | Refusal::Broken(why) => Outcome::Failed(why),
            })?,
            _ => built_in::tables(&self.name).copied(),
        };
        match tables {
            // SAFETY: they are a built-in's, or `open` checked them and keeps their library loaded.
            Some(tables) => unsafe { Adapter::start(&self.name, &tables) },
            None if self.required => Err(Outcome::Failed(self.absence())),
            None => Err(Outcome::NotInstalled),
        }
    }
}
