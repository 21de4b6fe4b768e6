//! `adapters.toml`, as people write it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ferrule_config::{AdapterConfig, Config, Tuning};
use ur_api::{HostPtrPolicy, Owner};

const VERSION_1: &str = include_str!("fixtures/version-1.toml");

/// Reads `content` from a scratch folder, whose path it takes out of the message.
fn read(content: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("adapters.toml");
    fs::write(&path, content).unwrap();
    let prefix = folder.path().to_str().unwrap();
    Config::from_file(&path).map_err(|error| error.to_string().replace(prefix, ""))
}

#[test]
fn version_1_opens() {
    let config = read(VERSION_1).unwrap();
    let cpu = config.adapter("cpu");
    assert_eq!(cpu.priority, 99);
    let policy = cpu
        .host_pointers
        .apply(HostPtrPolicy::owned_by(Owner::Runtime, 64));
    assert_eq!(
        (policy.alignment, policy.staging, policy.write_back),
        (4096, Owner::Adapter, Owner::Runtime)
    );
    let tuning = Tuning {
        threads: Some(12),
        chunk_size: Some(512 << 10),
        staging_limit: Some(64 << 20),
        spin: Some(Duration::from_micros(20)),
        pool_cache: Some(0),
    };
    assert_eq!(config.adapter("cuda").tuning, tuning);
    assert!(!config.is_selected("hip") && config.is_selected("acme"));
    let library = config.adapter("acme").library.unwrap();
    assert_eq!(library, Path::new("/opt/acme/libur_adapter_acme.so.0"));
}

#[test]
fn keys_that_a_file_leaves_out_keep_their_built_in_values() {
    let (config, built_in) = (read(VERSION_1).unwrap(), Config::default());
    assert_eq!(
        config.adapter("cpu").library,
        built_in.adapter("cpu").library
    );
    assert_eq!(config.adapter("vulkan"), built_in.adapter("vulkan"));
    assert_eq!(config.adapter("absent"), AdapterConfig::default());
    assert!(read("").unwrap().adapters().eq(built_in.adapters()));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let clean = read(VERSION_1).unwrap();
    for text in [
        format!("\u{feff}{VERSION_1}"),
        VERSION_1.replace('\n', "\r\n"),
        VERSION_1.replace(".cpu", ".CPU"),
        VERSION_1.replace(".cuda", ".\" Cuda \""),
        VERSION_1.replace("\"adapter\"", "\"Adapter\""),
    ] {
        assert!(
            read(&text).unwrap().adapters().eq(clean.adapters()),
            "{text}"
        );
    }
}

#[test]
fn one_line_shows_vulkan_to_sycl() {
    let shows = |text: &str| read(text).map(|config| config.shows_vulkan_to_sycl());
    assert_eq!(shows("adapters.vulkan.visible_to_sycl = true"), Ok(true));
    for text in [VERSION_1, "adapters.vulkan.enabled = true"] {
        assert_eq!(shows(text), Ok(false));
    }
    let refusal = shows("\nadapters.cuda.visible_to_sycl = false").unwrap_err();
    assert!(refusal.contains(":2: `visible_to_sycl` is for vulkan alone"));
}

#[test]
fn a_relative_library_is_beside_the_file() {
    let config = read("adapters.a.library = './a.so'\nadapters.b.library = 'b.so'").unwrap();
    let beside = config.path().unwrap().with_file_name("a.so");
    assert_eq!(config.adapter("a").library.unwrap(), beside);
    assert_eq!(config.adapter("b").library.unwrap(), Path::new("b.so"));
}

#[test]
fn a_fault_is_reported_with_its_line_and_cause() {
    for (old, new, line, cause) in [
        ("version = 1", "version = 2\nnovel = 1", 2, "version 2"),
        ("priority = 99", "priorty = 99", 5, "`priorty`"),
        ("priority = 99", "priority = high", 5, "quoted"),
        ("priority = 99", "library = ''", 5, "`library` is empty"),
        ("= 99", "= '99'", 5, "in \"priority = '99'\""),
        ("= 99", "=\u{a0}99", 5, "priority =\\u{a0}99"),
        ("= 4096", "= 48", 8, "`alignment` is 48"),
        ("= 4096", "= 4194304", 8, "power of two up to 2097152"),
        ("\"adapter\"", "\"driver\"", 9, "`staging` is \"driver\""),
        (".cuda.", ".cdua.", 12, "unknown adapter `cdua`"),
        (".tuning", ".tunning", 12, "`tunning`"),
        (
            "= 12",
            "= 0",
            13,
            "`threads` is 0, but must be from 1 to 256",
        ),
        ("= 512", "= 63", 14, "from 64 to 65536"),
        ("= 64", "= 9223372036854775807", 15, "`staging_mib`"),
        ("= 20", "= -1", 16, "`spin_us` is -1"),
        (".hip]", ".CPU]", 4, "`cpu` is spelt in two ways"),
    ] {
        let message = read(VERSION_1.replace(old, new)).unwrap_err();
        let place = format!("/adapters.toml:{line}: ");
        assert!(
            message.starts_with(&place) && message.contains(cause),
            "{new}: {message}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_read_is_reported() {
    assert!(read(b"\n# caf\xe9").unwrap_err().contains(":2: not UTF-8"));
    assert!(
        read("#".repeat((1 << 20) + 1))
            .unwrap_err()
            .contains("1 MiB")
    );
    let missing = Config::from_file(Path::new("/absent/adapters.toml")).unwrap_err();
    assert!(
        missing
            .to_string()
            .starts_with("/absent/adapters.toml: No such file")
    );
}

#[test]
fn own_folder_holds_this_program() {
    let program = std::env::current_exe().unwrap();
    assert_eq!(ferrule_config::own_folder().as_deref(), program.parent());
}

#[test]
fn a_fuzzed_file_is_read_or_refused_with_its_place() {
    ferrule_fuzz::fuzz(&[VERSION_1], |bytes| {
        let is_placed = |message: &String| message.starts_with("/adapters.toml:");
        read(bytes)
            .inspect_err(|message| assert!(is_placed(message), "{message}"))
            .is_ok()
    });
}
