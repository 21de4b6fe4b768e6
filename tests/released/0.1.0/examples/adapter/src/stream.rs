//! A stream is a ring of packets, with an engine of its own at the other end.

use std::any::Any;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use ur_api::backend::{Command, Mark, Stream};
use ur_api::{Result, bail, error};

use crate::engine::{Fence, Packet};

/// As with a driver, a caller that gets this far ahead is held back, which bounds the backlog.
const RING_SIZE: usize = 4096;

pub struct Ring(SyncSender<Packet>);

impl Ring {
    /// The engine's thread sleeps while the ring is empty, and ends when it is dropped.
    pub fn start() -> Result<Self> {
        let (ring, packets) = sync_channel::<Packet>(RING_SIZE);
        let engine = move || {
            for packet in packets {
                // SAFETY: `submit` was promised that the memory lasts until the command ends.
                unsafe { packet.run() };
            }
        };
        match thread::Builder::new()
            .name("example-engine".into())
            .spawn(engine)
        {
            Ok(_) => Ok(Self(ring)),
            Err(cause) => bail!(OUT_OF_RESOURCES, "starting an engine: {cause}"),
        }
    }

    fn push(&self, packet: Packet) -> Result<()> {
        self.0
            .send(packet)
            .map_err(|_| error!(DEVICE_LOST, "the engine has stopped"))
    }
}

impl Stream for Ring {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        match *command {
            Command::Copy { to, from } => self.push(Packet::Copy { to, from }),
            Command::Fill { to, pattern } => self.push(Packet::Fill {
                to,
                pattern: pattern.to_vec(),
            }),
            // Shared memory never moves, so there is nothing to hint at.
            Command::Prefetch { .. } | Command::Advise { .. } => Ok(()),
            _ => bail!(UNSUPPORTED_FEATURE, "the card cannot run {command:?}"),
        }
    }

    fn mark(&self, _timed: bool) -> Result<Arc<dyn Mark>> {
        let fence = Fence::default();
        self.push(Packet::Signal(fence.clone()))?;
        Ok(Arc::new(fence))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        match (mark as &dyn Any).downcast_ref::<Fence>() {
            Some(fence) => self.push(Packet::Wait(fence.clone())),
            None => bail!(INVALID_EVENT, "the mark is not this adapter's"),
        }
    }

    fn finish(&self) -> Result<()> {
        self.mark(false)?.wait()
    }
}

impl Mark for Fence {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.0.get().is_some())
    }

    fn wait(&self) -> Result<()> {
        self.0.wait();
        Ok(())
    }

    fn time(&self) -> Result<u64> {
        Ok(*self.0.wait())
    }
}
