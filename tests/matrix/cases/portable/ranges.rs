//! Ranges that a driver would not take as they are, and groups that wait for each other.

use super::portable_kernel;
use crate::client::program::*;
use crate::client::*;

tests![
    a_range_of_primes_runs_once_in_full_groups,
    a_grid_past_the_drivers_limits_runs_whole,
    a_kernel_that_loops_runs_once_however_it_is_paced,
    groups_meet_at_a_root_barrier,
];

fn kernel(f: &Fixture, body: &str) -> Kernel {
    let il = kernel_cases::assemble(&format!(
        r#"EntryPoint 6 %main "main"; Define %main void %out=global*u32
        %start: %me = CopyObject u64 @GlobalLinearId; %mine = PtrAccessChain global*u32 %out %me
        {body}; Return; FunctionEnd"#
    ));
    portable_kernel(f, &il, "main")
}

/// `count` words, which are zero before the launch.
fn run(f: &Fixture, kernel: &Kernel, grid: Grid, count: usize) -> Vec<u32> {
    let memory = f.memory(Kind::Device, &vec![0; 4 * count]);
    f.queue.run(launch(**kernel, grid, arguments![&memory]));
    words(&memory.bytes())
}

fn add(value: &str) -> String {
    format!("%old = AtomicIAdd u32 %mine 1:u32 0:u32 (UConvert u32 {value})")
}

fn a_range_of_primes_runs_once_in_full_groups(f: &Fixture) {
    let counts = kernel(f, &add("(IAdd u64 @GlobalSize.0 @GlobalOffset.0)"));
    for global in [&[100_003][..], &[263, 67], &[3, 7, 331]] {
        case!("{global:?}");
        let (items, offset) = (global.iter().product(), &[5; 3][..global.len()]);
        let found = run(f, &counts, Grid::new(offset, global, &[]), items + 300);
        let (inside, past) = found.split_at(items);
        assert!(inside.iter().all(|&word| word == global[0] as u32 + 5));
        assert!(past.iter().all(|&word| word == 0));
    }
    let local_id = kernel(f, &add("@LocalInvocationId.0"));
    let ids = run(f, &local_id, Grid::line(100_003), 100_003);
    assert_eq!(ids.into_iter().max(), Some(255));

    case!("a kernel that can tell how large its group is");
    let sizes = kernel(f, &add("(IMul u64 @WorkgroupSize.0 @NumWorkgroups.0)"));
    assert_eq!(run(f, &sizes, Grid::line(1009), 1009), [1009; 1009]);
}

fn a_grid_past_the_drivers_limits_runs_whole(f: &Fixture) {
    const GROUPS: usize = 140_000;
    for axis in [1, 2] {
        case!("along axis {axis}");
        let kernel = kernel(
            f,
            &add(&format!(
                "(IAdd u64 @WorkgroupId.{axis} @NumWorkgroups.{axis})"
            )),
        );
        let mut global = [2, 1, 1];
        global[axis] = GROUPS;
        let found = run(f, &kernel, Grid::new(&[], &global, &[1; 3]), 2 * GROUPS);
        let expected = (0..2 * GROUPS).map(|item| (item / 2 + GROUPS) as u32);
        assert!(found.into_iter().eq(expected));
    }
}

/// Under a watchdog its first launch is cut into small parts, and later ones by the time that took.
fn a_kernel_that_loops_runs_once_however_it_is_paced(f: &Fixture) {
    let kernel = kernel(
        f,
        "Branch %loop; %loop: %old = AtomicIAdd u32 %mine 1:u32 0:u32 1:u32
        BranchConditional (ULessThan bool %old (UConvert u32 @WorkgroupId.2)) %loop %end; %end: Nop",
    );
    let (global, group) = ([1024, 200, 3], [32, 2, 1]);
    for _ in 0..3 {
        let found = run(
            f,
            &kernel,
            Grid::new(&[], &global, &group),
            global.iter().product(),
        );
        let expected = (0..found.len()).map(|item| (item / (global[0] * global[1])) as u32 + 1);
        assert!(found.into_iter().eq(expected));
    }
}

fn groups_meet_at_a_root_barrier(f: &Fixture) {
    f.require_compiler();
    let offered: KernelLaunchPropertiesFlags =
        f.device.info(DeviceInfo::KERNEL_LAUNCH_CAPABILITIES);
    if !offered.contains(KernelLaunchPropertiesFlags::COOPERATIVE) {
        skip!("the device has no cooperative launches");
    }
    let barrier = "ControlBarrier 1:u32 1:u32 784:u32";
    let kernel = kernel(
        f,
        &format!(
            "Store %mine (UConvert u32 %me); {barrier}
            %theirs = Load u32 (PtrAccessChain global*u32 %out (UMod u64 (IAdd u64 %me 70:u64) @GlobalSize.0))
            {barrier}; Store %mine %theirs"
        ),
    );
    let most = |items: usize| -> u32 {
        get!(urKernelSuggestMaxCooperativeGroupCount(
            *kernel, f.device, 1, &items, 0
        ))
    };
    assert_eq!(most(1 << 20), 0);
    let items = 64 * most(64) as usize;
    assert!(items > 64);
    for _ in 0..3 {
        let found = run(f, &kernel, Grid::new(&[], &[items], &[64]), items);
        assert!(
            found
                .into_iter()
                .eq((0..items).map(|item| ((item + 70) % items) as u32))
        );
    }
    let memory = f.allocate(Kind::Device, 4);
    let too_many = launch(
        *kernel,
        Grid::new(&[], &[items + 64], &[64]),
        arguments![&memory],
    );
    f.queue.refuses(Status::OUT_OF_RESOURCES, too_many);
}
