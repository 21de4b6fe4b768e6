//! The format of `adapters.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ferrule_trace::typed_path;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use ur_api::Owner;

use crate::{AdapterConfig, ConfigError, VULKAN, normal_name, section_name};

const VERSION: i64 = 1;
const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const SIZE_LIMIT: usize = MIB;

type Number = Option<Spanned<i64>>;

/// Read on its own first, so that a later format is refused for its version and not for its keys.
#[derive(Deserialize)]
struct Version {
    version: Number,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "version")]
    _version: Number,
    #[serde(default)]
    adapters: BTreeMap<Spanned<String>, Section>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an [adapters.NAME] table")]
struct Section {
    library: Option<Spanned<PathBuf>>,
    priority: Option<i32>,
    enabled: Option<bool>,
    visible_to_sycl: Option<Spanned<bool>>,
    host_pointers: PolicySection,
    tuning: TuningSection,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct PolicySection {
    alignment: Number,
    staging: Option<Spanned<String>>,
    write_back: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct TuningSection {
    threads: Number,
    chunk_kib: Number,
    staging_mib: Number,
    spin_us: Number,
    pool_cache_mib: Number,
}

/// What is wrong, and where in the text.
struct Fault(Range<usize>, String);

/// The parser's message seldom names the key, and never an invisible character. The line does both.
fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    toml::from_str(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let number = text
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count();
        let line = text.lines().nth(number).unwrap_or_default().trim_ascii();
        let line: String = line.chars().take(60).collect();
        Fault(span, format!("{}, in {line:?}", error.message()))
    })
}

pub fn read(path: &Path) -> Result<String, ConfigError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::of_file(path, error))?;
    if bytes.len() > SIZE_LIMIT {
        return Err(ConfigError::of_file(path, "larger than the limit of 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        ConfigError::after(path, before, "not UTF-8: save the file in that encoding")
    })
}

/// Overrides `adapters` with each key of `text`, which came from `path`.
pub fn apply(
    path: &Path,
    text: &str,
    adapters: &mut BTreeMap<String, AdapterConfig>,
) -> Result<(), ConfigError> {
    let folder = path.parent().unwrap_or(path);
    apply_document(folder, text, adapters).map_err(|Fault(span, cause)| {
        ConfigError::after(path, &text.as_bytes()[..span.start], cause)
    })
}

fn apply_document(
    folder: &Path,
    text: &str,
    adapters: &mut BTreeMap<String, AdapterConfig>,
) -> Result<(), Fault> {
    if let Some(version) = parse::<Version>(text)?.version
        && *version.as_ref() != VERSION
    {
        let cause = format!("the file is version {version}, but this Ferrule reads only {VERSION}");
        return Err(Fault(version.span(), cause));
    }
    let mut seen = BTreeSet::new();
    for (written, section) in parse::<Document>(text)?.adapters {
        let name = match section.library {
            Some(_) => normal_name(written.as_ref()),
            None => section_name(adapters, written.as_ref()),
        };
        if !seen.insert(name.clone()) {
            let cause = format!("adapter `{name}` is spelt in two ways");
            return Err(Fault(written.span(), cause));
        }
        if section.library.is_none() && !adapters.contains_key(&name) {
            let known = Vec::from_iter(adapters.keys().map(String::as_str)).join(", ");
            let cause = format!("unknown adapter `{written}`: give its `library`, or use {known}");
            return Err(Fault(written.span(), cause));
        }
        if let Some(key) = section.visible_to_sycl.as_ref().filter(|_| name != VULKAN) {
            let cause =
                format!("`visible_to_sycl` is for {VULKAN} alone: use `enabled` for {name}");
            return Err(Fault(key.span(), cause));
        }
        section.apply(folder, adapters.entry(name).or_default())?;
    }
    Ok(())
}

impl Section {
    fn apply(self, folder: &Path, adapter: &mut AdapterConfig) -> Result<(), Fault> {
        if let Some(library) = self.library {
            adapter.library = Some(match library.as_ref().components().count() {
                0 => return Err(Fault(library.span(), "`library` is empty".into())),
                1 => library.into_inner(),
                _ => folder.join(typed_path::expand(library.as_ref())),
            });
        }
        adapter.priority = self.priority.unwrap_or(adapter.priority);
        adapter.enabled = self.enabled.unwrap_or(adapter.enabled);
        adapter.visible_to_sycl =
            (self.visible_to_sycl).map_or(adapter.visible_to_sycl, Spanned::into_inner);

        let (from, to) = (self.host_pointers, &mut adapter.host_pointers);
        to.alignment = alignment(from.alignment)?.or(to.alignment);
        to.staging = owner("staging", from.staging)?.or(to.staging);
        to.write_back = owner("write_back", from.write_back)?.or(to.write_back);

        let (from, to) = (self.tuning, &mut adapter.tuning);
        let chunk = within("chunk_kib", from.chunk_kib, 64..=64 * KIB)?;
        let staging = within("staging_mib", from.staging_mib, 1..=MIB)?;
        let cache = within("pool_cache_mib", from.pool_cache_mib, 0..=MIB)?;
        let spin = within("spin_us", from.spin_us, 0..=1_000_000)?;
        to.threads = within("threads", from.threads, 1..=256)?.or(to.threads);
        to.chunk_size = chunk.map(|kib| kib * KIB).or(to.chunk_size);
        to.staging_limit = staging.map(|mib| mib * MIB).or(to.staging_limit);
        to.pool_cache = cache.map(|mib| mib * MIB).or(to.pool_cache);
        to.spin = spin.map(|us| Duration::from_micros(us as u64)).or(to.spin);
        Ok(())
    }
}

fn within(key: &str, given: Number, range: RangeInclusive<usize>) -> Result<Option<usize>, Fault> {
    let wanted = format!("from {} to {}", range.start(), range.end());
    number(key, given, &wanted, |value| range.contains(value))
}

fn alignment(given: Number) -> Result<Option<usize>, Fault> {
    let wanted = format!("a power of two up to {}", 2 * MIB);
    let is_valid = |&bytes: &usize| bytes.is_power_of_two() && bytes <= 2 * MIB;
    number("alignment", given, &wanted, is_valid)
}

fn number(
    key: &str,
    given: Number,
    wanted: &str,
    is_valid: impl Fn(&usize) -> bool,
) -> Result<Option<usize>, Fault> {
    checked(key, given, wanted, |&value| {
        usize::try_from(value).ok().filter(is_valid)
    })
}

fn owner(key: &str, given: Option<Spanned<String>>) -> Result<Option<Owner>, Fault> {
    let read = |word: &String| match normal_name(word).as_str() {
        "adapter" => Some(Owner::Adapter),
        "runtime" => Some(Owner::Runtime),
        _ => None,
    };
    checked(key, given, r#""adapter" or "runtime""#, read)
}

fn checked<T: std::fmt::Debug, U>(
    key: &str,
    given: Option<Spanned<T>>,
    wanted: &str,
    read: impl FnOnce(&T) -> Option<U>,
) -> Result<Option<U>, Fault> {
    let Some(given) = given else { return Ok(None) };
    let value = given.as_ref();
    let refusal = || {
        Fault(
            given.span(),
            format!("`{key}` is {value:?}, but must be {wanted}"),
        )
    };
    read(value).map(Some).ok_or_else(refusal)
}
