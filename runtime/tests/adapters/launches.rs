//! Kernels, with the matrix's binaries.

use ferrule::{
    Access, Arena, Arg, Buffer, CommandBuffer, Error, Grid, Program, Result, Usm, scope,
};

use crate::{Rig, cases, kernels, refused};

cases![
    views_are_arguments,
    pointers_and_local_memory_are_arguments,
    globals_are_buffers
];

fn program(rig: &Rig, kernel: &str) -> Result<Option<Program>> {
    let Some(binary) = kernels::binary(rig.queue.device().adapter(), kernel) else {
        println!("  skipped: this adapter has no {kernel} kernel");
        return Ok(None);
    };
    // SAFETY: it is the matrix's, for this adapter.
    unsafe { Program::from_binary(rig.queue.context(), &binary) }.map(Some)
}

fn views_are_arguments(rig: &Rig) -> Result<()> {
    let Some(program) = program(rig, "axpb")? else {
        return Ok(());
    };
    refused!(program.kernel("ax\0pb"), Error::Invalid(_));
    refused!(program.kernel("absent"), Error::Adapter { .. });
    let (axpb, input): (_, Vec<u32>) = (program.kernel("axpb")?, (0..70).collect());
    let usm = rig
        .queue
        .context()
        .alloc(Usm::Device(rig.queue.device()), 70)?
        .slice(5..69)?;
    let mut output = [0_u32; 70];
    scope(|scope| {
        let (from, to) = (
            scope.read_only(&input).slice(3..67)?,
            scope.buffer(&mut output).slice(1..65)?,
        );
        let args = |to, from| {
            [
                Arg::output(to),
                Arg::input(from),
                Arg::value(2_u32),
                Arg::value(1_u32),
            ]
        };
        let (guarded, empty) = (to.restrict(Access::Read, Access::Read)?, Buffer::zeroed(0)?);
        let mut commands = CommandBuffer::new(&rig.queue);
        // SAFETY: each work-item reads and writes one of 64 words, or two of them the same.
        unsafe {
            refused!(
                rig.queue.launch(&axpb, 64, &args(&guarded, &from)),
                Error::Denied { .. }
            );
            refused!(
                rig.other.launch(&axpb, 64, &args(&to, &from)),
                Error::ForeignContext { .. }
            );
            rig.queue.launch(&axpb, 0, &args(&empty, &empty))?.wait()?;
            rig.queue.launch(&axpb, 64, &args(&usm, &from))?;
            commands.launch(&axpb, 64, &args(&to, &usm))?;
        }
        commands.submit().map(drop)
    })?;
    let expected = (0..70).map(|i| {
        if (1..65).contains(&i) {
            4 * (i + 2) + 3
        } else {
            0
        }
    });
    assert_eq!(output.to_vec(), expected.collect::<Vec<u32>>());
    Ok(())
}

fn pointers_and_local_memory_are_arguments(rig: &Rig) -> Result<()> {
    let Some(program) = program(rig, "reverse")? else {
        return Ok(());
    };
    let arena = Arena::default();
    let start = arena.pointer::<u32>(arena.malloc(24)?, 6, Access::ReadWrite)?;
    rig.queue.write(start.buffer(), &[9, 9, 1, 2, 3, 4])?;
    let args = [
        Arg::from(&start.offset(2)?),
        Arg::local::<u32>(4),
        Arg::local::<u32>(4),
    ];
    // SAFETY: one group of four reverses four words.
    unsafe {
        rig.queue
            .launch(&program.kernel("reverse")?, Grid::grouped([4], [4]), &args)
    }?;
    assert_eq!(start.buffer().to_vec()?, [9, 9, 7, 9, 11, 13]);
    Ok(())
}

fn globals_are_buffers(rig: &Rig) -> Result<()> {
    let Some(program) = program(rig, "count")? else {
        return Ok(());
    };
    let global = |name| program.global::<u32>(rig.queue.device(), name);
    refused!(global("absent"), Error::Adapter { .. });
    // A view that is dropped with its command still behind a long one.
    rig.queue.fill(&Buffer::<u8>::zeroed(64 << 20)?, 1)?;
    rig.queue.fill(&global("counters")?.slice(..1)?, 7)?;
    let counters = global("counters")?;
    assert_eq!(counters.map()?[0], 7);
    // SAFETY: the global has sixteen words, and the kernel has ended before the next use.
    unsafe { rig.queue.launch(&program.kernel("count")?, 2, &[]) }?.wait()?;
    assert_eq!(counters.map()?[..3], [8, 102, 102]);
    let _map = counters.map_mut()?;
    refused!(global("counters")?.map(), Error::Mapped { .. });
    Ok(())
}
