//! When memory runs short, whatever is only cached gives way before a call fails.

use super::layer::Layer;
use super::scenarios;
use super::trial::{Fault, Trial};
use crate::client::command::*;
use crate::client::*;

tests![Alone:
    cached_blocks_give_way_to_every_scenario,
    staging_shrinks_and_grows_again,
    staging_gives_way_to_an_allocation,
    a_command_that_lacks_memory_does_not_wait_for_its_own_queue,
];

fn cached_blocks_give_way_to_every_scenario() {
    let layer = Layer::install();
    for scenario in scenarios::all() {
        case!("{}", scenario.name);
        let trial = Trial::new(&layer, Fault::Shortage, scenario.devices);
        // A pool that no scenario draws from, so that only trimming it makes room.
        let hoard = trial.f.new_pool(UsmPoolFlags::empty());
        drop(trial.f.try_allocate(Kind::Device, null(), *hoard, 48 * MIB));
        assert!(layer.bytes_held() >= 48 * MIB, "the block is not cached");
        layer.limit_memory(48 * MIB - 1);
        assert_eq!((scenario.run)(&trial), Ok(()));
        layer.limit_memory(usize::MAX);
    }
}

fn round_trip(memory: &Memory) {
    let bytes = noise(memory.size);
    memory.store(&bytes);
    assert_bytes(&memory.bytes(), &bytes);
}

/// Device memory of a fixture whose transfers are staged, and the size of a whole ring.
fn staged(f: &Fixture) -> (Memory<'_>, usize) {
    let memory = f.allocate(Kind::Device, MIB);
    round_trip(&memory);
    match f.counter(ext::DEVICE_INFO_STAGING_BYTES_PINNED) {
        0 => skip!("the device stages nothing"),
        ring => (memory, ring),
    }
}

fn staging_shrinks_and_grows_again() {
    let layer = Layer::install();
    let (_, ring) = staged(&Fixture::new());
    let f = Fixture::new();
    let (memory, pinned) = (
        f.allocate(Kind::Device, MIB),
        ext::DEVICE_INFO_STAGING_BYTES_PINNED,
    );

    layer.limit_memory(layer.bytes_held());
    let bytes = noise(MIB);
    let (upload, call) = (copy(memory.start, Ptr::of(&bytes), MIB), Call::on(*f.queue));
    let blocking = true;
    upload.expect(Status::OUT_OF_DEVICE_MEMORY, Call { blocking, ..call });

    layer.limit_memory(layer.bytes_held() + 100 * KIB);
    round_trip(&memory);

    layer.limit_memory(usize::MAX);
    round_trip(&memory);
    assert_eq!(f.counter(pinned), ring);
}

fn staging_gives_way_to_an_allocation() {
    let (layer, f) = (Layer::install(), Fixture::new());
    let (memory, ring) = staged(&f);
    layer.limit_memory(layer.bytes_held());
    let _large = f.allocate(Kind::Device, ring / 2);
    round_trip(&memory);
}

/// A released buffer is freed after its commands, and the search for memory waits for such frees.
fn a_command_that_lacks_memory_does_not_wait_for_its_own_queue() {
    let (layer, f) = (Layer::install(), Fixture::new());
    let (context, device, gate) = (f.context.0.0 as usize, f.device.0 as usize, f.queue.gate());
    f.queue.push(host_task(move || {
        let (context, device) = (ContextHandle(context as _), DeviceHandle(device as _));
        gives!(
            OUT_OF_DEVICE_MEMORY,
            urUSMDeviceAlloc(
                context,
                device,
                null(),
                UsmPoolHandle::NULL,
                64 * MIB,
                &mut null_mut()
            )
        );
    }));
    f.queue
        .push(fill_buffer(*f.buffer(&noise(PAGE)), 0, &[1], PAGE));
    layer.limit_memory(layer.bytes_held() + MIB);
    gate.open();
    f.queue.finish();
}
