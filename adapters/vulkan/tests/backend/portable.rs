//! Translated kernels, where the device's own features and limits matter.

use std::sync::Arc;

use ferrule_jit::Grid;
use ur_api::Result;
use ur_api::backend::{Command, Kernel, Launch, MemoryKind};
use ur_api::ur::Status;

use crate::rig::{Held, MIB, Queue, Rig, skip};

const GROUP: usize = 64;
/// Counts up to 3 in each work-item's own word.
const LOOP: &str = "%mine = PtrAccessChain global*u32 %out @GlobalLinearId; Branch %loop
    %loop: %old = AtomicIAdd u32 %mine 1:u32 0:u32 1:u32
    BranchConditional (ULessThan bool %old 2:u32) %loop %end; %end: Nop";

/// `None` if the device runs no such kernel.
fn open(switches: &str) -> Option<Rig> {
    let rig = Rig::open(switches);
    let found = rig.0.compiler().unwrap().identify();
    found
        .map_err(|why| skip(&why.to_string()))
        .ok()
        .map(|_| rig)
}

fn build(rig: &Rig, declarations: &str, body: &str) -> Result<Arc<dyn Kernel>> {
    let module = kernel_cases::kernel(declarations, body);
    let executable = ferrule_jit::compile(&[&module], &*rig.0.compiler().unwrap())?;
    rig.0.load_program(&[&executable.code])?.kernel(c"k0_main")
}

/// Launches `count` of the range's `groups`, from `first` on.
fn launch(
    queue: &Queue,
    kernel: &dyn Kernel,
    out: &Held,
    [first, count, groups]: [usize; 3],
) -> Result<()> {
    let grid = Grid {
        offset: [0; 3],
        size: [(groups * GROUP) as u64, 1, 1],
        groups: [groups as u32, 1, 1],
        first_group: [first as u32, 0, 0],
        dimensions: 1,
    };
    queue.try_submit(Command::Launch(Launch {
        kernel,
        dimensions: 1,
        groups: [count, 1, 1],
        group_size: [GROUP, 1, 1],
        offset: [0; 3],
        arguments: &[&out.at(0).address.to_ne_bytes(), &grid.to_bytes()],
        local_memory: 0,
    }))
}

#[test]
#[ignore = "needs a Vulkan device"]
fn only_an_old_lavapipe_is_refused() {
    let rig = Rig::open("");
    let (driver, found) = (
        &rig.0.description().driver_version,
        rig.0.compiler().unwrap().identify(),
    );
    match rig.0.description().name.starts_with("llvmpipe") && driver.as_str() < "Mesa 26" {
        true => assert!(
            found
                .unwrap_err()
                .to_string()
                .contains("lavapipe 26 or later")
        ),
        false => assert!(found.is_ok(), "{found:?}"),
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_device_without_doubles_runs_what_needs_none() {
    let Some(rig) = open("no-doubles") else {
        return;
    };
    assert!(!rig.0.description().compute.fp64);
    let power = |ty| {
        format!(
            "Store %out (ConvertFToU u32 (rint {ty} (pown {ty} (ConvertUToF {ty} (Load u32 %out)) 5:u32)))"
        )
    };
    let refusal = build(&rig, "", &power("f64")).unwrap_err();
    assert!(
        refusal
            .to_string()
            .ends_with("the device lacks shaderFloat64"),
        "{refusal}"
    );

    let body = format!(
        "BranchConditional (IEqual bool @GlobalLinearId 0:u64) %one %end; %one: {}; Branch %end; %end: Nop",
        power("f32")
    );
    let (kernel, out, queue) = (
        build(&rig, "", &body).unwrap(),
        rig.allocate(MemoryKind::Device, MIB),
        rig.queue(),
    );
    rig.write(out.at(0), &3u32.to_ne_bytes());
    launch(&queue, &*kernel, &out, [0, 1, 1])
        .and_then(|()| queue.finish())
        .unwrap();
    assert_eq!(rig.read(out.at(0), 4), 243u32.to_ne_bytes());
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_kernel_that_loops_gets_other_parts_once_it_has_been_timed() {
    let Some(rig) = open("discrete") else { return };
    let (kernel, queue) = (build(&rig, "", LOOP).unwrap(), rig.queue());
    let first = kernel.most_items_at_once();
    assert!((1 << 16..=1 << 20).contains(&first), "{first}");
    let out = rig.allocate(MemoryKind::Device, 4 * MIB);
    queue.fill(out.line(0, 4 * first), &[0]);
    launch(&queue, &*kernel, &out, [0, first / GROUP, first / GROUP])
        .and_then(|()| queue.finish())
        .unwrap();
    assert_eq!(
        rig.read(out.at(0), 4 * first),
        3u32.to_ne_bytes().repeat(first)
    );
    assert_ne!(kernel.most_items_at_once(), first);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn each_part_of_a_range_is_a_submission_of_its_own() {
    // With one submission to spend, small launches that are whole share it, and parts do not.
    for (groups, second) in [(1, Ok(())), (2, Err(Status::DEVICE_LOST))] {
        let Some(rig) = open("lose-after=1") else {
            return;
        };
        let (kernel, out, queue) = (
            build(&rig, "", LOOP).unwrap(),
            rig.allocate(MemoryKind::Device, MIB),
            rig.queue(),
        );
        launch(&queue, &*kernel, &out, [0, 1, groups]).unwrap();
        let launched = launch(&queue, &*kernel, &out, [groups - 1, 1, groups]);
        assert_eq!(launched.map_err(|error| error.status()), second);
        _ = queue.finish();
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn launches_in_flight_keep_a_stack_that_a_later_one_outgrew() {
    let Some(rig) = open("") else { return };
    let body = "%array = Variable private*u32[16384] Function
        %mine = PtrAccessChain global*u32 %out @GlobalLinearId; %old = Load u32 %mine
        Store (AccessChain private*u32 %array (ISub u32 16383:u32 %old)) (IAdd u32 %old 1:u32)
        ControlBarrier 2:u32 2:u32 272:u32
        Store %mine (Load u32 (AccessChain private*u32 %array (BitwiseXor u32 16383:u32 %old)))";
    let (kernel, queue) = (build(&rig, "", body).unwrap(), rig.queue());
    assert_eq!(kernel.most_items_at_once(), 4096, "256 MiB of stack");
    let out = rig.allocate(MemoryKind::Device, MIB);
    queue.fill(out.line(0, MIB), &[0]);
    for groups in [1, 3, 2] {
        launch(&queue, &*kernel, &out, [0, groups, groups]).unwrap();
    }
    queue.finish().unwrap();
    let counts = [3u32, 2, 1, 0].map(|count| count.to_ne_bytes().repeat(GROUP));
    assert_eq!(rig.read(out.at(0), 16 * GROUP), counts.concat());
}
