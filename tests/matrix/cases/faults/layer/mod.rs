//! A layer between the object model and any backend, which fails calls on demand.
//!
//! It also holds the object model to the backend traits' contract: it panics if a block is freed
//! twice or under a command, or a stream is dropped at work. A wait or a release that it fails is
//! still carried out, since the device beneath is sound.

mod device;
mod program;
mod stream;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use ur_api::backend::{Block, Place};
use ur_api::{Result, bail, ensure};

use super::{Census, Fault, Saboteur};
use crate::client::*;
use stream::Position;

/// The controls, which act on the whole process.
#[derive(Clone, Copy)]
pub struct Layer;

struct State {
    /// The fault to come, and how many calls it spares first.
    fault: Option<(Fault, u64)>,
    strikes: u64,
    memory_limit: usize,
    /// The work-items that each kernel allows in a launch, and the most that one has had since.
    launch_limit: usize,
    largest_launch: usize,
    /// Each live block's size, and the commands that have named it.
    blocks: BTreeMap<(u64, usize), (usize, Vec<Position>)>,
    /// How many of each other kind of object are alive.
    objects: BTreeMap<&'static str, usize>,
}

static STATE: Mutex<State> = Mutex::new(State {
    fault: None,
    strikes: 0,
    memory_limit: usize::MAX,
    launch_limit: usize::MAX,
    largest_launch: 0,
    blocks: BTreeMap::new(),
    objects: BTreeMap::new(),
});

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

impl Layer {
    /// The driver refuses every fill of device memory with this pattern, whichever call comes first.
    pub const DOOMED: &[u8] = b"doom";

    /// Goes beneath the column's adapter, in a process that has made no call yet.
    pub fn install() -> Self {
        ferrule_adapter::internal::INTERPOSER.get_or_init(|| {
            |adapter, device| match adapter == column_adapter() {
                true => device::over(device),
                false => device,
            }
        });
        drop(Fixture::new());
        if !Self::is_installed() {
            skip!("the layer cannot reach into an adapter's own library");
        }
        Self
    }

    pub fn is_installed() -> bool {
        state().objects.contains_key(device::NAME)
    }

    /// Refuses whatever needs memory, if the driver would then hold more than this of all kinds.
    pub fn limit_memory(self, bytes: usize) {
        state().memory_limit = bytes;
    }

    pub fn limit_launches(self, items: usize) {
        let mut state = state();
        (state.launch_limit, state.largest_launch) = (items, 0);
    }

    pub fn largest_launch(self) -> usize {
        state().largest_launch
    }

    pub fn bytes_held(self) -> usize {
        state().bytes_held()
    }
}

impl Saboteur for Layer {
    fn arm(&self, fault: Fault, spared: u64) {
        state().fault = Some((fault, spared));
    }

    fn heal(&self) {
        state().fault = None;
    }

    fn strikes(&self) -> u64 {
        state().strikes
    }

    fn lost_work_ends(&self) -> bool {
        true
    }

    fn census(&self) -> Census {
        let state = state();
        let objects = state.objects.iter().map(|(name, count)| (*name, *count));
        objects.chain([("block", state.blocks.len())]).collect()
    }
}

impl State {
    fn bytes_held(&self) -> usize {
        self.blocks.values().map(|(size, _)| size).sum()
    }

    fn strike(&mut self, call: &str, needs_memory: bool) -> Result<()> {
        let fault = match &mut self.fault {
            None => return Ok(()),
            Some((Fault::Shortage, _)) if !needs_memory => return Ok(()),
            Some((_, spared @ 1..)) => {
                *spared -= 1;
                return Ok(());
            }
            Some((fault, _)) => *fault,
        };
        self.fault.take_if(|_| fault != Fault::Loss);
        self.strikes += 1;
        case!("`{call}` fails");
        match fault {
            Fault::Passing => bail!(ADAPTER_SPECIFIC, "`{call}` was made to fail"),
            Fault::Loss => bail!(DEVICE_LOST, "`{call}` found the device lost"),
            Fault::Shortage => bail!(OUT_OF_DEVICE_MEMORY, "`{call}` was denied memory"),
        }
    }
}

/// Counts a call that needs no memory, and fails it if its time has come.
fn admit(call: &str) -> Result<()> {
    state().strike(call, false)
}

/// Likewise for a call that needs some memory for itself, and `bytes` for its caller.
fn admit_hungry(call: &str, bytes: usize) -> Result<()> {
    let mut state = state();
    state.strike(call, true)?;
    ensure!(
        state.bytes_held() + bytes <= state.memory_limit,
        OUT_OF_DEVICE_MEMORY,
        "`{call}` found no room"
    );
    Ok(())
}

fn key(place: Place) -> (u64, usize) {
    (place.block, place.address - place.offset)
}

fn enter_block(block: &Block, held: usize) {
    state().blocks.insert(key(block.start), (held, Vec::new()));
}

fn use_block(place: Place, by: &Position) {
    if let Some((_, uses)) = state().blocks.get_mut(&key(place)) {
        uses.retain(|position| !position.has_ended());
        uses.push(by.clone());
    }
}

fn remove_block(block: &Block) {
    let entry = state().blocks.remove(&key(block.start));
    let (_, uses) = entry.expect("a block is freed once");
    assert!(
        uses.iter().all(Position::has_ended),
        "{block:?} is freed under a command"
    );
}

/// One of the backend's objects, counted while it lives.
#[derive(Debug)]
struct Over<T> {
    inner: T,
    name: &'static str,
}

impl<T> Over<T> {
    fn new(name: &'static str, inner: T) -> Self {
        *state().objects.entry(name).or_default() += 1;
        Self { inner, name }
    }
}

impl<T: ?Sized + 'static> Over<Arc<T>> {
    /// The backend's own object, which it will know by its type.
    fn beneath(object: &dyn Any) -> &T {
        &object.downcast_ref::<Self>().expect("it is layered").inner
    }
}

impl<T> Drop for Over<T> {
    fn drop(&mut self) {
        let objects = &mut state().objects;
        let count = objects.remove(self.name).expect("it was counted") - 1;
        objects.extend((count != 0).then_some((self.name, count)));
    }
}
