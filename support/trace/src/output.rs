//! A file that several libraries and processes add whole lines to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Perfetto opens little more than this.
const LARGEST: u64 = 1 << 30;

pub struct Output {
    file: File,
    largest: u64,
}

impl Output {
    /// Only a plain file will do: a pipe could block the program, or end it with a signal.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let mut options = File::options();
        // NFS gives a shared lock only to a reader.
        options.create(true).read(true).append(true).mode(0o644);
        Ok(Self {
            file: options.open(path)?,
            largest: LARGEST.min(process_limit()),
        })
    }

    /// Replaces the contents with `header`, unless another writer has the file open.
    pub fn begin(&mut self, header: &[u8]) -> io::Result<()> {
        if self.file.try_lock().is_ok() {
            self.file.set_len(0)?;
            self.append(header)?;
        }
        self.file.lock_shared()
    }

    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.file.metadata()?.len() + lines.len() as u64 > self.largest {
            let cause = format!("it has reached its limit of {} bytes", self.largest);
            return Err(io::Error::other(cause));
        }
        self.file.write_all(lines)
    }
}

/// Writing past this would end the program with a signal.
fn process_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: u64::MAX,
        rlim_max: u64::MAX,
    };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
