//! A device that is as late as it may be: a command runs only when somebody waits for it, or has
//! asked about it in vain.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use parking_lot::switch;
use ur_api::backend::*;
use ur_api::{Result, bail, ensure};

/// The number of a fill that the device refuses.
pub const REFUSED: u8 = 0xFF;
/// That of a fill that it starts, and then fails.
pub const BOTCHED: u8 = 0xFD;

thread_local! {
    /// The numbers of the commands that have run. All the threads of a schedule see the same.
    pub static RAN: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Lazy(Description);

#[derive(Default)]
struct LazyStream {
    line: Arc<Mutex<Line>>,
    is_submitting: AtomicBool,
}

#[derive(Default)]
struct Line {
    done: usize,
    pending: VecDeque<Item>,
}

enum Item {
    Fill(u8),
    Wait(LazyMark),
}

/// The point after this many items.
#[derive(Clone)]
struct LazyMark(Arc<Mutex<Line>>, usize);

impl Backend for Lazy {
    const NAME: &'static str = "lazy";

    fn open() -> Vec<Result<Arc<dyn Device>>> {
        let mut description = Description::default();
        description.transfers.longest_pattern = 1;
        vec![Ok(Arc::new(Self(description)))]
    }
}

impl Device for Lazy {
    fn description(&self) -> &Description {
        &self.0
    }

    fn allocate(&self, _: MemoryKind, _: usize) -> Result<Block> {
        bail!(OUT_OF_DEVICE_MEMORY, "it has none")
    }

    unsafe fn free(&self, _: Block) -> Result<()> {
        unreachable!("it gave no block")
    }

    fn create_stream(&self, _: StreamRole) -> Result<Box<dyn Stream>> {
        switch();
        Ok(Box::new(LazyStream::default()))
    }
}

impl LazyStream {
    fn push(&self, item: Item) {
        assert!(
            !self.is_submitting.swap(true, Relaxed),
            "two submit at once"
        );
        switch();
        self.line.lock().unwrap().pending.push_back(item);
        self.is_submitting.store(false, Relaxed);
    }

    fn end(&self) -> LazyMark {
        let line = self.line.lock().unwrap();
        LazyMark(self.line.clone(), line.done + line.pending.len())
    }
}

impl Stream for LazyStream {
    unsafe fn submit(&self, command: &Command<'_>) -> Result<()> {
        let Command::Fill { pattern, .. } = command else {
            unreachable!("the tests only fill")
        };
        ensure!(pattern[0] != REFUSED, OUT_OF_RESOURCES, "on demand");
        self.push(Item::Fill(pattern[0]));
        ensure!(pattern[0] != BOTCHED, OUT_OF_RESOURCES, "on demand");
        Ok(())
    }

    fn mark(&self, _: bool) -> Result<Arc<dyn Mark>> {
        switch();
        Ok(Arc::new(self.end()))
    }

    fn wait_for(&self, mark: &dyn Mark) -> Result<()> {
        let mark: &LazyMark = (mark as &dyn Any).downcast_ref().expect("one of ours");
        self.push(Item::Wait(mark.clone()));
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.end().wait()
    }
}

impl LazyMark {
    fn next_due(&self) -> Option<Item> {
        let mut line = self.0.lock().unwrap();
        (line.done < self.1).then(|| line.done += 1)?;
        line.pending.pop_front()
    }

    fn reach(&self) {
        while let Some(item) = self.next_due() {
            match item {
                Item::Fill(number) => RAN.with_borrow_mut(|ran| ran.push(number)),
                Item::Wait(mark) => mark.reach(),
            }
        }
    }
}

impl Mark for LazyMark {
    fn is_reached(&self) -> Result<bool> {
        switch();
        let is_reached = self.0.lock().unwrap().done >= self.1;
        self.reach();
        Ok(is_reached)
    }

    fn wait(&self) -> Result<()> {
        switch();
        self.reach();
        switch();
        Ok(())
    }

    fn time(&self) -> Result<u64> {
        Ok(0)
    }
}
