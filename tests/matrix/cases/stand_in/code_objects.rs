//! What is peculiar to HIP's binaries.

use hip_stand_in::{CodeObject, Kernel, bundle};

use super::stand_in;
use crate::client::program::{Argument, Grid, axpb, launch};
use crate::client::*;
use crate::kernels::hip::code_for;

tests![
    a_bare_code_object_loads_and_unloads,
    the_log_says_why_a_binary_does_not_fit,
    a_launch_keeps_to_the_code_objects_limits,
];

fn a_bare_code_object_loads_and_unloads(f: &Fixture) {
    let (driver, bytes) = (stand_in(), noise(PAGE));
    let program = f.unbuilt(&code_for("gfx90a"), null());
    ok!(urProgramBuild(*f.context, *program, null()));
    let (kernel, data) = (program.kernel("axpb"), f.memory(Kind::Device, &bytes));
    let arguments = arguments![&data, &data, 3, 5];
    f.queue
        .run(launch(*kernel, Grid::line(PAGE / 4), arguments));
    assert_bytes(&data.bytes(), &axpb(&bytes, 3, 5));
    drop((program, kernel));
    eventually("the module is unloaded", || driver.census().modules == 0);
}

fn the_log_says_why_a_binary_does_not_fit(f: &Fixture) {
    stand_in();
    let mut unlinked = code_for("gfx90a");
    unlinked[16] = 1;
    let for_others = [("gfx90a:xnack+", &b"a"[..]), ("gfx1100", b"b")];
    for (binary, cause) in [
        (code_for("gfx1100"), "--gfx1100, and the GPU is gfx90a"),
        (
            bundle(&for_others),
            r#"["gfx90a:xnack+", "gfx1100"], and the GPU is gfx90a"#,
        ),
        (
            bundle(&[("gfx90a", &code_for("gfx90a")[..100])]),
            "cut short at 100 bytes",
        ),
        (b"CCOB\x02\0\x01\0".to_vec(), "--offload-compress"),
        (unlinked, "has not been linked"),
    ] {
        let program = f.unbuilt(&binary, null());
        gives!(
            PROGRAM_BUILD_FAILURE,
            urProgramBuild(*f.context, *program, null())
        );
        let log = (*program, f.device).text(ProgramBuildInfo::LOG);
        assert!(log.contains(cause), "{log}");
    }
}

fn a_launch_keeps_to_the_code_objects_limits(f: &Fixture) {
    stand_in();
    let [free, mut bounded, mut fixed] =
        ["free", "bounded", "fixed"].map(|name| Kernel::new(name, &[], |_| Ok(())));
    bounded.largest_group = 64;
    fixed.required_group = Some([8, 2, 1]);
    let program = f.unbuilt(
        &CodeObject::new("gfx90a", vec![free, bounded, fixed]).build(),
        null(),
    );
    ok!(urProgramBuild(*f.context, *program, null()));

    for (name, global, group, status) in [
        (
            "free",
            [1 << 32, 1],
            [1024, 1],
            Status::INVALID_GLOBAL_WIDTH_DIMENSION,
        ),
        (
            "bounded",
            [256, 2],
            [128, 1],
            Status::INVALID_WORK_GROUP_SIZE,
        ),
        ("fixed", [256, 2], [16, 1], Status::INVALID_WORK_GROUP_SIZE),
    ] {
        case!("{name}");
        let kernel = program.kernel(name);
        f.queue.refuses(
            status,
            launch(*kernel, Grid::new(&[], &global, &group), vec![]),
        );
        // The stand-in aborts unless the adapter's own choice of group suits the kernel.
        f.queue
            .run(launch(*kernel, Grid::new(&[], &[256, 2], &[]), vec![]));
    }
}
