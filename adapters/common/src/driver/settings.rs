//! The configuration, with a default for whatever it leaves out.

use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use core_mem::host::Team;
use core_mem::{MIB, staging};
use ferrule_config::{AdapterConfig, Config, Tuning};
use ferrule_trace::log;
use ur_api::backend::Description;

/// More threads than this add nothing to a bus or a socket's memory.
const MOST_THREADS: usize = 16;
const SPIN: Duration = Duration::from_micros(200);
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
    const NAME: &str = "FERRULE_IN_ORDER_QUEUES";
    static IS_SET: LazyLock<bool> = LazyLock::new(|| {
        match env::var_os(NAME)
            .unwrap_or_default()
            .to_string_lossy()
            .trim()
        {
            "" | "0" => false,
            "1" => true,
            other => {
                log::error!("{NAME} is {other:?}, not 0 or 1; using 1");
                true
            }
        }
    });
    *IS_SET
}

/// Threads as `adapters.toml` tunes them for this adapter: one on each of `cores`, or with none,
/// enough for copying.
pub fn team(adapter: &str, cores: Vec<usize>) -> Team {
    let tuning = CONFIG
        .as_ref()
        .map(|config| config.adapter(adapter).tuning)
        .unwrap_or_default();
    let granted = thread::available_parallelism().map_or(1, usize::from);
    let available = match cores.len() {
        0 => granted.min(MOST_THREADS),
        given => given,
    };
    let threads = tuning.threads.unwrap_or(available);
    Team::new(threads, tuning.spin.unwrap_or(SPIN), cores)
}

pub fn staging_limits(tuning: &Tuning) -> staging::Limits {
    let default = staging::Limits::default();
    staging::Limits {
        chunk: tuning.chunk_size.unwrap_or(default.chunk),
        pinned: tuning.staging_limit.unwrap_or(default.pinned),
    }
}

pub fn pool_cache(tuning: &Tuning, device: &Description) -> usize {
    tuning
        .pool_cache
        .unwrap_or((device.memory.size as usize / 16).min(MOST_CACHED))
}
