//! Kernels from SPIR-V, with typed arguments.

use fastrand::Rng;
use ferrule::{
    Access, Addressing, Arg, Buffer, BuildOptions, ChannelOrder, ChannelType, CommandBuffer,
    Element, Error, Filter, Format, Grid, Half, Image, Kernel, Local, Pod, Pointer, Program, Queue,
    QueueOptions, Result, Sampler, Shape, Usm,
};

use crate::{Rig, cases, module, refused};

cases![
    every_kind_of_argument_arrives,
    a_wrong_argument_is_named,
    a_const_pointer_only_reads,
    a_grid_has_an_offset,
    constants_are_specialised,
    a_broken_module_is_refused,
    images_are_sampled_and_written,
    random_launches_match_a_model,
];

pub fn kernel(rig: &Rig, name: &str) -> Result<Kernel> {
    // SAFETY: clang made the module, so it is valid.
    unsafe { Program::from_spirv(rig.queue.context(), &module("kernels")) }?.kernel(name)
}

/// `Record` of `kernels.cl`, with its padding spelt out.
#[derive(Clone, Copy)]
#[repr(C)]
struct Record {
    tag: [i8; 8],
    count: i64,
    parts: [i16; 4],
}

// SAFETY: it holds only integers, with no padding.
unsafe impl bytemuck::Zeroable for Record {}
// SAFETY: likewise.
unsafe impl Pod for Record {}
impl Element for Record {}

fn record(count: i64) -> Record {
    let (tag, parts) = ([1; 8], [2, 3, 400, 5]);
    Record { tag, count, parts }
}

fn every_kind_of_argument_arrives(rig: &Rig) -> Result<()> {
    let (mixed, out) = (kernel(rig, "mixed")?, Buffer::<i64>::zeroed(2)?);
    let records = Buffer::from_slice(&[record(10), record(20)])?;
    let (vector, shared) = ([7, 8, 9000, 0], Local::<i32>::new(2));
    let to = Pointer::new(&out, Access::Write)?;
    let (widen, wide) = (kernel(rig, "widen")?, Buffer::<f32>::zeroed(2)?);
    let halves = Buffer::from_slice(&[Half(0x3c00), Half(0xc100)])?;
    // SAFETY: two work-items use two elements of each.
    unsafe {
        let grid = Grid::grouped([2], [2]);
        rig.queue
            .dispatch(&mixed, grid, &[&to, &records, &record(0), &vector, &shared])?;
        rig.queue.dispatch(&widen, 2, &[&wide, &halves])?;
    }
    assert_eq!(out.to_vec()?, [9420, 9410]);
    assert_eq!(wide.to_vec()?, [1.0, -2.5]);
    Ok(())
}

fn a_wrong_argument_is_named(rig: &Rig) -> Result<()> {
    let (saxpy, mixed) = (kernel(rig, "saxpy")?, kernel(rig, "mixed")?);
    let (floats, longs) = (Buffer::<f32>::zeroed(4)?, Buffer::<i64>::zeroed(4)?);
    let (words, records) = (floats.cast::<u32>()?, Buffer::from_slice(&[record(0)])?);
    // SAFETY: no work-item runs.
    let run =
        |kernel, args: &[&dyn ferrule::Argument]| unsafe { rig.queue.dispatch(kernel, 0, args) };
    let message =
        |kernel, args: &[&dyn ferrule::Argument]| run(kernel, args).unwrap_err().to_string();
    assert_eq!(
        run(&saxpy, &[&2_i32, &floats, &floats]).err(),
        Some(Error::ArgumentType {
            kernel: "saxpy".into(),
            index: 0,
            expected: "f32".into(),
            given: "i32 or u32".into(),
        })
    );
    let (a, record, local) = (1.0_f32, record(0), Local::<i32>::new(1));
    for (found, expected) in [
        (
            message(&saxpy, &[&1.0_f64, &floats, &floats]),
            "must be f32, not f64",
        ),
        (
            message(&saxpy, &[&a, &floats]),
            "\"saxpy\" takes 3 arguments, not 2",
        ),
        (
            message(&saxpy, &[&a, &0_u64, &floats]),
            "1 of \"saxpy\" must be a buffer of f32",
        ),
        (
            message(&saxpy, &[&a, &floats, &words]),
            "not a buffer of i32 or u32",
        ),
        (
            message(&saxpy, &[&a, &floats, &Local::<f32>::new(1)]),
            "not local memory of f32",
        ),
        (
            message(&mixed, &[&longs, &longs, &record, &[0; 4], &local]),
            "a struct of 24 bytes",
        ),
        (
            message(&mixed, &[&longs, &records, &record, &[0; 3], &local]),
            "[i32 or u32; 4], not",
        ),
        (
            message(&mixed, &[&longs, &records, &record, &[a; 4], &local]),
            "not [f32; 4]",
        ),
    ] {
        assert!(found.contains(expected), "{found}");
    }
    let ids = kernel(rig, "ids")?;
    run(&ids, &[&words])?;
    refused!(
        run(&ids, &[&words.slice(1..)?]),
        Error::Misaligned { value: 4, unit: 8 }
    );
    // SAFETY: no work-item runs.
    let elsewhere = unsafe { rig.other.dispatch(&ids, 0, &[&words]) };
    refused!(elsewhere, Error::ForeignContext { .. });
    Ok(())
}

fn a_const_pointer_only_reads(rig: &Rig) -> Result<()> {
    let (saxpy, y) = (kernel(rig, "saxpy")?, Buffer::from_slice(&[1.0_f32; 3])?);
    let x = Buffer::from_slice(&[1.0_f32, 2.0, 3.0])?.restrict(Access::Read, Access::Read)?;
    let mut commands = CommandBuffer::new(&rig.queue);
    let _reading = x.map()?;
    // SAFETY: three work-items use three elements of each.
    unsafe {
        refused!(
            rig.queue.dispatch(&saxpy, 3, &[&2.0_f32, &y, &x]),
            Error::Denied { .. }
        );
        rig.queue.dispatch(&saxpy, 3, &[&2.0_f32, &x, &y])?;
        rig.queue.launch(
            &saxpy,
            3,
            &[Arg::value(8.0_f32), Arg::input(&x), Arg::in_out(&y)],
        )?;
        commands.dispatch(&saxpy, 3, &[&100.0_f32, &x, &y])?;
    }
    assert_eq!(y.to_vec()?, [11.0, 21.0, 31.0]);
    commands.submit().and_then(|_| commands.submit())?;
    assert_eq!(y.to_vec()?, [211.0, 421.0, 631.0]);
    Ok(())
}

fn a_grid_has_an_offset(rig: &Rig) -> Result<()> {
    let (ids, out) = (kernel(rig, "ids")?, Buffer::<[u32; 2]>::zeroed(4)?);
    // SAFETY: a linear id counts from the offset, so each of four work-items has its own element.
    unsafe {
        rig.queue
            .dispatch(&ids, Grid::from([2, 2]).with_offset([5, 70]), &[&out])
    }?;
    assert_eq!(out.to_vec()?, [[5, 70], [6, 70], [5, 71], [6, 71]]);
    Ok(())
}

fn constants_are_specialised(rig: &Rig) -> Result<()> {
    let run = |options: BuildOptions| {
        let out = Buffer::<f32>::zeroed(3)?;
        // SAFETY: the module is valid with any constants, and one work-item writes three elements.
        unsafe {
            let program =
                Program::from_spirv_with(rig.queue.context(), &module("kernels"), &options)?;
            rig.queue
                .dispatch(&program.kernel("constants")?, 1, &[&out])?;
        }
        out.to_vec()
    };
    let usual = BuildOptions::default;
    assert_eq!(run(usual())?, [10.0, 0.5, 0.0]);
    let options = usual()
        .constant(3, -7)
        .constant(4, 2.5_f32)
        .constant(5, 1_u8);
    assert_eq!(run(options.flags("-cl-mad-enable"))?, [-7.0, 2.5, 1.0]);
    refused!(
        run(usual().constant(3, 1.0_f32)),
        Error::Constant {
            id: 3,
            expected: Some(_),
            ..
        }
    );
    refused!(
        run(usual().constant(9, 1)),
        Error::Constant {
            id: 9,
            expected: None,
            ..
        }
    );
    refused!(run(usual().flags("a\0b")), Error::Invalid(_));
    Ok(())
}

/// Ferrule's adapters check a module, so this tries the runtime's own reading of one.
fn a_broken_module_is_refused(rig: &Rig) -> Result<()> {
    if !rig.is_ours {
        return Ok(());
    }
    let (whole, mut random) = (module("kernels"), Rng::with_seed(3));
    for len in [0, 3, 21, whole.len() / 8 * 4] {
        // SAFETY: the adapter refuses it before any driver sees it.
        let built = unsafe { Program::from_spirv(rig.queue.context(), &whole[..len]) };
        refused!(built, Error::Adapter { .. });
    }
    let options = BuildOptions::default().constant(u32::MAX, [0_u8; 3]);
    for _ in 0..200 {
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&whole);
        for _ in 0..20 {
            let (at, small) = (random.usize(5..words.len() / 2), random.u32(..40));
            words[at] = (words[at] & 0xffff_0000) | small;
        }
        let bytes = bytemuck::cast_slice(&words);
        // SAFETY: the constant is refused before the adapter sees the module.
        let built = unsafe { Program::from_spirv_with(rig.queue.context(), bytes, &options) };
        refused!(built, Error::Constant { .. });
    }
    Ok(())
}

fn images_are_sampled_and_written(rig: &Rig) -> Result<()> {
    let (context, format) = (
        rig.queue.context(),
        Format(ChannelOrder::R, ChannelType::FLOAT),
    );
    // SAFETY: clang made the module, so it is valid.
    let program = unsafe { Program::from_spirv(context, &module("images")) }?;
    let resample = program.kernel("resample")?;
    let run = |to: &Image<'_>, from: &Image<'_>, sampler: Sampler, scale: [f32; 2]| {
        // SAFETY: each work-item writes its own pixel, and no image can be read outside itself.
        unsafe {
            rig.queue
                .dispatch(&resample, [4, 2], &[to, from, &sampler, &scale])
        }?;
        to.pixels::<f32, 2>([0, 0], [4, 2])?.to_vec()
    };
    assert_eq!(format.pixel_size()?, 4);
    let pixels = Buffer::from_slice(&[0.0_f32, 8.0, -1.0, 16.0, 32.0])?;
    let from = Image::over(&pixels, format, Shape::D2(2, 2), [12, 0])?;
    let roaming = Image::new(format, Shape::D2(4, 2))?;
    let linear = Sampler::new(Addressing::CLAMP_TO_EDGE, Filter::LINEAR);
    if !rig.is_ours {
        refused!(
            run(&roaming, &from, linear, [1.0; 2]),
            Error::Unsupported { .. }
        );
        return Ok(());
    }
    let usm = context.alloc::<f32>(Usm::Device(rig.queue.device()), 12)?;
    let in_place = Image::over(&usm.slice(1..)?, format, Shape::D2(4, 2), [24, 0])?;
    let repeating = Sampler::new(Addressing::REPEAT, Filter::NEAREST).normalized();
    for to in [&roaming, &in_place] {
        let stretched = [0.0, 2.0, 6.0, 8.0, 16.0, 20.0, 28.0, 32.0];
        assert_eq!(run(to, &from, linear, [0.5, 1.0])?, stretched);
        let tiled = [0.0, 8.0, 0.0, 8.0, 16.0, 32.0, 16.0, 32.0];
        assert_eq!(run(to, &from, repeating, [0.5, 0.5])?, tiled);
    }
    let (layers, volume) = (Shape::D1Array(2, 2), Shape::D3(1, 2, 2));
    let rows = Image::over(
        &Buffer::from_slice(&[1.0_f32, 2.0, 3.0, 4.0])?,
        format,
        layers,
        [0, 0],
    )?;
    let cube = Image::new(format, volume)?;
    // SAFETY: each work-item writes its own pixel.
    unsafe {
        rig.queue
            .dispatch(&program.kernel("stack")?, [2, 2], &[&cube, &rows])
    }?;
    assert_eq!(cube.buffer().cast::<f32>()?.to_vec()?, [1.0, 3.0, 2.0, 4.0]);

    let line = Image::new(format, Shape::D1(4))?;
    refused!(
        run(&roaming, &line, linear, [1.0; 2]),
        Error::ArgumentType { index: 1, .. }
    );
    let guarded = usm.restrict(Access::Read, Access::Read)?;
    let guarded = Image::over(&guarded, format, Shape::D2(4, 2), [0, 0])?;
    refused!(run(&guarded, &from, linear, [1.0; 2]), Error::Denied { .. });
    usm.close()?;
    refused!(run(&in_place, &from, linear, [1.0; 2]), Error::Closed);
    Ok(())
}

/// Launches that share events, among other commands, on queues of every kind.
fn random_launches_match_a_model(rig: &Rig) -> Result<()> {
    // A part is 4,096 bytes, at which any adapter takes a sub-buffer.
    const PART: usize = 1024;
    let (context, device, saxpy) = (
        rig.queue.context(),
        rig.queue.device(),
        kernel(rig, "saxpy")?,
    );
    let unordered = Queue::with_options(context, device, QueueOptions::default().out_of_order())?;
    let queues = [&rig.queue, &Queue::new(context, device)?, &unordered];
    let buffers = [
        context.alloc(Usm::Device(device), 2 * PART)?,
        Buffer::from_owner(vec![0.0_f32; 2 * PART]),
        Buffer::zeroed(2 * PART)?,
    ];
    let part = |index: usize| buffers[index / 2].slice(index % 2 * PART..)?.slice(..PART);
    let (mut model, mut random) = ([0.0_f32; 6], Rng::with_seed(4));
    let (mut queue, mut kept) = (queues[0], Vec::new());
    for _ in 0..600 {
        let (to, a) = (random.usize(..6), random.f32() - 0.5);
        let from = (to + random.usize(1..6)) % 6;
        match random.u8(..12) {
            0 => queue = queues[random.usize(..3)],
            1 => queue.fill(&part(to)?, a).map(|_| model[to] = a)?,
            2 => queue
                .upload(&part(to)?, vec![a; PART])
                .map(|_| model[to] = a)?,
            3 => assert_eq!(part(from)?.to_vec()?, [model[from]; PART]),
            choice => {
                let a = 1.0_f32.copysign(a);
                // SAFETY: the parts are distinct, and each work-item uses one element of each.
                let event =
                    unsafe { queue.dispatch(&saxpy, PART, &[&a, &part(from)?, &part(to)?]) }?;
                kept.extend((choice == 4).then_some(event));
                model[to] += a * model[from];
            }
        }
    }
    for (index, value) in model.into_iter().enumerate() {
        assert_eq!(part(index)?.to_vec()?, [value; PART]);
    }
    kept.iter()
        .try_for_each(|event| event.is_complete().map(|done| assert!(done)))
}
