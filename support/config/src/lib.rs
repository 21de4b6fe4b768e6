//! `adapters.toml` and Ferrule's environment variables, as typed values.
//!
//! This crate is internal to Ferrule, and its Rust API may change in any release.
//!
//! The loader and each adapter read the configuration for themselves, because a SYCL program
//! reaches the adapters without our loader. This crate knows neither of them.

mod adapter;
mod allow_list;
mod error;
mod file;
mod locate;
mod variable;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use adapter::{AdapterConfig, PolicyOverride, Tuning};
pub use allow_list::{ALLOW_LIST_VARIABLE, allow_list_diagnosis, allow_list_is_default};
pub use error::ConfigError;
pub use locate::own_folder;
pub use variable::{choice, switch};

const BUILT_IN: &str = include_str!("../../../adapters.toml");
const VULKAN: &str = "vulkan";
/// Overrides Vulkan's `visible_to_sycl`.
pub const VULKAN_VARIABLE: &str = "FERRULE_VULKAN";

/// What the user has asked of the adapters. The default is the built-in `adapters.toml` alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    path: Option<PathBuf>,
    system_files: Vec<PathBuf>,
    adapters: BTreeMap<String, AdapterConfig>,
    selection: Vec<String>,
}

impl Config {
    /// Reads `FERRULE_ADAPTERS`, `FERRULE_VULKAN`, the administrator's files, and the first
    /// `adapters.toml` of `FERRULE_CONFIG`, the user's configuration folder and the installation.
    pub fn load() -> Result<Self, ConfigError> {
        let system_files = locate::files_in(locate::SYSTEM_FOLDER.as_ref())?;
        let config = Self::layered(system_files, locate::config_file())?.with_selection();
        let switch = env::var_os(VULKAN_VARIABLE).unwrap_or_default();
        config.switching_vulkan(&switch.to_string_lossy())
    }

    /// The built-in copy, overridden key by key by one file. It reads no variable.
    pub fn from_file(path: &Path) -> Result<Self, ConfigError> {
        Self::layered(Vec::new(), Some(path.to_owned()))
    }

    fn layered(system_files: Vec<PathBuf>, path: Option<PathBuf>) -> Result<Self, ConfigError> {
        let mut config = Self::default();
        for layer in system_files.iter().chain(&path) {
            file::apply(layer, &file::read(layer)?, &mut config.adapters)?;
        }
        Ok(Self {
            path,
            system_files,
            ..config
        })
    }

    /// Adds what `FERRULE_ADAPTERS` says.
    pub fn with_selection(self) -> Self {
        let names = env::var_os("FERRULE_ADAPTERS").unwrap_or_default();
        self.selecting(&names.to_string_lossy())
    }

    fn selecting(mut self, names: &str) -> Self {
        let names = names.split(',').map(|name| self.name_of(name));
        self.selection = names.filter(|name| !name.is_empty()).collect();
        self
    }

    fn switching_vulkan(mut self, switch: &str) -> Result<Self, ConfigError> {
        let is_visible = match normal_name(switch).as_str() {
            "" => return Ok(self),
            "1" | "true" => true,
            "0" | "false" => false,
            _ => {
                let cause = format!("it is {switch:?}, but must be 1 or 0");
                return Err(ConfigError::of_variable(VULKAN_VARIABLE, cause));
            }
        };
        self.adapters
            .entry(VULKAN.into())
            .or_default()
            .visible_to_sycl = is_visible;
        Ok(self)
    }

    /// Whether a SYCL program gets Vulkan without naming it.
    pub fn shows_vulkan_to_sycl(&self) -> bool {
        self.adapter(VULKAN).visible_to_sycl
    }

    /// The file that was read, if any.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The administrator's files that lie beneath it, from the lowest up.
    pub fn system_files(&self) -> &[PathBuf] {
        &self.system_files
    }

    /// The name of the adapter that a user means by `typed`.
    pub fn name_of(&self, typed: &str) -> String {
        section_name(&self.adapters, typed)
    }

    /// One adapter's settings, or the defaults if it has none.
    pub fn adapter(&self, name: &str) -> AdapterConfig {
        let found = self.adapters.get(&normal_name(name));
        found.cloned().unwrap_or_default()
    }

    /// Every adapter that has a section, by name.
    pub fn adapters(&self) -> impl Iterator<Item = (&str, &AdapterConfig)> {
        self.adapters
            .iter()
            .map(|(name, config)| (name.as_str(), config))
    }

    /// The same names, from the highest priority down.
    pub fn by_priority(&self) -> Vec<&str> {
        let mut sections: Vec<_> = self.adapters().collect();
        sections.sort_by_key(|(_, section)| Reverse(section.priority));
        sections.into_iter().map(|(name, _)| name).collect()
    }

    /// Whether the user has named a library for the adapter, other than the built-in copy does.
    pub fn has_other_library(&self, name: &str) -> bool {
        static USUAL: LazyLock<Config> = LazyLock::new(Config::default);
        self.adapter(name).library != USUAL.adapter(name).library
    }

    /// The names in `FERRULE_ADAPTERS`, in its order. None means every adapter.
    pub fn selection(&self) -> &[String] {
        &self.selection
    }

    /// Whether an adapter is enabled, and not left out by `FERRULE_ADAPTERS`.
    pub fn is_selected(&self, name: &str) -> bool {
        self.adapter(name).enabled
            && (self.selection.is_empty() || self.selection.contains(&normal_name(name)))
    }
}

impl Default for Config {
    fn default() -> Self {
        let mut adapters = BTreeMap::new();
        file::apply(Path::new("adapters.toml"), BUILT_IN, &mut adapters)
            .expect("the built-in copy is valid");
        Self {
            path: None,
            system_files: Vec::new(),
            adapters,
            selection: Vec::new(),
        }
    }
}

fn normal_name(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The device selector calls the CPU's adapter `native_cpu`. That means ours, unless a section has
/// given the name to another library.
fn section_name(adapters: &BTreeMap<String, AdapterConfig>, typed: &str) -> String {
    match normal_name(typed) {
        name if name == "native_cpu" && !adapters.contains_key(&name) => "cpu".into(),
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_administrators_files_lie_beneath_the_users_in_order_of_name() {
        let root = tempfile::tempdir().unwrap();
        let (folder, own) = (root.path().join("adapters.d"), root.path().join("own.toml"));
        let load = || Config::layered(locate::files_in(&folder)?, Some(own.clone()));
        fs::write(&own, "adapters.acme.priority = 3").unwrap();
        assert_eq!(locate::files_in(&folder), Ok(Vec::new()));

        fs::create_dir(&folder).unwrap();
        for (name, text) in [
            (
                "20-site.toml",
                "adapters.acme = { priority = 2, tuning.threads = 2 }",
            ),
            (
                "10-acme.toml",
                "adapters.acme = { library = './a.so', tuning.threads = 1 }",
            ),
            ("10-acme.toml.dpkg-old", "broken"),
            (".#20-site.toml", "broken"),
        ] {
            fs::write(folder.join(name), text).unwrap();
        }
        let config = load().unwrap();
        let acme = config.adapter("acme");
        assert_eq!((acme.priority, acme.tuning.threads), (3, Some(2)));
        assert_eq!(acme.library, Some(folder.join("a.so")));
        assert_eq!(config.system_files().len(), 2);

        fs::write(folder.join("30-bad.toml"), "\nbroken").unwrap();
        assert!(load().unwrap_err().to_string().contains("30-bad.toml:2: "));
    }

    #[test]
    fn native_cpu_is_our_cpu_unless_it_has_a_library_of_its_own() {
        let with = |text| {
            let mut config = Config::default();
            file::apply("/adapters.toml".as_ref(), text, &mut config.adapters).unwrap();
            config.selecting("Native_CPU")
        };
        let ours = with("adapters.native_cpu.priority = 7");
        assert_eq!(ours.selection(), ["cpu"]);
        assert_eq!(ours.adapter("cpu").priority, 7);

        let theirs = with("adapters.native_cpu.library = '/theirs.so'");
        assert_eq!(theirs.selection(), ["native_cpu"]);
        assert!(!theirs.has_other_library("cpu"));
    }

    #[test]
    fn a_selection_ignores_case_and_spaces() {
        let config = Config::default().selecting(" CUDA , cpu,\r");
        assert_eq!(config.selection(), ["cuda", "cpu"]);
        assert!(config.is_selected("cpu") && !config.is_selected("vulkan"));
    }

    #[test]
    fn the_variable_shows_or_hides_vulkan_unless_it_is_empty() {
        let shown = Config::default().switching_vulkan(" True").unwrap();
        assert!(shown.shows_vulkan_to_sycl() && !Config::default().shows_vulkan_to_sycl());
        let after = |switch| shown.clone().switching_vulkan(switch);
        assert!(after("").unwrap().shows_vulkan_to_sycl());
        assert!(!after("0").unwrap().shows_vulkan_to_sycl());
        assert_eq!(
            after("gpu").unwrap_err().to_string(),
            "FERRULE_VULKAN: it is \"gpu\", but must be 1 or 0"
        );
    }

    #[test]
    fn an_empty_selection_leaves_nothing_out() {
        assert!(Config::default().selecting(" ").is_selected("vulkan"));
    }
}
