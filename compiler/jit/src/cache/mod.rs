//! Compiled programs on disk. It needs no lock: an entry appears whole by a rename,
//! and may vanish at any time. No failure here fails a build.

mod version_1;
mod version_2;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::{LazyLock, Once};
use std::time::SystemTime;
use std::{env, fmt};

use ferrule_trace::{log, typed_path};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::sealed::Format;
use crate::{Executable, Kernel, Variant};

const FORMAT: Format = Format {
    magic: b"FRKERNEL",
    version: 3,
};
/// What a Vulkan driver made of one shader.
const PIPELINE: Format = Format {
    magic: b"FRPIPELN",
    version: 1,
};
/// The variants of one kernel.
const VARIANTS: Format = Format {
    magic: b"FRVARNTS",
    version: 1,
};
/// Its number is that of the folder's layout. Entries of every version share it, and so one limit.
const FOLDER: &str = "kernels-v1";
const DEFAULT_MIB: u64 = 1024;
/// A folder for each first digit of a key, so that making room reads only a part of the cache.
const SHARDS: u64 = 16;
const KEY_DIGITS: usize = 64;

/// Decodes an entry, or says what is wrong with it.
type Opener<T> = fn(&[u8]) -> Result<(Key, T), String>;

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    warned: Once,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key([u8; 32]);

impl Cache {
    /// A cache in `folder` of at most `limit` bytes.
    pub fn new(folder: &Path, limit: u64) -> Self {
        Self {
            folder: folder.join(FOLDER),
            limit,
            warned: Once::new(),
        }
    }

    /// The user's, as it was when this was first called.
    pub fn shared() -> Option<&'static Self> {
        static CACHE: LazyLock<Option<Cache>> = LazyLock::new(Cache::of_user);
        CACHE.as_ref()
    }

    /// As `FERRULE_CACHE_DIR` and `FERRULE_CACHE_MIB` say. None if it is off, or has no home.
    pub fn of_user() -> Option<Self> {
        let limit = env::var_os("FERRULE_CACHE_MIB").filter(|value| !value.is_empty());
        let mib = limit.map_or(DEFAULT_MIB, |text| {
            text.to_string_lossy().trim().parse().unwrap_or_else(|_| {
                log::error!(
                    "FERRULE_CACHE_MIB is {text:?}, not a whole number; using {DEFAULT_MIB}"
                );
                DEFAULT_MIB
            })
        });
        let folder = match typed_path::of_variable("FERRULE_CACHE_DIR") {
            Some(named) => path::absolute(named).ok()?,
            None => dirs::cache_dir()?.join("ferrule"),
        };
        (mib != 0).then(|| Self::new(&folder, mib.saturating_mul(1 << 20)))
    }

    pub(crate) fn find(&self, key: Key) -> Option<Executable> {
        self.find_with(key, open)
    }

    pub(crate) fn keep(&self, key: Key, executable: &Executable) {
        self.keep_sealed(key, &FORMAT.seal(&(key, executable)));
    }

    pub(crate) fn find_variants(&self, key: Key) -> Option<Vec<Variant>> {
        self.find_with(key, |entry| VARIANTS.open(entry))
    }

    pub(crate) fn keep_variants(&self, key: Key, variants: &[Variant]) {
        self.keep_sealed(key, &VARIANTS.seal(&(key, variants)));
    }

    pub fn find_pipeline(&self, key: Key) -> Option<Vec<u8>> {
        self.find_with(key, |entry| PIPELINE.open(entry))
    }

    pub fn keep_pipeline(&self, key: Key, data: &[u8]) {
        self.keep_sealed(key, &PIPELINE.seal(&(key, data)));
    }

    fn find_with<T>(&self, key: Key, open: Opener<T>) -> Option<T> {
        let path = self.path(key);
        let found = self.read(&path, key, open).inspect_err(|cause| {
            if cause.kind() != ErrorKind::NotFound {
                log::info!("passing over {}: {cause}", path.display());
            }
        });
        found.ok()
    }

    fn keep_sealed(&self, key: Key, entry: &[u8]) {
        if let Err(cause) = self.write(key, entry) {
            let folder = self.folder.display();
            let warn = || log::warn!("cannot cache kernels in {folder}: {cause}");
            self.warned.call_once(warn);
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(key.to_string())
    }

    fn shard(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:x}", key.0[0] >> 4))
    }

    fn read<T>(&self, path: &Path, key: Key, open: Opener<T>) -> io::Result<T> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        // The entry holds code that this process will run.
        check_private(&file.metadata()?)?;
        let mut bytes = Vec::new();
        (&file).take(self.limit).read_to_end(&mut bytes)?;
        let (stored, value) =
            open(&bytes).map_err(|fault| io::Error::other(format!("it is {fault}")))?;
        if stored != key {
            return Err(io::Error::other("it is another program's"));
        }
        // Trimming goes by this time. Setting it fails in a read-only cache, which is still usable.
        _ = file.set_modified(SystemTime::now());
        Ok(value)
    }

    fn write(&self, key: Key, entry: &[u8]) -> io::Result<()> {
        let (shard, share) = (self.shard(key), self.limit / SHARDS);
        if entry.len() as u64 > share {
            return Err(io::Error::other("a program is too large for its limit"));
        }
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&self.folder)?;
        check_private(&fs::metadata(&self.folder)?)?;
        folders.create(&shard)?;
        let mut file = tempfile::NamedTempFile::with_prefix_in(format!("{key}."), &shard)?;
        file.write_all(entry)?;
        file.persist(self.path(key))?;
        trim(&shard, share)
    }
}

impl Key {
    pub(crate) fn of_kernel(self, name: &str) -> Self {
        Self::of([&self.0, name.as_bytes()].into_iter())
    }

    pub fn of<'a>(parts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

fn open(entry: &[u8]) -> Result<(Key, Executable), String> {
    open_older::<version_1::Kernel>(entry, 1)
        .or_else(|| open_older::<version_2::Kernel>(entry, 2))
        .unwrap_or_else(|| FORMAT.open(entry))
}

/// None if the entry is not of this version, whose kernels are `K`.
fn open_older<K>(entry: &[u8], version: u32) -> Option<Result<(Key, Executable), String>>
where
    K: DeserializeOwned + Into<Kernel>,
{
    let format = Format { version, ..FORMAT };
    let migrate = |(key, old): (_, version_2::Executable<K>)| (key, old.into());
    format
        .labels(entry)
        .then(|| format.open(entry).map(migrate))
}

fn check_private(metadata: &Metadata) -> io::Result<()> {
    // SAFETY: the call takes nothing and cannot fail.
    if metadata.uid() != unsafe { libc::geteuid() } || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user may write to it"));
    }
    Ok(())
}

/// Removes what was used longest ago, and with it what a killed process left half written.
fn trim(shard: &Path, limit: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let (name, metadata) = (entry.file_name(), entry.metadata().ok()?);
        let key = name.as_encoded_bytes().get(..KEY_DIGITS)?;
        let is_ours = key.iter().all(u8::is_ascii_hexdigit);
        is_ours.then_some((metadata.modified().ok()?, metadata.len(), name))
    };
    let mut entries: Vec<_> = fs::read_dir(shard)?.filter_map(describe).collect();
    entries.sort_unstable();
    let mut total = 0;
    for (_, size, name) in entries.into_iter().rev() {
        total += size;
        if total > limit {
            // Another process may have removed it already.
            _ = fs::remove_file(shard.join(name));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
