//! The life of a process: forks, exits, and starting the loader again.

pub mod exit;
mod fork;

use crate::client::command::*;
use crate::client::*;

tests![Alone: init_and_teardown_repeat];

fn fill_and_check(f: &Fixture) {
    let (memory, pattern) = (f.allocate(Kind::Device, 40), noise(4));
    f.queue.run(fill(memory.start, &pattern, 40));
    assert_repeats(&memory.bytes(), &pattern);
}

fn init_and_teardown_repeat() {
    fill_and_check(&Fixture::new());
    let (adapter, kept) = (Fixture::new().adapter, Fixture::new());
    let references = adapter.references();
    for _ in 0..20 {
        let (bytes, memory) = (noise(MIB), kept.allocate(Kind::Device, MIB));
        kept.queue.push(copy(memory.start, Ptr::of(&bytes), MIB));
        ok!(urLoaderTearDown());
        gives!(UNINITIALIZED, urAdapterGet(0, null_mut(), &mut 0));
        ok!(urLoaderInit(
            DeviceInitFlags::empty(),
            LoaderConfigHandle::NULL
        ));
        assert_eq!(adapter.references(), references);
        assert_bytes(&memory.bytes(), &bytes);
        fill_and_check(&Fixture::new());
    }
}
