//! The configuration, with a default for whatever it leaves out.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, thread};

use core_mem::host::{self, Team};
use core_mem::{KIB, MIB, staging};
use ferrule_config::{AdapterConfig, Config, Tuning};
use ferrule_trace::log;
use ur_api::backend::Description;

/// More threads than this add nothing to a bus or a socket's memory.
const MOST_THREADS: usize = 16;
const SPIN: Duration = Duration::from_micros(200);
/// Of memory that the host shares. A GPU's own is for its arrays alone, and dear to allocate.
const MOST_CACHED: usize = 1024 * MIB;

static CONFIG: LazyLock<Result<Config, String>> =
    LazyLock::new(|| Config::load().map_err(|cause| cause.to_string()));

/// An adapter's settings, or why it must offer no device.
pub fn of(adapter: &str) -> Result<AdapterConfig, String> {
    let config = CONFIG
        .as_ref()
        .inspect_err(|cause| log::error_once(cause))?;
    if !config.is_selected(adapter) {
        let known: Vec<_> = config.adapters().map(|(name, _)| name).collect();
        let is_unknown = |name: &&String| *name != adapter && !known.contains(&name.as_str());
        for name in config.selection().iter().filter(is_unknown) {
            let known = known.join(", ");
            log::error_once(format_args!(
                "FERRULE_ADAPTERS names `{name}`, but adapters.toml has {known}"
            ));
        }
        return Err("it is disabled in adapters.toml, or left out by FERRULE_ADAPTERS".into());
    }
    Ok(config.adapter(adapter))
}

/// Intel's loader reads the variable too, but passes nothing on.
pub fn asks_for_full_validation() -> bool {
    env::var("UR_ENABLE_LAYERS").is_ok_and(|layers| layers.contains("UR_LAYER_FULL_VALIDATION"))
}

/// Whether out-of-order queues are to run in order too.
pub fn queues_run_in_order() -> bool {
    static IS_SET: LazyLock<bool> =
        LazyLock::new(|| ferrule_config::switch("FERRULE_IN_ORDER_QUEUES", true));
    *IS_SET
}

/// When a kernel is compiled again for what its launches have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Specialising {
    Off,
    WhenHot,
    /// At its first launch, which waits for that.
    AtOnce,
}

pub fn specialising() -> Specialising {
    use Specialising::*;
    const CHOICES: [(&str, Specialising); 3] = [("hot", WhenHot), ("off", Off), ("always", AtOnce)];
    static CHOSEN: LazyLock<Specialising> =
        LazyLock::new(|| ferrule_config::choice("FERRULE_SPECIALIZE", &CHOICES, "hot"));
    *CHOSEN
}

/// Threads as `adapters.toml` tunes them for this adapter: one on each of `cores`, or with none,
/// enough for copying.
pub fn team(adapter: &str, cores: Vec<usize>) -> Team {
    match cores.len() {
        0 => copy_team(adapter, cores),
        count => tuned_team(adapter, count, cores),
    }
}

fn copy_team(adapter: &str, cores: Vec<usize>) -> Team {
    let granted = thread::available_parallelism().map_or(1, usize::from);
    let room = if cores.is_empty() {
        usize::MAX
    } else {
        cores.len()
    };
    tuned_team(adapter, granted.min(room).min(MOST_THREADS), cores)
}

fn tuned_team(adapter: &str, threads: usize, cores: Vec<usize>) -> Team {
    let tuning = CONFIG
        .as_ref()
        .map(|config| config.adapter(adapter).tuning)
        .unwrap_or_default();
    Team::new(
        tuning.threads.unwrap_or(threads),
        tuning.spin.unwrap_or(SPIN),
        cores,
    )
}

/// An adapter's threads for copying: one team for each NUMA node that has a device.
pub struct CopyTeams<'a> {
    adapter: &'a str,
    by_cores: HashMap<Vec<usize>, Arc<Team>>,
}

impl<'a> CopyTeams<'a> {
    pub fn new(adapter: &'a str) -> Self {
        let by_cores = HashMap::new();
        Self { adapter, by_cores }
    }

    pub fn near(&mut self, device: &Description) -> Arc<Team> {
        let allowed = host::process_cores().unwrap_or_default();
        let near = |address| host::cores_near(Path::new("/sys"), address, &allowed);
        let cores = device.pci_address.as_deref().map(near).unwrap_or_default();
        let make = |cores: &Vec<usize>| Arc::new(copy_team(self.adapter, cores.clone()));
        self.by_cores.entry(cores).or_insert_with_key(make).clone()
    }
}

pub fn staging_limits(tuning: &Tuning) -> staging::Limits {
    let default = staging::Limits::default();
    staging::Limits {
        chunk: tuning.chunk_size.unwrap_or(default.chunk),
        pinned: tuning.staging_limit.unwrap_or(default.pinned),
    }
}

pub fn pool_cache(tuning: &Tuning, device: &Description) -> usize {
    let most = if device.memory.unified {
        MOST_CACHED
    } else {
        usize::MAX
    };
    tuning
        .pool_cache
        .unwrap_or((device.memory.size as usize / 16).min(most))
}

/// The answer to `FERRULE_DEVICE_INFO_TUNING`, defaults included.
pub fn in_force(tuning: &Tuning, device: &Description, team: &Team) -> [u64; 5] {
    let staging = staging_limits(tuning);
    [
        team.size(),
        staging.chunk / KIB,
        staging.pinned / MIB,
        tuning.spin.unwrap_or(SPIN).as_micros() as usize,
        pool_cache(tuning, device) / MIB,
    ]
    .map(|value| value as u64)
}
