use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use ur_api::Result;
use ur_api::backend::{
    Block, Command, Device, MemoryKind, Place, Priority, Region, Stream, StreamRole,
};

pub const MIB: usize = 1 << 20;

/// The device as it is, and as a discrete GPU with every difficulty.
pub const GUISES: [&str; 2] = ["", "discrete,incoherent,uncalibrated"];

/// Gives the calling test the driver to itself, until its thread ends. The validation layer
/// crashes if one thread opens or closes a device while another is using one.
fn take_turn() {
    static DRIVER: Mutex<()> = Mutex::new(());
    thread_local!(static TURN: MutexGuard<'static, ()> = DRIVER.lock());
    TURN.with(|_| ());
}

pub fn open_all(switches: &str) -> Vec<Result<Arc<dyn Device>>> {
    take_turn();
    let always = std::env::var("FERRULE_VULKAN_TESTING").unwrap_or("validate".into());
    ferrule_vulkan::testing::open(&format!("{always},{switches}"))
}

pub fn skip(reason: &str) {
    eprintln!("skipped: {reason}");
}

/// Bytes with no zero and no short period.
pub fn noise(size: usize, seed: usize) -> Vec<u8> {
    let byte = |at: usize| ((at + seed * 7919).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 255 + 1;
    (0..size).map(|at| byte(at) as u8).collect()
}

pub struct Rig(pub Arc<dyn Device>);

impl Rig {
    pub fn open(switches: &str) -> Self {
        Self(open_all(switches).remove(0).unwrap())
    }

    pub fn try_allocate(&self, kind: MemoryKind, size: usize) -> Result<Held> {
        self.0.allocate(kind, size).map(|block| self.hold(block))
    }

    pub fn allocate(&self, kind: MemoryKind, size: usize) -> Held {
        self.try_allocate(kind, size).unwrap()
    }

    pub fn hold(&self, block: Block) -> Held {
        Held(block, self.0.clone())
    }

    pub fn queue(&self) -> Queue {
        self.stream(StreamRole::Queue(Priority::Normal))
    }

    pub fn stream(&self, role: StreamRole) -> Queue {
        Queue(self.0.create_stream(role).unwrap())
    }

    pub fn write(&self, to: Place, bytes: &[u8]) {
        let mut staging = self.allocate(MemoryKind::Staging, bytes.len().next_multiple_of(4096));
        staging.bytes()[..bytes.len()].copy_from_slice(bytes);
        let stream = self.stream(StreamRole::Staging);
        stream.copy(Region::line(to, bytes.len()), staging.line(0, bytes.len()));
        stream.finish().unwrap();
    }

    pub fn read(&self, from: Place, size: usize) -> Vec<u8> {
        let mut staging = self.allocate(MemoryKind::Staging, size.next_multiple_of(4096));
        let stream = self.stream(StreamRole::Staging);
        stream.copy(staging.line(0, size), Region::line(from, size));
        stream.finish().unwrap();
        staging.bytes()[..size].to_vec()
    }
}

/// A block that is freed when dropped. Tests finish their streams before that.
pub struct Held(Block, Arc<dyn Device>);

impl Held {
    pub fn at(&self, offset: usize) -> Place {
        self.0.start.advance(offset)
    }

    pub fn line(&self, offset: usize, size: usize) -> Region {
        Region::line(self.at(offset), size)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the host can touch the whole block.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.host.unwrap().as_ptr(), self.0.size) }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: the block is this device's, and idle.
        unsafe { self.1.free(Block { ..self.0 }) }.unwrap();
    }
}

pub struct Queue(Box<dyn Stream>);

impl Queue {
    pub fn try_submit(&self, command: Command<'_>) -> Result<()> {
        // SAFETY: each test keeps its memory until it has finished the stream.
        unsafe { self.0.submit(&command) }
    }

    pub fn copy(&self, to: Region, from: Region) {
        self.try_submit(Command::Copy { to, from }).unwrap();
    }

    pub fn fill(&self, to: Region, pattern: &[u8]) {
        self.try_submit(Command::Fill { to, pattern }).unwrap();
    }
}

impl Deref for Queue {
    type Target = dyn Stream;

    fn deref(&self) -> &dyn Stream {
        &*self.0
    }
}

#[track_caller]
pub fn assert_same(found: &[u8], expected: &[u8]) {
    assert_eq!(found.len(), expected.len());
    if found != expected {
        let at = found
            .iter()
            .zip(expected)
            .position(|(a, b)| a != b)
            .unwrap();
        panic!("byte {at} is {}, not {}", found[at], expected[at]);
    }
}
