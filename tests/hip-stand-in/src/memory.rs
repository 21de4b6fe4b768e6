//! Every allocation, found by any address in it.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::Code;
use crate::api::virtual_memory;
use crate::call::{Outcome, misuse, require};
use crate::device::{self, Gpu};
use crate::mapping::Mapping;

/// How many freed allocations keep their addresses, so that a use of them is recognised.
const QUARANTINE: usize = 256;
const PINNED_MEMORY: usize = 16 << 30;
const ADDRESS_SPACE: usize = 16 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pinned,
    Managed,
    Registered,
    /// Addresses for physical memory to be mapped at.
    Reserved,
}

pub struct Allocation {
    pub kind: Kind,
    pub gpu: &'static Gpu,
    pub size: usize,
    pub flags: u32,
    /// The address that the device knows. For registered memory it is not the host's.
    pub device_address: usize,
    /// Where the bytes are. For device memory the program never learns it.
    pub storage: usize,
    /// Where they have moved to, once another process can open them.
    pub exported: Mutex<Option<File>>,
    mappings: Vec<Mapping>,
}

impl Allocation {
    fn require_unused(self: &Arc<Self>, address: usize) -> Outcome {
        require!(
            Arc::strong_count(self) == self.names().count(),
            INVALID_VALUE,
            "an unfinished command uses {address:#x}"
        );
        Ok(())
    }

    /// The addresses by which a program may name its first byte.
    fn names(&self) -> impl Iterator<Item = usize> + use<> {
        let host = (self.kind == Kind::Registered).then_some(self.storage);
        host.into_iter().chain([self.device_address])
    }
}

/// An address inside an allocation. A command holds one for as long as it uses the memory.
pub struct Pointer {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
}

struct Heap {
    live: BTreeMap<usize, Arc<Allocation>>,
    freed: VecDeque<Arc<Allocation>>,
    count: usize,
    /// The bytes in use on each device, then on the host, and then those that are only reserved.
    used: [usize; 4],
    limit: usize,
}

static HEAP: RwLock<Heap> = RwLock::new(Heap {
    live: BTreeMap::new(),
    freed: VecDeque::new(),
    count: 0,
    used: [0; 4],
    limit: usize::MAX,
});

/// The entry of [`Heap::used`] that such memory counts in, and its capacity.
fn account(kind: Kind, gpu: &Gpu) -> (usize, usize) {
    match kind {
        Kind::Device => (gpu.ordinal as usize, device::MEMORY),
        Kind::Reserved => (device::GPUS.len() + 1, ADDRESS_SPACE),
        _ => (device::GPUS.len(), PINNED_MEMORY),
    }
}

impl Heap {
    fn room(&self, kind: Kind, gpu: &Gpu) -> usize {
        let (account, capacity) = account(kind, gpu);
        capacity.min(self.limit).saturating_sub(self.used[account])
    }

    /// The last allocation that meets `first..=last`, and where it starts.
    fn meeting(&self, first: usize, last: usize) -> Option<(usize, &Arc<Allocation>)> {
        let (&start, allocation) = self.live.range(..=last).next_back()?;
        (start + allocation.size > first).then_some((start, allocation))
    }

    fn add(&mut self, kind: Kind, size: usize, flags: u32, host: usize) -> Outcome<usize> {
        require!(size > 0, INVALID_VALUE, "the size is zero");
        let gpu = Gpu::current();
        if size > self.room(kind, gpu) {
            return Err(Code::OUT_OF_MEMORY.into());
        }
        let mappings = match kind {
            Kind::Device => vec![Mapping::reserve(size)?, Mapping::storage(size)?],
            Kind::Pinned | Kind::Managed => vec![Mapping::storage(size)?],
            Kind::Registered => vec![Mapping::reserve(size)?],
            Kind::Reserved => vec![Mapping::reserve(size)?, Mapping::reserve(size)?],
        };
        let device_address = mappings[0].start;
        let storage = match kind {
            Kind::Device | Kind::Reserved => mappings[1].start,
            Kind::Pinned | Kind::Managed => device_address,
            Kind::Registered => host,
        };
        let allocation = Arc::new(Allocation {
            kind,
            gpu,
            size,
            flags,
            device_address,
            storage,
            exported: Mutex::new(None),
            mappings,
        });
        let entries = allocation.names().map(|name| (name, allocation.clone()));
        self.live.extend(entries);
        self.used[account(kind, gpu).0] += size;
        self.count += 1;
        Ok(device_address)
    }
}

pub fn allocate(kind: Kind, size: usize, flags: u32) -> Outcome<usize> {
    HEAP.write().add(kind, size, flags, 0)
}

pub fn register(host: usize, size: usize, flags: u32) -> Outcome {
    require!(host != 0, INVALID_VALUE, "the pointer is null");
    let mut heap = HEAP.write();
    let last = host.saturating_add(size.saturating_sub(1));
    require!(
        heap.meeting(host, last).is_none(),
        ALREADY_REGISTERED,
        "HIP already knows some of the {size} bytes at {host:#x}"
    );
    heap.add(Kind::Registered, size, flags, host).map(drop)
}

/// Frees the allocation that starts at `address`, which must be of one of these kinds.
pub fn free(address: usize, kinds: &[Kind]) -> Outcome {
    let mut heap = HEAP.write();
    let allocation = heap.live.get(&address);
    let allocation = allocation
        .ok_or_else(|| misuse!(INVALID_VALUE, "no live allocation starts at {address:#x}"))?;
    let kind = allocation.kind;
    require!(
        kinds.contains(&kind),
        INVALID_VALUE,
        "{address:#x} is {kind:?} memory, which another call frees"
    );
    // ROCm would wait here, but only for the streams of one device.
    allocation.require_unused(address)?;

    let allocation = allocation.clone();
    for name in allocation.names() {
        heap.live.remove(&name);
    }
    heap.used[account(kind, allocation.gpu).0] -= allocation.size;
    heap.count -= 1;
    allocation.mappings.iter().for_each(Mapping::revoke);
    allocation.exported.lock().take();
    if heap.freed.len() == QUARANTINE {
        heap.freed.pop_front();
    }
    heap.freed.push_back(allocation);
    Ok(())
}

/// Checks that no unfinished command uses the allocation that holds `address`.
pub fn require_unused(address: usize) -> Outcome {
    let heap = HEAP.read();
    heap.meeting(address, address)
        .map_or(Ok(()), |(_, allocation)| allocation.require_unused(address))
}

/// Looks at the allocation that holds `address`, and at the offset there, without using it.
pub fn inspect<T>(address: usize, look: impl FnOnce(&Allocation, usize) -> T) -> Option<T> {
    let heap = HEAP.read();
    let (start, allocation) = heap.meeting(address, address)?;
    Some(look(allocation, address - start))
}

/// Finds the `span` bytes that a command names. `None` is pageable memory.
pub fn resolve(address: usize, span: usize) -> Outcome<Option<Pointer>> {
    require!(address != 0, INVALID_VALUE, "a pointer is null");
    require!(span > 0, INVALID_VALUE, "the size is zero");
    let last = address.checked_add(span - 1);
    let last = last.ok_or_else(|| misuse!(INVALID_VALUE, "{span} bytes at {address:#x} wrap"))?;

    let heap = HEAP.read();
    let Some((start, allocation)) = heap.meeting(address, last) else {
        let holds = |allocation: &Arc<Allocation>| {
            address.wrapping_sub(allocation.device_address) < allocation.size
        };
        require!(
            !heap.freed.iter().any(holds),
            INVALID_VALUE,
            "{address:#x} has been freed"
        );
        return Ok(None);
    };
    let size = allocation.size;
    require!(
        start <= address && last - start < size,
        INVALID_VALUE,
        "{span} bytes at {address:#x} are not all within the {size} bytes at {start:#x}"
    );
    if allocation.kind == Kind::Reserved {
        virtual_memory::require_accessible(address, last)?;
    }
    Ok(Some(Pointer {
        allocation: allocation.clone(),
        offset: address - start,
    }))
}

pub fn free_bytes(gpu: &Gpu) -> usize {
    HEAP.read().room(Kind::Device, gpu)
}

pub fn limit(bytes: usize) {
    HEAP.write().limit = bytes;
}

pub fn count() -> usize {
    HEAP.read().count
}
