//! Kernels that are compiled again for what their launches have in common.

use super::launch_updates::{Update, apply, updatable};
use super::portable::{built, from_il, portable_kernel};
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::COUNT;

tests![
    Alone: are_few_and_each_guards_what_it_assumes,
    share_their_programs_variables,
    are_chosen_again_after_an_update,
    read_what_they_have_written_through_another_pointer,
    run_each_of_many_short_groups_once,
    come_in_the_background_give_the_same_bits_and_are_cached,
];

const LOADED: &str = "loaded a variant";
const COMPILED: &str = "specialised";

fn fixture(variables: &[(&str, &str)]) -> Fixture {
    for (name, value) in [("FERRULE_LOG", "debug")].iter().chain(variables) {
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    Fixture::new()
}

/// One where a launch that no variant takes waits for a new one.
fn eager() -> Fixture {
    fixture(&[("FERRULE_SPECIALIZE", "always"), ("FERRULE_CACHE_MIB", "0")])
}

fn count(lines: &[String], what: &str) -> usize {
    lines.iter().filter(|line| line.contains(what)).count()
}

fn module(parameters: &str, body: &str) -> Vec<u8> {
    kernel_cases::assemble(&format!(
        r#"EntryPoint 6 %main "main"; Define %main void {parameters}
        %start: %me = CopyObject u64 @GlobalLinearId; {body}; Return; FunctionEnd"#
    ))
}

fn are_few_and_each_guards_what_it_assumes() {
    let f = eager();
    let il = module(
        "%out=global*u32 %by=u64",
        "%id = IAdd u64 @GlobalInvocationId.0 (IMul u64 @WorkgroupSize.0 @GlobalSize.0)
        Store (PtrAccessChain global*u32 %out %me) (UConvert u32 (SDiv u64 (ISub u64 %id 9000:u64) %by))",
    );
    let (kernel, memory) = (
        portable_kernel(&f, &il, "main"),
        f.allocate(Kind::Device, 2 * PAGE),
    );
    let usual = (0, 256, 32, 7i64, 0);
    let launches = [
        usual,
        usual,
        (0, 256, 32, 8, 0),
        (0, 256, 32, -3, 4),
        (1 << 33, 512, 32, 1 << 32, 0),
        (0, 256, 64, 7, 0),
        (5, 96, 3, 2, 8),
        usual,
    ];
    let lines = logged(|| {
        for (offset, items, group, by, skipped) in launches {
            case!("{items} items at {offset} in groups of {group}, over {by}");
            let arguments = vec![
                Argument::Pointer(memory.start + skipped),
                Argument::Value(by.to_ne_bytes().into()),
            ];
            f.queue.run(launch(
                *kernel,
                Grid::new(&[offset], &[items], &[group]),
                arguments,
            ));
            let expected = (offset..offset + items)
                .map(|id| (((id + group * items) as i64 - 9000) / by) as u32);
            assert!(
                words(&memory.part(skipped, 4 * items))
                    .into_iter()
                    .eq(expected)
            );
        }
    });
    assert_eq!(count(&lines, LOADED), 4, "{lines:?}");
}

fn share_their_programs_variables() {
    let (f, mut values) = (eager(), [0u32; 3]);
    f.require_compiler();
    let program = built(&f, from_il(&f, COUNT));
    let kernel = program.kernel("count");
    let lines = logged(|| {
        for items in [1, 2, 2] {
            f.queue.run(launch(*kernel, Grid::line(items), vec![]));
        }
    });
    assert_ne!(count(&lines, LOADED), 0, "{lines:?}");
    f.queue.run(read_global(
        *program,
        c"counters",
        0,
        12,
        Ptr::of_mut(&mut values),
    ));
    assert_eq!(values, [103, 103, 102]);
}

fn are_chosen_again_after_an_update() {
    let f = eager();
    let il = module(
        "%out=global*u32 %by=u32",
        "Store (PtrAccessChain global*u32 %out %me) (UDiv u32 (UConvert u32 %me) %by)",
    );
    let (kernel, target) = (
        portable_kernel(&f, &il, "main"),
        f.allocate(Kind::Device, 256),
    );
    let holds_quotients = |by: u32| {
        words(&target.bytes())
            .into_iter()
            .eq((0..64).map(|id| id / by))
    };
    let lines = logged(|| {
        let (buffer, name) = updatable(&f, launch(*kernel, Grid::line(64), arguments![&target, 3]));
        f.queue.run(buffer.replay());
        assert!(holds_quotients(3));
        apply(
            Status::SUCCESS,
            &buffer,
            &[Update::of(name, vec![(1, 5.into())])],
        );
        f.queue.run(buffer.replay());
        assert!(holds_quotients(5));
    });
    assert_eq!(count(&lines, LOADED), 2, "{lines:?}");
}

/// The first launch has its input apart from its output, and in the device's own memory.
fn read_what_they_have_written_through_another_pointer() {
    let f = eager();
    let il = module(
        "%out=global*u32 %in=global*u32",
        "%to = PtrAccessChain global*u32 %out %me; %from = PtrAccessChain global*u32 %in %me
        Store %to (IAdd u32 (Load u32 %from) 1:u32); Store %to (IAdd u32 (Load u32 %from) (Load u32 %to))",
    );
    let (kernel, data) = (portable_kernel(&f, &il, "main"), noise(PAGE));
    let run = |target: &Memory, source: &Memory, added: u32| {
        f.queue.run(launch(
            *kernel,
            Grid::line(PAGE / 4),
            arguments![target, source],
        ));
        assert_bytes(&target.bytes(), &axpb(&data, 2, added));
    };
    for kind in [Kind::Device].into_iter().chain(f.usm_kinds()) {
        case!("{kind:?}");
        let source = f.memory(kind, &data);
        run(&f.allocate(kind, PAGE), &source, 1);
        run(&source, &source, 2);
    }
}

/// A GPU's variant has each thread run several of them.
fn run_each_of_many_short_groups_once() {
    let f = eager();
    let il = module(
        "%out=global*u32",
        "%old = AtomicIAdd u32 (PtrAccessChain global*u32 %out %me) 1:u32 0:u32 (UConvert u32 (IAdd u64 @WorkgroupId.0 1:u64))",
    );
    // Of those with one group size, the second is taken by a variant that knows no size.
    let kernel = portable_kernel(&f, &il, "main");
    for (global, group) in [
        (&[8 * 32_770][..], &[8][..]),
        (&[8 * 32_769][..], &[8][..]),
        (&[4 * 67, 1000], &[4, 2]),
        (&[256 * 32_770 + 9], &[]),
    ] {
        case!("{global:?}");
        let items: usize = global.iter().product();
        let memory = f.memory(Kind::Device, &vec![0; 4 * items + PAGE]);
        f.queue.run(launch(
            *kernel,
            Grid::new(&[], global, group),
            arguments![&memory],
        ));
        let width = group.first().unwrap_or(&256);
        let expected = (0..items).map(|item| (item % global[0] / width + 1) as u32);
        assert!(
            words(&memory.bytes())
                .into_iter()
                .eq(expected.chain([0; PAGE / 4]))
        );
    }
}

fn come_in_the_background_give_the_same_bits_and_are_cached() {
    const ITEMS: usize = 4096;
    let cache = tempfile::tempdir().unwrap();
    let f = fixture(&[
        ("FERRULE_SPECIALIZE", "hot"),
        ("FERRULE_CACHE_DIR", cache.path().to_str().unwrap()),
    ]);
    let il = module(
        "%out=global*f32 %n=u32",
        "%x = FMul f32 (ConvertUToF f32 %me) 0.37:f32; %y = exp f32 (FDiv f32 (ConvertUToF f32 %n) 9.0:f32)
        %z = FAdd f32 (FMul f32 (sin f32 %x) %y) (FMul f32 %x (log f32 (ConvertUToF f32 %n)))
        Store (PtrAccessChain global*f32 %out %me) %z",
    );
    let memory = f.allocate(Kind::Device, 4 * ITEMS);
    let run = |kernel: &Kernel| {
        memory.store(&[0; 4 * ITEMS]);
        f.queue
            .run(launch(**kernel, Grid::line(ITEMS), arguments![&memory, 11]));
        memory.bytes().into_owned()
    };
    let kernel = portable_kernel(&f, &il, "main");
    let plain = run(&kernel);
    let lines = logged(|| {
        while !written_so_far().contains(LOADED) {
            assert_bytes(&run(&kernel), &plain);
        }
        assert_bytes(&run(&kernel), &plain);
    });
    assert_eq!(count(&lines, COMPILED), 1, "{lines:?}");

    let lines = logged(|| assert_bytes(&run(&portable_kernel(&f, &il, "main")), &plain));
    assert_eq!([count(&lines, LOADED), count(&lines, COMPILED)], [1, 0]);
}

/// Within [`logged`], standard error is a file.
fn written_so_far() -> String {
    std::fs::read_to_string("/proc/self/fd/2").unwrap()
}
