//! The inputs of a link as one binary, for a program that wants to keep what it has built.

use ur_api::{Result, ensure, error};

use crate::sealed::Format;

const FORMAT: Format = Format {
    magic: b"FRBUNDLE",
    version: 1,
};

/// A single binary stays as it is.
pub fn pack(binaries: &[&[u8]]) -> Vec<u8> {
    match binaries {
        [only] => only.to_vec(),
        several => FORMAT.seal(&several),
    }
}

/// What is no bundle is a single binary.
pub fn unpack(binary: &[u8]) -> Result<Vec<&[u8]>> {
    if !binary.starts_with(FORMAT.magic) {
        return Ok(vec![binary]);
    }
    let binaries: Vec<_> = FORMAT
        .open(binary)
        .map_err(|fault| error!(INVALID_BINARY, "the binary is {fault}"))?;
    ensure!(!binaries.is_empty(), INVALID_BINARY, "the binary is empty");
    Ok(binaries)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTS: [&[u8]; 3] = [b"first", b"", b"\xff\x00third"];

    #[test]
    fn binaries_come_out_as_they_went_in() {
        assert_eq!(pack(&PARTS[..1]), PARTS[0]);
        for count in 1..=PARTS.len() {
            assert_eq!(unpack(&pack(&PARTS[..count])).unwrap(), PARTS[..count]);
        }
    }

    #[test]
    fn a_bundle_of_version_1_is_read_and_written_as_ever() {
        let fixture = include_bytes!("bundle-version-1.bin");
        assert_eq!(unpack(fixture).unwrap(), PARTS);
        assert_eq!(pack(&PARTS), fixture);
    }

    #[test]
    fn a_bundle_that_is_cut_or_changed_anywhere_is_refused() {
        let bundle = pack(&PARTS);
        for at in FORMAT.magic.len()..bundle.len() {
            let mut changed = bundle.clone();
            changed[at] ^= 1;
            assert!(unpack(&bundle[..at]).is_err() && unpack(&changed).is_err());
        }
    }

    /// Each body is sealed anew, since damage would not get past the digest.
    #[test]
    fn a_fuzzed_body_is_refused_or_is_a_list_of_binaries() {
        use sha2::{Digest, Sha256};
        let bundle = pack(&PARTS);
        let (head, body) = (&bundle[..12], &bundle[12 + 32..]);
        ferrule_fuzz::fuzz(&[body], |body| {
            let sealed = [head, &Sha256::digest(body), body].concat();
            unpack(&sealed).is_ok_and(|binaries| {
                assert!(!binaries.is_empty() && binaries.concat().len() < body.len());
                true
            })
        });
    }
}
