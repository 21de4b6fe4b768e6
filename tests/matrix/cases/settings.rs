//! What `adapters.toml` can change, beyond the ownership that each column sets.

use std::io::Write;

use crate::client::command::*;
use crate::client::*;

tests![Alone: the_alignment_can_be_raised, the_smallest_staging_pool_suffices, pools_may_cache_nothing];
tests![Alone: a_broken_file_is_reported_once, a_misspelt_adapter_is_named];

/// The process's first fixture, with `keys` added to the column's configuration as `table`.
fn configured(table: &str, keys: &str) -> Fixture {
    let variable = |name| std::env::var(name).unwrap();
    let column = std::fs::read_to_string(variable("FERRULE_CONFIG")).unwrap();
    let mut config: toml::Table = column.parse().unwrap();
    let adapter = config["adapters"][&variable("FERRULE_ADAPTERS")]
        .as_table_mut()
        .unwrap();
    let section = adapter.entry(table).or_insert(toml::Table::new().into());
    section
        .as_table_mut()
        .unwrap()
        .extend(keys.parse::<toml::Table>().unwrap());

    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "{config}").unwrap();
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("FERRULE_CONFIG", file.path()) };
    Fixture::new()
}

fn the_alignment_can_be_raised() {
    let f = configured("host_pointers", "alignment = 8192");
    assert_eq!(
        f.device.info::<usize>(ext::DEVICE_INFO_HOST_PTR_ALIGNMENT),
        8192
    );
    // One of two neighbouring pages meets it, and the other does not.
    let host = HostMemory::new(0, &noise(2 * PAGE));
    let [write_backs] = f.rise([ext::DEVICE_INFO_WRITE_BACKS], || {
        for offset in [0, PAGE] {
            let buffer = f.create_buffer(MemFlags::USE_HOST_POINTER, PAGE, host.start() + offset);
            f.queue.push(fill_buffer(*buffer, 0, &[1], PAGE));
        }
    });
    assert!(write_backs >= 1);
    assert_repeats(host.bytes(), &[1]);
}

fn the_smallest_staging_pool_suffices() {
    let f = configured(
        "tuning",
        "staging_mib = 1\nchunk_kib = 64\nthreads = 3\nspin_us = 0",
    );
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let (own, bytes) = (Fixture::new(), noise(9 * MIB + 1));
                let buffer = own.buffer(&noise(bytes.len()));
                own.queue.write(&buffer, 0, &bytes);
                assert_bytes(&own.queue.read(&buffer), &bytes);
                assert!(f.counter(ext::DEVICE_INFO_STAGING_BYTES_PINNED) <= MIB);
            });
        }
    });
}

fn pools_may_cache_nothing() {
    let f = configured("tuning", "pool_cache_mib = 0");
    let before = f.counter(ext::DEVICE_INFO_BLOCKS_HELD);
    for kind in f.usm_kinds() {
        let memory = f.allocate(kind, 16 * MIB);
        assert!(f.counter(ext::DEVICE_INFO_BLOCKS_HELD) > before);
        drop(memory);
        assert_eq!(f.counter(ext::DEVICE_INFO_BLOCKS_HELD), before);
    }
}

/// The loader reads the file, and so does each adapter's library.
fn a_broken_file_is_reported_once() {
    let variable = |name| std::env::var(name).unwrap();
    let column = std::fs::read_to_string(variable("FERRULE_CONFIG")).unwrap();
    let config: toml::Table = column.parse().unwrap();
    let library = config["adapters"][&variable("FERRULE_ADAPTERS")].get("library");
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "versoin = 1").unwrap();
    // SAFETY: the process has no other thread yet.
    unsafe {
        std::env::set_var("FERRULE_CONFIG", file.path());
        if let Some(library) = library {
            std::env::set_var("UR_ADAPTERS_FORCE_LOAD", library.as_str().unwrap());
        }
    }
    let log = logged(|| {
        ok!(urLoaderInit(Default::default(), Default::default()));
        let adapters: Vec<AdapterHandle> = list!(urAdapterGet());
        let platforms: Vec<PlatformHandle> = list!(urPlatformGet(adapters[0]));
        assert_eq!(platforms, []);
    });
    assert!(
        log.len() == 1 && log[0].contains(":1: unknown field `versoin`"),
        "{log:?}"
    );
}

/// Under Intel's loader nobody else would say so. Here the adapter finds it out after ours has looked.
fn a_misspelt_adapter_is_named() {
    ok!(urLoaderInit(Default::default(), Default::default()));
    let adapters: Vec<AdapterHandle> = list!(urAdapterGet());
    // SAFETY: the process has no other thread yet.
    unsafe { std::env::set_var("FERRULE_ADAPTERS", "cdua") };
    let log = logged(|| _ = adapters[0].text(ext::ADAPTER_INFO_DIAGNOSIS));
    assert!(log.len() == 1 && log[0].contains("names `cdua`"), "{log:?}");
}
