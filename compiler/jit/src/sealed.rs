//! The envelope of what is written to be read back: eight bytes that name the format, its version
//! as a little-endian `u32`, the SHA-256 of the rest, and a value in postcard's wire format.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub struct Format {
    pub magic: &'static [u8; 8],
    pub version: u32,
}

impl Format {
    pub fn seal(&self, value: &impl Serialize) -> Vec<u8> {
        let body = postcard::to_allocvec(value).expect("every list has a known length");
        let (version, digest) = (self.version.to_le_bytes(), Sha256::digest(&body));
        [self.magic, &version[..], &digest, &body].concat()
    }

    /// Whether `bytes` claim to be of this format and version.
    pub fn labels(&self, bytes: &[u8]) -> bool {
        let rest = bytes.strip_prefix(self.magic);
        rest.is_some_and(|rest| rest.starts_with(&self.version.to_le_bytes()))
    }

    /// The error completes "it is ...".
    pub fn open<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8]) -> Result<T, String> {
        let damaged = || "damaged or cut short".to_owned();
        let rest = bytes.strip_prefix(self.magic).ok_or_else(damaged)?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let version = u32::from_le_bytes(*version);
        if version != self.version {
            return Err(format!("of version {version}, not {}", self.version));
        }
        let (digest, body) = rest.split_first_chunk::<32>().ok_or_else(damaged)?;
        if Sha256::digest(body)[..] != digest[..] {
            return Err(damaged());
        }
        postcard::from_bytes(body).map_err(|_| damaged())
    }
}
