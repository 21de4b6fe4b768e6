//! Images and samplers in kernels, as arguments and as bindless handles.

mod model;

use ImageChannelOrder as Order;
use ImageChannelType as Type;
use fastrand::Rng;

use super::images::{RGBA8, create, desc};
use super::portable::{built, from_il};
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;
use model::{Colour, Picture, Sampling, is_integer, pixel_size, word_size};

tests![Slow: sampling_agrees_with_a_model, every_format_is_written_as_it_is_read];
tests![
    no_coordinate_reaches_outside,
    handles_in_memory_sample_pitched_usm,
    bad_arguments_and_handles_are_refused
];

/// Each type of image, with SPIR-V's dimension and whether it has layers.
const KINDS: [(MemType, usize, usize); 5] = [
    (MemType::IMAGE2D, 1, 0),
    (MemType::IMAGE1D, 0, 0),
    (MemType::IMAGE3D, 2, 0),
    (MemType::IMAGE1D_ARRAY, 0, 1),
    (MemType::IMAGE2D_ARRAY, 1, 1),
];

/// Each work-item of `main(first, sampler, places, colours)` has a place of four `coordinate`s, and
/// a colour of four `channel`s. `first` is a read-write image, unless the body says otherwise.
fn kernel(f: &Fixture, kind: usize, [first, coordinate, channel]: [&str; 3], body: &str) -> Kernel {
    f.require_compiler();
    let (_, dimension, layers) = KINDS[kind];
    let il = kernel_cases::assemble(&format!(
        r#"EntryPoint 6 %main "main"; %sampler = TypeSampler
        %image = TypeImage void {dimension} 0 {layers} 0 0 0 2; %sampled = TypeSampledImage %image
        Define %main void %first={first} %how=%sampler %places=global*{coordinate}x4 %colours=global*{channel}x4
        %start: %id = CopyObject u64 @GlobalInvocationId.0
        %place = Load {coordinate}x4 (PtrAccessChain global*{coordinate}x4 %places %id)
        %colour = PtrAccessChain global*{channel}x4 %colours %id
        {}; Return; FunctionEnd"#,
        body.replace('$', &format!("{channel}x4"))
    ));
    built(f, from_il(f, &il)).kernel("main")
}

const SAMPLE: &str =
    "Store %colour (ImageSampleExplicitLod $ (SampledImage %sampled %first %how) %place 2 0:f32)";
const READ: &str = "Store %colour (ImageRead $ %first %place)";
const WRITE: &str = "ImageWrite %first %place (Load $ %colour)";

fn formats(f: &Fixture) -> Vec<ImageFormat> {
    let pairs = Order::KNOWN.iter().flat_map(|&channel_order| {
        Type::KNOWN.iter().map(move |&channel_type| ImageFormat {
            channel_order,
            channel_type,
        })
    });
    let is_listed = |format: &ImageFormat| {
        let (desc, memory) = (
            desc(MemType::IMAGE1D, [1; 3]),
            ExpImageMemType::OPAQUE_HANDLE,
        );
        let listed: Bool = get!(urBindlessImagesGetImageSampledHandleSupportExp(
            *f.context, f.device, &desc, format, memory
        ));
        listed != 0
    };
    let formats: Vec<_> = pairs.filter(is_listed).collect();
    assert_eq!(formats.len(), 139);
    formats
}

/// Its floats are normal and lie between -2 and 2, and no signed channel is the one below -1.
fn picture(rng: &mut Rng, format: ImageFormat, size: [usize; 3]) -> Picture {
    let (ty, word) = (format.channel_type, word_size(format.channel_type));
    let mut bytes = vec![0; size.iter().product::<usize>() * pixel_size(format)];
    rng.fill(&mut bytes);
    for top in bytes.iter_mut().skip(word - 1).step_by(word) {
        match ty {
            Type::FLOAT | Type::HALF_FLOAT => *top = *top & 0x83 | 0x3c,
            Type::SNORM_INT8 | Type::SNORM_INT16 => *top |= 1,
            _ => {}
        }
    }
    Picture {
        format,
        size,
        bytes,
    }
}

fn upload(f: &Fixture, kind: usize, picture: &Picture) -> Owned<MemHandle> {
    let flags = MemFlags::READ_WRITE | MemFlags::ALLOC_COPY_HOST_POINTER;
    let desc = desc(KINDS[kind].0, picture.size);
    create(f, flags, picture.format, desc, Ptr::of(&picture.bytes))
}

fn sampler_desc(how: Sampling) -> SamplerDesc {
    SamplerDesc {
        normalized_coords: how.is_normalised,
        addressing_mode: how.modes[0],
        filter_mode: SamplerFilterMode(how.is_linear.into()),
        ..Default::default()
    }
}

fn random_sampling(rng: &mut Rng, ty: Type) -> Sampling {
    let mode = *rng.choice(SamplerAddressingMode::KNOWN).unwrap();
    Sampling {
        is_normalised: rng.bool(),
        is_linear: rng.bool() && !is_integer(ty),
        modes: [mode; 3],
    }
}

/// In and around the image, and never so near a pixel's edge that rounding could cross it.
fn random_place(rng: &mut Rng, picture: &Picture, how: Sampling, axes: usize) -> [f32; 3] {
    std::array::from_fn(|axis| {
        let size = picture.size[axis] as i32;
        let pixels = rng.i32(-2 * size..3 * size) as f32 + 0.05 + 0.9 * rng.f32();
        let is_scaled = how.is_normalised && axis < axes;
        if is_scaled {
            pixels / size as f32
        } else {
            pixels
        }
    })
}

/// Gives the colours as the kernel leaves them.
fn run(
    f: &Fixture,
    kernel: &Kernel,
    first: Argument,
    how: Sampling,
    places: &[[u32; 4]],
    colours: &[u8],
) -> Vec<u8> {
    let sampler = Owned(get!(urSamplerCreate(*f.context, &sampler_desc(how))));
    let bytes = Vec::from_iter(places.as_flattened().iter().flat_map(|it| it.to_ne_bytes()));
    let (places_there, mut colours) = (f.memory(Kind::Device, &bytes), colours.to_vec());
    colours.resize(bytes.len(), 0xee);
    let colours = f.memory(Kind::Device, &colours);
    let arguments = arguments![first, Argument::Sampler(*sampler), &places_there, &colours];
    (f.queue).run(launch(**kernel, Grid::line(places.len()), arguments));
    colours.bytes().into_owned()
}

fn as_argument(image: &Owned<MemHandle>) -> Argument {
    Argument::Buffer(**image, MemFlags::READ_WRITE)
}

#[track_caller]
fn assert_colours(got: &[u8], ty: Type, expected: impl Iterator<Item = Colour>) {
    for (index, (got, wanted)) in words(got).chunks(4).zip(expected).enumerate() {
        let is_right = |(bits, wanted): (&u32, f64)| match is_integer(ty) {
            true => *bits == wanted as i64 as u32,
            false => (f64::from(f32::from_bits(*bits)) - wanted).abs() < 3e-5,
        };
        let are_right = got.iter().zip(wanted).all(is_right);
        assert!(are_right, "item {index} has {got:x?}, not {wanted:?}");
    }
}

const NEAREST: Sampling = Sampling {
    is_normalised: false,
    is_linear: false,
    modes: [SamplerAddressingMode::NONE; 3],
};

fn sampling_agrees_with_a_model(f: &Fixture) {
    let mut rng = Rng::with_seed(1);
    for (kind, (ty, dimension, layers)) in KINDS.into_iter().enumerate() {
        let kernels = ["f32", "u32"].map(|it| kernel(f, kind, ["%image", "f32", it], SAMPLE));
        for format in formats(f) {
            let (axes, channel) = (dimension + 1, format.channel_type);
            let is_used = |axis| axis < axes || axis == 2 && layers == 1;
            let size = [0, 1, 2].map(|axis| if is_used(axis) { rng.usize(1..7) } else { 1 });
            let (picture, how) = (
                picture(&mut rng, format, size),
                random_sampling(&mut rng, channel),
            );
            case!(
                "{ty:?} of {size:?}, {:?}, {channel:?}, {how:?}",
                format.channel_order
            );
            let places = [(); 40].map(|()| random_place(&mut rng, &picture, how, axes));
            // The layer of a 1D array is its second coordinate.
            let given = places.map(|[x, y, z]| [x, if axes == 1 { z } else { y }, z, 0.0]);
            let given = given.map(|place| place.map(f32::to_bits));
            let (image, kernel) = (
                upload(f, kind, &picture),
                &kernels[usize::from(is_integer(channel))],
            );
            let got = run(f, kernel, as_argument(&image), how, &given, &[]);
            let expected = places.map(|place| picture.sample(how, axes, place.map(f64::from)));
            assert_colours(&got, channel, expected.into_iter());
        }
    }
}

fn every_place([width, height, slices]: [usize; 3]) -> Vec<[u32; 4]> {
    let place = |it| [it % width, it / width % height, it / width / height, 0].map(|it| it as u32);
    (0..width * height * slices).map(place).collect()
}

fn every_format_is_written_as_it_is_read(f: &Fixture) {
    let (mut rng, kind, size) = (Rng::with_seed(1), 2, [5, 3, 2]);
    let kernels = ["f32", "u32"]
        .map(|channel| [READ, WRITE].map(|body| kernel(f, kind, ["%image", "u32", channel], body)));
    let places = every_place(size);
    for format in formats(f) {
        case!("{:?}, {:?}", format.channel_order, format.channel_type);
        let [read, write] = &kernels[usize::from(is_integer(format.channel_type))];
        let [source, other] = [(); 2].map(|()| picture(&mut rng, format, size));
        let [from, to] = [&source, &other].map(|it| upload(f, kind, it));
        let colours = run(f, read, as_argument(&from), NEAREST, &places, &[]);
        let pixel = |[x, y, z, _]: &[u32; 4]| source.pixel([*x, *y, *z].map(i64::from));
        assert_colours(&colours, format.channel_type, places.iter().map(pixel));
        run(f, write, as_argument(&to), NEAREST, &places, &colours);
        let again = run(f, read, as_argument(&to), NEAREST, &places, &[]);
        assert_bytes(&again, &colours);
    }
}

/// The image lies over the host's memory, between guard bytes, and its rows have padding.
fn no_coordinate_reaches_outside(f: &Fixture) {
    let [read, write] = [READ, WRITE].map(|body| kernel(f, 0, ["%image", "u32", "u32"], body));
    let sample = kernel(f, 0, ["%image", "f32", "u32"], SAMPLE);
    let (mut expected, mut pitched) = (vec![7; 2 * 16 + 12], desc(MemType::IMAGE2D, [3, 3, 1]));
    pitched.row_pitch = 16;
    let host = HostMemory::new(0, &expected);
    let flags = MemFlags::READ_WRITE | MemFlags::USE_HOST_POINTER;
    let image = create(f, flags, RGBA8, pitched, host.start());

    let wild = [3, u32::MAX, 1 << 31, 1 << 30, i32::MAX as u32];
    let mut places = Vec::from_iter(
        wild.into_iter()
            .flat_map(|it| [[it, 0, 0, 0], [0, it, 0, 0]]),
    );
    let outside = run(f, &read, as_argument(&image), NEAREST, &places, &[]);
    assert_repeats(&outside, &[0]);
    let floats = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, -3e9];
    for mode in SamplerAddressingMode::KNOWN {
        let (modes, places) = ([*mode; 3], floats.map(|it| [it.to_bits(); 4]));
        let got = run(
            f,
            &sample,
            as_argument(&image),
            Sampling { modes, ..NEAREST },
            &places,
            &[],
        );
        let inside = if *mode == SamplerAddressingMode::CLAMP {
            0
        } else {
            7
        };
        assert_repeats(&got, &[inside, 0, 0, 0]);
    }
    // One pixel is inside, and its channels saturate.
    places.push([2, 1, 0, 0]);
    run(f, &write, as_argument(&image), NEAREST, &places, &[]);
    drop(image);
    f.queue.finish();
    expected[16 + 8..][..4].fill(255);
    assert_bytes(host.bytes(), &expected);
}

const FROM_TABLE: &str = "%handle = Load u64 %first
    Store %colour (ImageSampleExplicitLod $ (ConvertHandleToSampledImageINTEL %sampled %handle) %place 2 0:f32)";

fn handles_in_memory_sample_pitched_usm(f: &Fixture) {
    let kernel = kernel(f, 0, ["global*u64", "f32", "f32"], FROM_TABLE);
    let format = ImageFormat {
        channel_order: Order::RG,
        channel_type: Type::FLOAT,
    };
    let (mut rng, mut pitched) = (Rng::with_seed(1), desc(MemType::IMAGE2D, [5, 4, 1]));
    let picture = picture(&mut rng, format, [5, 4, 1]);
    let how = Sampling {
        is_normalised: true,
        is_linear: true,
        modes: [3, 2, 0].map(SamplerAddressingMode),
    };
    let each_axis = ExpSamplerAddrModes {
        addr_modes: how.modes,
        ..Default::default()
    };
    let sampler = SamplerDesc {
        p_next: (&raw const each_axis).cast(),
        ..sampler_desc(how)
    };
    pitched.row_pitch = 64;
    for kind in f.usm_kinds() {
        case!("{kind:?}");
        let pixels = f.allocate(kind, 4 * 64);
        let rows = Ptr::of(&picture.bytes);
        (0..4).for_each(|y| f.queue.run(copy(pixels.start + 64 * y, rows + 40 * y, 40)));
        let handle: usize = get!(urBindlessImagesSampledImageCreateExp(
            *f.context,
            f.device,
            pixels.start.0,
            &format,
            &pitched,
            &sampler
        ));
        let table = f.memory(Kind::Device, &handle.to_ne_bytes());
        let places = [(); 100].map(|()| random_place(&mut rng, &picture, how, 2));
        let given = places.map(|[x, y, z]| [x, y, z, 0.0].map(f32::to_bits));
        let got = run(f, &kernel, (&table).into(), NEAREST, &given, &[]);
        let expected = places.map(|place| picture.sample(how, 2, place.map(f64::from)));
        assert_colours(&got, format.channel_type, expected.into_iter());
        ok!(urBindlessImagesSampledImageHandleDestroyExp(
            *f.context, f.device, handle
        ));
        gives!(
            INVALID_VALUE,
            urBindlessImagesSampledImageHandleDestroyExp(*f.context, f.device, handle)
        );
    }
}

fn bad_arguments_and_handles_are_refused(f: &Fixture) {
    let kernel = kernel(f, 0, ["%image", "u32", "u32"], READ);
    let (memory, buffer) = (f.memory(Kind::Device, &noise(64)), f.buffer(&noise(64)));
    let image = upload(f, 0, &picture(&mut Rng::with_seed(1), RGBA8, [2, 2, 1]));
    let sampler = Owned(get!(urSamplerCreate(*f.context, &sampler_desc(NEAREST))));
    let how = || Argument::Sampler(*sampler);
    for misplaced in [
        arguments![&buffer, how(), &memory, &memory],
        arguments![as_argument(&image), how(), as_argument(&image), &memory],
    ] {
        let launch = launch(*kernel, Grid::line(1), misplaced);
        (f.queue).refuses(Status::INVALID_KERNEL_ARGUMENT_SIZE, launch);
    }

    let floats = ImageFormat {
        channel_type: Type::FLOAT,
        ..RGBA8
    };
    let pageable = noise(64);
    for (status, start, height) in [
        (Status::INVALID_SIZE, memory.start, 3),
        (Status::UNSUPPORTED_ALIGNMENT, memory.start + 2, 1),
        (Status::INVALID_MEM_OBJECT, Ptr::of(&pageable), 1),
    ] {
        let (desc, mut handle) = (desc(MemType::IMAGE2D, [2, height, 1]), 0);
        let got = ur!(urBindlessImagesUnsampledImageCreateExp(
            *f.context,
            f.device,
            start.0,
            &floats,
            &desc,
            &mut handle
        ));
        assert_eq!(got, status);
    }
}
