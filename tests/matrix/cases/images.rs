//! Images and samplers.

use std::ffi::c_void;

use ImageChannelOrder as Order;
use ImageChannelType as Type;

use crate::client::command::*;
use crate::client::*;

tests![
    boxes_land_at_the_callers_pitches,
    every_type_round_trips_through_a_copy,
    a_1d_array_copies_to_the_rows_of_a_2d_image,
    images_describe_themselves,
    bad_descriptors_are_refused,
    bad_commands_are_refused,
    samplers_remember_their_settings,
];
tests![EveryPolicy: pitched_host_memory_gets_its_rows_and_keeps_its_padding];

pub const RGBA8: ImageFormat = ImageFormat {
    channel_order: Order::RGBA,
    channel_type: Type::UNSIGNED_INT8,
};

pub fn desc(ty: MemType, [width, height, slices]: [usize; 3]) -> ImageDesc {
    ImageDesc {
        ty,
        width,
        height,
        depth: slices,
        array_size: slices,
        ..Default::default()
    }
}

pub fn at([x, y, z]: [usize; 3]) -> RectOffset {
    RectOffset {
        x: x as u64,
        y: y as u64,
        z: z as u64,
    }
}

pub fn of([width, height, depth]: [usize; 3]) -> RectRegion {
    RectRegion {
        width: width as u64,
        height: height as u64,
        depth: depth as u64,
    }
}

pub fn create(
    f: &Fixture,
    flags: MemFlags,
    format: ImageFormat,
    desc: ImageDesc,
    host: Ptr,
) -> Owned<MemHandle> {
    Owned(get!(urMemImageCreate(
        *f.context,
        flags,
        &format,
        &desc,
        host.raw()
    )))
}

fn blank(f: &Fixture, desc: ImageDesc) -> Owned<MemHandle> {
    create(f, MemFlags::READ_WRITE, RGBA8, desc, Ptr::NULL)
}

pub fn read_image(
    image: MemHandle,
    origin: [usize; 3],
    size: [usize; 3],
    [row, slice]: [usize; 2],
    to: Ptr,
) -> Command<'static> {
    command!(
        MEM_IMAGE_READ,
        blocking,
        urEnqueueMemImageRead(image, blocking, at(origin), of(size), row, slice, to.raw())
    )
}

fn write_image(
    image: MemHandle,
    origin: [usize; 3],
    size: [usize; 3],
    from: Ptr,
) -> Command<'static> {
    command!(
        MEM_IMAGE_WRITE,
        blocking,
        urEnqueueMemImageWrite(image, blocking, at(origin), of(size), 0, 0, from.raw())
    )
}

fn copy_image(
    to: MemHandle,
    to_origin: [usize; 3],
    from: MemHandle,
    from_origin: [usize; 3],
    size: [usize; 3],
) -> Command<'static> {
    command!(
        MEM_IMAGE_COPY,
        urEnqueueMemImageCopy(from, to, at(from_origin), at(to_origin), of(size))
    )
}

fn pixels_of(f: &Fixture, image: MemHandle, size: [usize; 3]) -> Vec<u8> {
    let mut pixels = vec![0; 4 * size.iter().product::<usize>()];
    f.queue.run(read_image(
        image,
        [0; 3],
        size,
        [0; 2],
        Ptr::of_mut(&mut pixels),
    ));
    pixels
}

/// An image's `ur_image_info_t` queries.
#[derive(Clone, Copy, Debug)]
struct Image(MemHandle);

impl Queried for Image {
    type Name = ImageInfo;

    fn query(self, name: ImageInfo, room: usize, value: *mut c_void, size: *mut usize) -> Status {
        ur!(urMemImageGetInfo(self.0, name, room, value, size))
    }
}

/// <https://github.com/oneapi-src/unified-runtime/pull/1688>
fn boxes_land_at_the_callers_pitches(f: &Fixture) {
    let image = blank(f, desc(MemType::IMAGE3D, [7, 5, 3]));
    let pixel = |i: u8| [i % 7, i / 7 % 5, i / 35, 255];
    let pixels: Vec<_> = (0..105).flat_map(pixel).collect();
    f.queue
        .run(write_image(*image, [0; 3], [7, 5, 3], Ptr::of(&pixels)));

    let host = HostMemory::new(1, &[0xCC; 192]);
    f.queue.run(read_image(
        *image,
        [2, 1, 1],
        [3, 2, 2],
        [32, 96],
        host.start(),
    ));
    let mut expected = [0xCC; 192];
    for (start, y, z) in [(0, 1, 1), (32, 2, 1), (96, 1, 2), (128, 2, 2)] {
        expected[start..][..12].copy_from_slice(&[2, y, z, 255, 3, y, z, 255, 4, y, z, 255]);
    }
    assert_bytes(host.bytes(), &expected);
}

fn every_type_round_trips_through_a_copy(f: &Fixture) {
    for (ty, shape, size) in [
        (MemType::IMAGE1D, [9, 0, 0], [9, 1, 1]),
        (MemType::IMAGE1D_ARRAY, [9, 0, 4], [9, 4, 1]),
        (MemType::IMAGE2D, [7, 5, 0], [7, 5, 1]),
        (MemType::IMAGE2D_ARRAY, [7, 5, 3], [7, 5, 3]),
        (MemType::IMAGE3D, [7, 5, 3], [7, 5, 3]),
        (MemType::IMAGE2D, [1021, 513, 0], [1021, 513, 1]),
    ] {
        case!("{ty:?} of {shape:?}");
        let pixels = noise(4 * size.iter().product::<usize>());
        let source = create(
            f,
            MemFlags::ALLOC_COPY_HOST_POINTER,
            RGBA8,
            desc(ty, shape),
            Ptr::of(&pixels),
        );
        let target = blank(f, desc(ty, shape));
        f.queue
            .push(copy_image(*target, [0; 3], *source, [0; 3], size));
        assert_bytes(&pixels_of(f, *target, size), &pixels);
    }
}

fn a_1d_array_copies_to_the_rows_of_a_2d_image(f: &Fixture) {
    let (layers, rows) = (
        blank(f, desc(MemType::IMAGE1D_ARRAY, [6, 0, 4])),
        blank(f, desc(MemType::IMAGE2D, [3, 2, 0])),
    );
    let pixels = noise(4 * 6 * 4);
    f.queue
        .push(write_image(*layers, [0; 3], [6, 4, 1], Ptr::of(&pixels)));
    f.queue
        .push(copy_image(*rows, [0; 3], *layers, [2, 1, 0], [3, 2, 1]));
    assert_bytes(
        &pixels_of(f, *rows, [3, 2, 1]),
        &[&pixels[32..44], &pixels[56..68]].concat(),
    );
}

fn pitched_host_memory_gets_its_rows_and_keeps_its_padding(f: &Fixture) {
    let (layout, extent) = (Rect::new([0; 3], 40, 240), [28, 5, 3]);
    for misalignment in [0, 1, 64] {
        case!("page + {misalignment}");
        let mut expected = noise(layout.end(extent));
        let host = HostMemory::new(misalignment, &expected);
        let desc = ImageDesc {
            row_pitch: 40,
            slice_pitch: 240,
            ..desc(MemType::IMAGE3D, [7, 5, 3])
        };
        let image = create(f, MemFlags::USE_HOST_POINTER, RGBA8, desc, host.start());
        assert_bytes(
            &pixels_of(f, *image, [7, 5, 3]),
            &layout.gather(extent, &expected),
        );

        let patch = noise(4 * 6 * 4 * 2);
        f.queue
            .push(write_image(*image, [1, 1, 1], [6, 4, 2], Ptr::of(&patch)));
        let _: usize = get!(urMemGetNativeHandle(*image, f.device));
        // The padding is still the program's own.
        (host.start() + 308).store(&[0xAB]);
        drop(image);
        Rect::new([4, 1, 1], 40, 240).scatter([24, 4, 2], &mut expected, &patch);
        expected[308] = 0xAB;
        assert_bytes(host.bytes(), &expected);
    }
}

fn images_describe_themselves(f: &Fixture) {
    use ImageInfo as Info;

    let queries = [
        Info::WIDTH,
        Info::HEIGHT,
        Info::DEPTH,
        Info::ARRAY_SIZE,
        Info::ROW_PITCH,
        Info::SLICE_PITCH,
        Info::ELEMENT_SIZE,
    ];
    let format = ImageFormat {
        channel_order: Order::RG,
        channel_type: Type::FLOAT,
    };
    for (ty, expected) in [
        (MemType::IMAGE1D, [7, 0, 0, 0, 56, 0, 8]),
        (MemType::IMAGE1D_ARRAY, [7, 0, 0, 3, 56, 56, 8]),
        (MemType::IMAGE2D, [7, 5, 0, 0, 56, 0, 8]),
        (MemType::IMAGE2D_ARRAY, [7, 5, 0, 3, 56, 280, 8]),
        (MemType::IMAGE3D, [7, 5, 3, 0, 56, 280, 8]),
    ] {
        let image = create(
            f,
            MemFlags::READ_ONLY,
            format,
            desc(ty, [7, 5, 3]),
            Ptr::NULL,
        );
        assert_eq!(
            queries.map(|query| Image(*image).info::<usize>(query)),
            expected,
            "{ty:?}"
        );
        assert_eq!(
            Image(*image).info::<ImageFormat>(Info::FORMAT).channel_type,
            Type::FLOAT
        );
    }
}

fn bad_descriptors_are_refused(f: &Fixture) {
    const DESCRIPTOR: Status = Status::INVALID_IMAGE_FORMAT_DESCRIPTOR;
    let (good, bytes) = (desc(MemType::IMAGE3D, [4, 4, 4]), noise(PAGE));
    let (none, host) = (Ptr::NULL, Ptr::of(&bytes));
    let too_deep = f.device.info::<usize>(DeviceInfo::IMAGE3D_MAX_DEPTH) + 1;
    let packed_red = ImageFormat {
        channel_order: Order::R,
        channel_type: Type::UNORM_SHORT_565,
    };
    let rows = [
        (
            Status::INVALID_IMAGE_SIZE,
            RGBA8,
            ImageDesc { height: 0, ..good },
            none,
        ),
        (
            Status::INVALID_IMAGE_SIZE,
            RGBA8,
            ImageDesc {
                width: usize::MAX,
                ..good
            },
            none,
        ),
        (
            Status::INVALID_IMAGE_SIZE,
            RGBA8,
            ImageDesc {
                depth: too_deep,
                ..good
            },
            none,
        ),
        (
            Status::INVALID_IMAGE_SIZE,
            RGBA8,
            desc(MemType::IMAGE3D, [too_deep - 1; 3]),
            none,
        ),
        (
            Status::INVALID_IMAGE_SIZE,
            RGBA8,
            desc(MemType::IMAGE2D_ARRAY, [4, 4, 0]),
            none,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                row_pitch: 16,
                ..good
            },
            none,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                row_pitch: 12,
                ..good
            },
            host,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                row_pitch: 18,
                ..good
            },
            host,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                row_pitch: usize::MAX - 3,
                ..good
            },
            host,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                slice_pitch: 48,
                ..good
            },
            host,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                num_mip_level: 1,
                ..good
            },
            none,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                num_samples: 2,
                ..good
            },
            none,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                ty: MemType(99),
                ..good
            },
            none,
        ),
        (
            DESCRIPTOR,
            RGBA8,
            ImageDesc {
                stype: StructureType::USM_DESC,
                ..good
            },
            none,
        ),
        (Status::UNSUPPORTED_IMAGE_FORMAT, packed_red, good, none),
        (
            Status::INVALID_ENUMERATION,
            ImageFormat {
                channel_order: Order(99),
                ..RGBA8
            },
            good,
            none,
        ),
    ];
    for (row, (status, format, desc, host)) in rows.into_iter().enumerate() {
        case!("row {row}");
        let flags = if host.0 == 0 {
            MemFlags::empty()
        } else {
            MemFlags::ALLOC_COPY_HOST_POINTER
        };
        let mut image = MemHandle::NULL;
        check(
            "urMemImageCreate",
            ur!(urMemImageCreate(
                *f.context,
                flags,
                &format,
                &desc,
                host.raw(),
                &mut image
            )),
            status,
        );
        assert!(image.is_null());
    }
}

fn bad_commands_are_refused(f: &Fixture) {
    let (size, pixels, scratch) = ([4, 4, 1], noise(64), HostMemory::zeroed(0, PAGE));
    let shape = desc(MemType::IMAGE2D, size);
    let image = create(
        f,
        MemFlags::ALLOC_COPY_HOST_POINTER,
        RGBA8,
        shape,
        Ptr::of(&pixels),
    );
    let other = create(
        f,
        MemFlags::empty(),
        ImageFormat {
            channel_order: Order::BGRA,
            ..RGBA8
        },
        shape,
        Ptr::NULL,
    );
    let (buffer, host) = (f.buffer(&pixels), scratch.start());
    for (status, command) in [
        (
            Status::INVALID_SIZE,
            write_image(*image, [1, 0, 0], size, host),
        ),
        (
            Status::INVALID_SIZE,
            write_image(*image, [0, 0, 1], size, host),
        ),
        (
            Status::INVALID_SIZE,
            write_image(*image, [usize::MAX / 4 + 1, 0, 0], size, host),
        ),
        (
            Status::INVALID_SIZE,
            write_image(*image, [0; 3], [4, 0, 1], host),
        ),
        (
            Status::INVALID_SIZE,
            read_image(*image, [0; 3], size, [15, 0], host),
        ),
        (
            Status::OVERLAPPING_REGIONS,
            copy_image(*image, [1, 1, 0], *image, [0; 3], [2, 2, 1]),
        ),
        (
            Status::INVALID_IMAGE_FORMAT_DESCRIPTOR,
            copy_image(*image, [0; 3], *other, [0; 3], size),
        ),
        (
            Status::INVALID_MEM_OBJECT,
            write_image(*buffer, [0; 3], size, host),
        ),
        (
            Status::INVALID_MEM_OBJECT,
            write_rect(*image, Rect::PACKED, host, Rect::PACKED, size),
        ),
    ] {
        f.queue.refuses(status, command);
    }
    assert_bytes(&pixels_of(f, *image, size), &pixels);
}

fn samplers_remember_their_settings(f: &Fixture) {
    let (addressing_mode, filter_mode) = (SamplerAddressingMode::REPEAT, SamplerFilterMode::LINEAR);
    let desc = SamplerDesc {
        normalized_coords: true,
        addressing_mode,
        filter_mode,
        ..Default::default()
    };
    let sampler: Owned<SamplerHandle> = Owned(get!(urSamplerCreate(*f.context, &desc)));
    assert!(sampler.flag(SamplerInfo::NORMALIZED_COORDS));
    assert_eq!(
        sampler.info::<SamplerAddressingMode>(SamplerInfo::ADDRESSING_MODE),
        addressing_mode
    );
    assert_eq!(
        sampler.info::<SamplerFilterMode>(SamplerInfo::FILTER_MODE),
        filter_mode
    );
    assert_eq!(sampler.clone().references(), 2);

    let unknown = SamplerDesc {
        filter_mode: SamplerFilterMode(9),
        ..desc
    };
    gives!(
        INVALID_ENUMERATION,
        urSamplerCreate(*f.context, &unknown, &mut SamplerHandle::default())
    );
}
