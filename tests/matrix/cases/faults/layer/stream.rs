//! Streams and marks, and how far the object model has seen each stream get.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use ur_api::backend::{Command, Description, Mark, Stream};
use ur_api::ur::Status;
use ur_api::{Result, ensure};

use super::program::unlayered;
use super::{Layer, Over, admit, admit_hungry, use_block};

pub struct LayerStream {
    stream: Over<Box<dyn Stream>>,
    runs_on_host: bool,
    submitted: AtomicU64,
    waits: AtomicU64,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    ended: AtomicU64,
    /// The numbered waits for other streams that are not known to be over. Whoever sees this stream
    /// get past one has seen the other stream get there too.
    waits: Mutex<VecDeque<(u64, Position)>>,
}

thread_local! {
    /// What this thread has given to streams, while it is being watched.
    static STARTED: RefCell<Option<Vec<Position>>> = const { RefCell::new(None) };
}

impl Layer {
    /// Makes a call. If it fails, asserts that it has waited for all that it gave to the driver.
    #[track_caller]
    pub fn assert_quiet_on_failure(call: impl FnOnce() -> Status) -> Status {
        STARTED.set(Some(Vec::new()));
        let status = call();
        let is_quiet = STARTED.take().iter().flatten().all(Position::has_ended);
        assert!(
            status == Status::SUCCESS || is_quiet,
            "a call gave {status:?} with its work still running"
        );
        status
    }
}

/// The moment when a stream has run so many commands.
#[derive(Clone)]
pub struct Position {
    commands: u64,
    waits: u64,
    progress: Arc<Progress>,
}

struct LayerMark {
    mark: Over<Arc<dyn Mark>>,
    position: Position,
    was_polled: AtomicBool,
}

impl Position {
    pub fn has_ended(&self) -> bool {
        self.progress.ended.load(SeqCst) >= self.commands
    }

    fn note_ended(&self) {
        // One at a time, so that nobody goes on while another thread is halfway along the waits.
        static NOTING: Mutex<()> = Mutex::new(());
        let _turn = NOTING.lock().unwrap();
        let mut ended = vec![self.clone()];
        while let Some(position) = ended.pop() {
            position.progress.ended.fetch_max(position.commands, SeqCst);
            let mut waits = position.progress.waits.lock().unwrap();
            let over = waits.partition_point(|(number, _)| *number < position.waits);
            ended.extend(waits.drain(..over).map(|(_, awaited)| awaited));
        }
    }
}

impl LayerStream {
    pub fn new(stream: Box<dyn Stream>, device: &Description) -> Self {
        Self {
            stream: Over::new("stream", stream),
            runs_on_host: device.transfers.runs_on_host,
            submitted: AtomicU64::new(0),
            waits: AtomicU64::new(0),
            progress: Arc::default(),
        }
    }

    fn position(&self) -> Position {
        Position {
            commands: self.submitted.load(SeqCst),
            waits: self.waits.load(SeqCst),
            progress: self.progress.clone(),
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
        STARTED.with_borrow_mut(|started| {
            started.iter_mut().for_each(|all| all.push(self.position()))
        });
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
        let LayerMark { mark, position, .. } =
            (mark as &dyn Any).downcast_ref().expect("it is layered");
        self.stream.inner.wait_for(&*mark.inner)?;
        let mut waits = self.progress.waits.lock().unwrap();
        waits.push_back((self.waits.fetch_add(1, SeqCst), position.clone()));
        Ok(())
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
