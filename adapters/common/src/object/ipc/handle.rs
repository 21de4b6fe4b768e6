//! The bytes that a program carries from one process to another.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;

use ur_api::{Result, ensure, error};

use crate::object::device::Device;

/// The last byte is the version of the handle and of the messages.
const MAGIC: [u8; 7] = *b"FRipc\0\x01";

/// Random bytes.
pub type Nonce = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Memory,
    PhysicalMemory,
    Event,
}

/// What an importer must agree on with the exporter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Subject {
    magic: [u8; 7],
    kind: u8,
    /// The start of its name.
    adapter: [u8; 24],
    /// Zero for an event, and for a device that has no UUID.
    device: [u8; 16],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct IpcHandle {
    pub(super) subject: Subject,
    /// Names the exporter's socket.
    pub server: Nonce,
    pub(super) secret: Nonce,
}

// SAFETY: it is only arrays of bytes, so it has no padding and any bytes are valid.
unsafe impl bytemuck::Zeroable for IpcHandle {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for IpcHandle {}

impl Subject {
    pub fn new(kind: Kind, device: &Device) -> Self {
        let (mut adapter, name) = ([0; 24], device.platform.adapter.name().bytes());
        (adapter.iter_mut().zip(name)).for_each(|(slot, byte)| *slot = byte);
        let uuid = device.description().uuid.filter(|_| kind != Kind::Event);
        Self {
            magic: MAGIC,
            kind: kind as u8,
            adapter,
            device: uuid.unwrap_or_default(),
        }
    }
}

impl IpcHandle {
    /// Checks what can be checked without asking the exporter.
    pub fn check(&self, kind: Kind, device: &Device) -> Result<()> {
        let (theirs, ours) = (self.subject, Subject::new(kind, device));
        ensure!(
            theirs.magic == ours.magic,
            INVALID_VALUE,
            "the handle is damaged, or is from another release of Ferrule"
        );
        ensure!(self.is(kind), INVALID_VALUE, "it is no {kind:?} handle");
        ensure!(
            theirs.adapter == ours.adapter,
            INVALID_VALUE,
            "the handle is from the adapter {:?}",
            String::from_utf8_lossy(&theirs.adapter).trim_end_matches('\0')
        );
        ensure!(
            theirs.device == ours.device,
            INVALID_DEVICE,
            "the handle is for another device"
        );
        Ok(())
    }

    pub(super) fn is(&self, kind: Kind) -> bool {
        self.subject.kind == kind as u8
    }
}

pub(super) fn nonce() -> Result<Nonce> {
    let mut nonce = Nonce::default();
    let filled = rustix::rand::getrandom(&mut nonce, rustix::rand::GetRandomFlags::empty());
    filled.map_err(|cause| error!(OUT_OF_RESOURCES, "getrandom: {cause}"))?;
    Ok(nonce)
}

/// An abstract name, which leaves no file behind.
pub(super) fn socket_address(server: Nonce) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("ferrule-{:032x}", u128::from_le_bytes(server)))
}
