use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::{Access, Global, Kernel, Parameter, PointerUse, Refusal};

fn cache(limit: u64) -> (Cache, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Cache::new(&folder.path().join("new/home"), limit), folder)
}

/// Every one of them is in the same shard.
fn key(number: u8) -> Key {
    let mut bytes = [number; 32];
    bytes[0] = 0;
    Key(bytes)
}

fn executable(code: &[u8]) -> Executable {
    let pointer = |offset, access| PointerUse { offset, access };
    let structure = Parameter {
        size: 300,
        is_local: false,
        pointers: vec![pointer(8, Access::Read), pointer(200, Access::Write)],
        anywhere: Access::Read,
    };
    let local = Parameter {
        size: 8,
        is_local: true,
        pointers: Vec::new(),
        anywhere: Access::None,
    };
    Executable {
        kernels: vec![Kernel {
            name: "größe".into(),
            symbol: "k0".into(),
            parameters: vec![structure, local],
            local_bytes: 4096,
            private_bytes: 24,
            required_group: Some([256, 2, 1]),
            largest_group: None,
            required_sub_group: Some(32),
            indirect: Access::None,
            globals: Access::Read,
            needs_whole_groups: true,
            has_root_barrier: false,
        }],
        globals: vec![Global {
            name: "counters".into(),
            symbol: "g0".into(),
            size: 64,
        }],
        code: code.to_vec(),
        refusals: Vec::new(),
    }
}

fn files(cache: &Cache) -> Vec<Metadata> {
    let entries = fs::read_dir(cache.shard(key(0))).unwrap();
    entries
        .map(|entry| entry.unwrap().metadata().unwrap())
        .collect()
}

/// Leaves an entry where the release that wrote it left it.
fn plant(cache: &Cache, folder: &TempDir, entry: &[u8]) -> PathBuf {
    let path = format!("new/home/kernels-v1/0/00{}", "07".repeat(31));
    let path = folder.path().join(path);
    cache.keep(key(7), &executable(b""));
    fs::write(&path, entry).unwrap();
    path
}

#[test]
fn an_entry_of_version_1_opens_whole_and_is_said_to_write_everything() {
    let (cache, folder) = cache(1 << 20);
    let path = plant(&cache, &folder, include_bytes!("version-1.bin"));
    let mut expected = executable(b"\x7fELF\0\xff");
    let (kernel, access) = (&mut expected.kernels[0], Access::Write);
    (kernel.indirect, kernel.globals) = (access, access);
    kernel.parameters[0].pointers = vec![PointerUse { offset: 0, access }];
    kernel.parameters[0].anywhere = access;
    assert_eq!(cache.find(key(7)), Some(expected));
    // An older release may share the folder, and must still be able to read it.
    assert_eq!(fs::read(path).unwrap(), include_bytes!("version-1.bin"));
}

#[test]
fn an_entry_of_version_1_counts_towards_the_limit() {
    let (cache, folder) = cache(SHARDS * 1200);
    let path = plant(&cache, &folder, include_bytes!("version-1.bin"));
    let file = File::open(&path).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    cache.keep(key(1), &executable(&[1; 1000]));
    assert!(cache.path(key(1)).exists() && !path.exists());
}

#[test]
fn an_entry_of_version_2_opens_whole() {
    let (cache, folder) = cache(1 << 20);
    plant(&cache, &folder, include_bytes!("version-2.bin"));
    assert_eq!(cache.find(key(7)), Some(executable(b"\x7fELF\0\xff")));
}

#[test]
fn an_entry_of_version_3_is_read_and_written_as_ever() {
    let (fixture, mut expected) = (
        include_bytes!("version-3.bin"),
        executable(b"\x7fELF\0\xff"),
    );
    expected.refusals.push(Refusal {
        kernel: "k".into(),
        reason: "no".into(),
    });
    let (cache, folder) = cache(1 << 20);
    let path = format!("new/home/kernels-v1/0/00{}", "07".repeat(31));
    cache.keep(key(7), &expected);
    assert_eq!(fs::read(folder.path().join(path)).unwrap(), fixture);
    assert_eq!(cache.find(key(7)), Some(expected));
}

#[test]
fn a_key_tells_where_its_parts_end() {
    let key = |parts: [&str; 2]| Key::of(parts.into_iter().map(str::as_bytes));
    assert!(key(["ab", "c"]) != key(["a", "bc"]));
}

#[test]
fn an_entry_that_is_cut_changed_or_misplaced_is_a_miss_until_it_is_replaced() {
    let ((cache, _folder), good) = (cache(1 << 20), executable(b"code"));
    cache.keep(key(1), &good);
    let (path, bytes) = (cache.path(key(1)), fs::read(cache.path(key(1))).unwrap());
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        for damaged in [&changed, &bytes[..at]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.find(key(1)), None, "at {at}");
        }
    }
    cache.keep(key(1), &good);
    assert_eq!(cache.find(key(1)), Some(good));
    fs::rename(&path, cache.path(key(2))).unwrap();
    assert_eq!(cache.find(key(2)), None);
}

#[test]
fn it_is_private_and_trusts_nothing_that_others_may_write() {
    let ((cache, folder), good) = (cache(1 << 20), executable(b"code"));
    cache.keep(key(1), &good);
    let path = cache.path(key(1));
    for part in path.ancestors().take(5) {
        assert_eq!(fs::metadata(part).unwrap().mode() & 0o077, 0, "{part:?}");
    }
    let elsewhere = folder.path().join("copy");
    fs::copy(&path, &elsewhere).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o620)).unwrap();
    assert_eq!(cache.find(key(1)), None);
    fs::remove_file(&path).unwrap();
    symlink(&elsewhere, &path).unwrap();
    assert_eq!(cache.find(key(1)), None);

    fs::set_permissions(&cache.folder, Permissions::from_mode(0o777)).unwrap();
    cache.keep(key(2), &good);
    assert!(!cache.path(key(2)).exists());
}

#[test]
fn it_stays_within_its_limit_by_dropping_what_was_used_longest_ago() {
    let ((cache, _folder), entry) = (cache(SHARDS * 3500), executable(&[1; 1000]));
    for number in 1..=3 {
        cache.keep(key(number), &entry);
        let then = SystemTime::UNIX_EPOCH + Duration::from_secs(number.into());
        File::open(cache.path(key(number)))
            .unwrap()
            .set_modified(then)
            .unwrap();
    }
    let note = cache.shard(key(1)).join("a user's own note");
    fs::write(&note, [0; 9000]).unwrap();
    assert!(cache.find(key(1)).is_some());
    cache.keep(key(4), &entry);
    cache.keep(key(5), &executable(&[1; 4000]));
    let kept = [1, 2, 3, 4, 5].map(|number| cache.path(key(number)).exists());
    assert_eq!(kept, [true, false, true, true, false]);
    assert!(note.exists());
}

#[test]
fn readers_see_a_whole_entry_while_writers_replace_it() {
    let (cache, _folder) = cache(1 << 30);
    let versions = [1, 2, 3].map(|byte| executable(&vec![byte; 20_000 * byte as usize]));
    cache.keep(key(1), &versions[0]);
    thread::scope(|scope| {
        for version in &versions {
            scope.spawn(|| {
                for _ in 0..20 {
                    cache.keep(key(1), version);
                    assert!(versions.contains(&cache.find(key(1)).unwrap()));
                }
            });
        }
    });
    assert_eq!(files(&cache).len(), 1);
}
