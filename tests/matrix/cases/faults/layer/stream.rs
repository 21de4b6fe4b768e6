//! Streams and marks, and how far the object model has seen each stream get.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ur_api::backend::{Command, Description, Mark, Stream};
use ur_api::{Result, ensure};

use super::program::unlayered;
use super::{Layer, Over, admit, admit_hungry, use_block};

pub struct LayerStream {
    stream: Over<Box<dyn Stream>>,
    runs_on_host: bool,
    submitted: AtomicU64,
    ended: Arc<AtomicU64>,
}

/// The moment when a stream has run so many commands.
#[derive(Clone)]
pub struct Position {
    commands: u64,
    ended: Arc<AtomicU64>,
}

struct LayerMark {
    mark: Over<Arc<dyn Mark>>,
    position: Position,
    was_polled: AtomicBool,
}

impl Position {
    pub fn has_ended(&self) -> bool {
        self.ended.load(SeqCst) >= self.commands
    }

    fn note_ended(&self) {
        self.ended.fetch_max(self.commands, SeqCst);
    }
}

impl LayerStream {
    pub fn new(stream: Box<dyn Stream>, device: &Description) -> Self {
        Self {
            stream: Over::new("stream", stream),
            runs_on_host: device.transfers.runs_on_host,
            submitted: AtomicU64::new(0),
            ended: Arc::default(),
        }
    }

    fn position(&self) -> Position {
        Position {
            commands: self.submitted.load(SeqCst),
            ended: self.ended.clone(),
        }
    }
}

impl Stream for LayerStream {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        admit_hungry("submit", 0)?;
        ensure!(
            !matches!(command, Command::Fill { pattern, .. } if *pattern == Layer::DOOMED),
            ADAPTER_SPECIFIC,
            "the fill was made to fail"
        );
        // SAFETY: the same contract.
        unsafe { self.stream.inner.submit(&unlayered(command)) }?;
        self.submitted
            .fetch_add(u64::from(!self.runs_on_host), SeqCst);
        let regions = match command {
            Command::Copy { to, from } => vec![to, from],
            Command::Fill { to, .. } => vec![to],
            _ => Vec::new(),
        };
        for region in regions {
            use_block(region.start, &self.position());
        }
        Ok(())
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Mark>> {
        admit_hungry("mark", 0)?;
        Ok(Arc::new(LayerMark {
            position: self.position(),
            mark: Over::new("mark", self.stream.inner.mark(timed)?),
            was_polled: AtomicBool::new(false),
        }))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        admit_hungry("wait_for", 0)?;
        let LayerMark { mark, .. } = (mark as &dyn Any).downcast_ref().expect("it is layered");
        self.stream.inner.wait_for(&*mark.inner)
    }

    fn flush(&self) -> Result<()> {
        admit("flush").and_then(|()| self.stream.inner.flush())
    }

    fn finish(&self) -> Result<()> {
        let position = self.position();
        self.stream.inner.finish()?;
        position.note_ended();
        admit("finish")
    }
}

impl Drop for LayerStream {
    fn drop(&mut self) {
        assert!(self.position().has_ended(), "a stream is dropped at work");
    }
}

impl LayerMark {
    fn reach(&self) -> Result<()> {
        self.mark.inner.wait().map(|()| self.position.note_ended())
    }
}

impl Mark for LayerMark {
    fn is_reached(&self) -> Result<bool> {
        // Only the first poll counts, or the number of calls would depend on the device's speed.
        if !self.was_polled.swap(true, SeqCst)
            && let Err(error) = admit("is_reached")
        {
            return self.reach().and(Err(error));
        }
        Ok(self.mark.inner.is_reached()? && self.reach().map(|()| true)?)
    }

    fn wait(&self) -> Result<()> {
        self.reach().and(admit("wait"))
    }

    fn time(&self) -> Result<u64> {
        admit("time").and(self.mark.inner.time())
    }
}
