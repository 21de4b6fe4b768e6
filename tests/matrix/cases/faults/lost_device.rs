//! The device is lost with work in flight, and with the only copy of a buffer's bytes.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::layer::Layer;
use super::trial::Fallible;
use super::{Fault, Saboteur};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![Alone: by_the_layer, by_a_kernel_that_traps];

fn by_the_layer() {
    let bystander = cpu_as_well();
    let (layer, f) = (Layer::install(), Fixture::new());
    let memory = f.allocate(Kind::Device, PAGE);
    let idle = layer.strikes();
    let lose = || layer.arm(Fault::Loss, 0);
    survive(&f, fill(memory.start, &[1], PAGE), lose, bystander);
    assert!(layer.strikes() > idle);
    drop(memory);
    drop(f);
    eventually("the driver got everything back", || layer.bytes_held() == 0);
}

fn by_a_kernel_that_traps() {
    let (bystander, f) = (cpu_as_well(), Fixture::new());
    let kernel = f.kernel("trap_now");
    let trap = launch(*kernel, Grid::line(1), Vec::new());
    survive(&f, trap, || (), bystander);
}

/// Has the loader take the CPU's adapter too, unless that is the column's own.
fn cpu_as_well() -> bool {
    let own = column_adapter();
    if own != "cpu" {
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::set_var("FERRULE_ADAPTERS", format!("{own},cpu")) };
    }
    own != "cpu"
}

/// The device is gone once `lose` has been called and `fatal` has had its turn.
fn survive(f: &Fixture, fatal: Command, lose: impl FnOnce(), has_bystander: bool) {
    static CALLED_BACK: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" fn note(_: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        CALLED_BACK.store(true, SeqCst);
    }

    let bystander = has_bystander.then(|| Fixture::of_adapter("cpu"));
    let kept = bystander
        .as_ref()
        .map(|fixture| fixture.memory(Kind::Device, &[5; PAGE]));
    let (data, spared) = (noise(MIB), noise(MIB));
    let (home, target) = (HostMemory::new(1, &data), HostMemory::new(0, &spared));
    let buffer = ManuallyDrop::new(f.buffer_over(&home));
    f.queue.run(fill_buffer(**buffer, 0, &[7], MIB));
    let is_home = home.bytes()[0] == 7;
    let (memory, other) = (
        f.memory(Kind::Device, &data),
        f.new_queue(QueueFlags::empty()),
    );

    let gate = f.queue.gate();
    let failed = f.queue.submit(fatal, &[]);
    let pending = f.queue.submit(copy(target.start(), memory.start, MIB), &[]);
    let dependent = other.submit(fill(memory.start, &[2], PAGE), &[*failed]);
    let task = other.submit(host_task(|| panic!("it ran")), &[*dependent]);
    let complete = ExecutionInfo::COMPLETE;
    ok!(urEventSetCallback(*task, complete, Some(note), null_mut()));
    lose();
    gate.open();

    for event in [&failed, &pending, &dependent, &task] {
        gives!(IN_EVENT_LIST_EXEC_STATUS, urEventWait(1, &event.0));
        assert_eq!(event.status(), EventStatus::ERROR);
    }
    eventually("the callback came", || CALLED_BACK.load(SeqCst));
    gives!(DEVICE_LOST, urQueueFinish(*f.queue));
    assert_ne!(ur!(urQueueFinish(*other)), Status::SUCCESS);
    let fresh = f.new_queue(QueueFlags::empty());
    let download = fresh.try_run(copy(target.start(), memory.start, MIB));
    assert_eq!(download, Err(Status::DEVICE_LOST), "{}", last_error());
    assert_bytes(target.bytes(), &spared);

    if is_home {
        ok!(urMemRelease(**buffer));
    } else {
        gives!(DEVICE_LOST, urMemRelease(**buffer));
        assert_bytes(home.bytes(), &data);
    }
    home.protect(libc::PROT_NONE);

    if let Some((cpu, kept)) = bystander.as_ref().zip(kept) {
        cpu.queue.run(fill(kept.start, &[6], 8));
        assert_bytes(&kept.part(0, 16), &[[6; 8], [5; 8]].concat());
    }
}
