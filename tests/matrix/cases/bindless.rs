//! Bindless image memory and pitched USM.

use ExpImageCopyInputTypes as Sides;

use super::images::{RGBA8, at, desc, of};
use crate::client::command::*;
use crate::client::*;

tests![
    copies_go_every_way_between_images_and_linear_memory,
    pitched_usm_has_aligned_rows,
    handles_are_offered_where_kernels_take_images,
    bad_images_and_boxes_are_refused,
];

const SIZE: [usize; 3] = [7, 5, 3];

/// One side of a copy. The first coordinate is in bytes.
#[derive(Clone, Copy)]
struct Side(Ptr, ImageDesc, [usize; 3]);

fn image_copy(
    sides: Sides,
    Side(to, to_desc, to_at): Side,
    Side(from, from_desc, from_at): Side,
    extent: [usize; 3],
) -> Command<'static> {
    let region = ExpImageCopyRegion {
        src_offset: at(from_at),
        dst_offset: at(to_at),
        copy_extent: of(extent),
        ..Default::default()
    };
    let direction = ExpImageCopyFlags::DEVICE_TO_DEVICE;
    command!(
        MEM_IMAGE_COPY,
        urBindlessImagesImageCopyExp(
            from.raw(),
            to.raw(),
            &from_desc,
            &to_desc,
            &RGBA8,
            &RGBA8,
            &mut { region },
            direction,
            sides
        )
    )
}

fn allocate(f: &Fixture, desc: ImageDesc) -> Ptr {
    Ptr(get!(urBindlessImagesImageAllocateExp(
        *f.context, f.device, &RGBA8, &desc
    )))
}

fn free(f: &Fixture, image: Ptr) -> Status {
    ur!(urBindlessImagesImageFreeExp(*f.context, f.device, image.0))
}

fn copies_go_every_way_between_images_and_linear_memory(f: &Fixture) {
    let whole = desc(MemType::IMAGE3D, SIZE);
    let pitched = ImageDesc {
        row_pitch: 44,
        ..whole
    };
    for kind in f.kinds() {
        case!("{kind:?}");
        let (first, second) = (allocate(f, whole), allocate(f, whole));
        let (pixels, mut expected) = (noise(4 * 105), noise(44 * 15));
        let (source, between, target) = (
            f.memory(kind, &pixels),
            f.memory(kind, &pixels),
            f.memory(kind, &expected),
        );
        let (all, part) = ([28, 5, 3], [12, 2, 2]);
        f.queue.push(image_copy(
            Sides::MEM_TO_IMAGE,
            Side(first, whole, [0; 3]),
            Side(source.start, whole, [0; 3]),
            all,
        ));
        f.queue.push(image_copy(
            Sides::IMAGE_TO_IMAGE,
            Side(second, whole, [16, 3, 0]),
            Side(first, whole, [8, 1, 1]),
            part,
        ));
        f.queue.push(image_copy(
            Sides::IMAGE_TO_MEM,
            Side(between.start, whole, [0, 2, 1]),
            Side(second, whole, [16, 3, 0]),
            part,
        ));
        f.queue.push(image_copy(
            Sides::MEM_TO_MEM,
            Side(target.start, pitched, [4, 0, 1]),
            Side(between.start, whole, [0, 2, 1]),
            part,
        ));
        f.queue.finish();

        let moved = Rect::new([8, 1, 1], 28, 140).gather(part, &pixels);
        Rect::new([4, 0, 1], 44, 220).scatter(part, &mut expected, &moved);
        assert_bytes(&target.bytes(), &expected);
        assert_eq!([free(f, first), free(f, second)], [Status::SUCCESS; 2]);
    }
}

fn pitched_usm_has_aligned_rows(f: &Fixture) {
    let (mut start, mut pitch) = (null_mut(), 0);
    ok!(urUSMPitchedAllocExp(
        *f.context,
        f.device,
        null(),
        UsmPoolHandle::NULL,
        300,
        9,
        4,
        &mut start,
        &mut pitch
    ));
    let alignment = f.device.info::<u32>(DeviceInfo::IMAGE_PITCH_ALIGN_EXP) as usize;
    assert!(pitch >= 300 && pitch.is_multiple_of(alignment));
    let (memory, bytes) = (
        f.adopt(Kind::Device, Ptr(start.addr()), 9 * pitch),
        noise(9 * pitch),
    );
    memory.store(&bytes);
    assert_bytes(&memory.bytes(), &bytes);

    for (width, height) in [(0, 1), (1, 0), (usize::MAX, 1), (1 << 40, 1 << 40)] {
        gives!(
            INVALID_USM_SIZE,
            urUSMPitchedAllocExp(
                *f.context,
                f.device,
                null(),
                UsmPoolHandle::NULL,
                width,
                height,
                4,
                &mut start,
                &mut pitch
            )
        );
    }
}

fn handles_are_offered_where_kernels_take_images(f: &Fixture) {
    let (desc, opaque) = (desc(MemType::IMAGE2D, SIZE), ExpImageMemType::OPAQUE_HANDLE);
    let supported: [Bool; 3] = [
        get!(urBindlessImagesGetImageMemoryHandleTypeSupportExp(
            *f.context, f.device, &desc, &RGBA8, opaque
        )),
        get!(urBindlessImagesGetImageUnsampledHandleSupportExp(
            *f.context, f.device, &desc, &RGBA8, opaque
        )),
        get!(urBindlessImagesGetImageSampledHandleSupportExp(
            *f.context, f.device, &desc, &RGBA8, opaque
        )),
    ];
    let has_handles = f.translates_spirv();
    assert_eq!(
        supported.map(|it| it != 0),
        [true, has_handles, has_handles]
    );
    assert_eq!(
        f.device.flag(DeviceInfo::BINDLESS_IMAGES_SUPPORT_EXP),
        has_handles
    );

    let (image, mut height) = (allocate(f, desc), 0usize);
    ok!(urBindlessImagesImageGetInfoExp(
        *f.context,
        image.0,
        ImageInfo::HEIGHT,
        (&raw mut height).cast(),
        null_mut()
    ));
    assert_eq!((height, free(f, image)), (5, Status::SUCCESS));
}

fn bad_images_and_boxes_are_refused(f: &Fixture) {
    let (whole, host) = (desc(MemType::IMAGE3D, SIZE), HostMemory::zeroed(0, PAGE));
    let image = allocate(f, whole);
    let upload = |image, origin| {
        image_copy(
            Sides::MEM_TO_IMAGE,
            Side(image, whole, origin),
            Side(host.start(), whole, [0; 3]),
            [28, 1, 1],
        )
    };
    f.queue
        .refuses(Status::INVALID_SIZE, upload(image, [4, 0, 0]));
    f.queue
        .refuses(Status::INVALID_SIZE, upload(image, [0, 5, 0]));
    f.queue
        .refuses(Status::INVALID_MEM_OBJECT, upload(host.start(), [0; 3]));
    assert_eq!(
        [free(f, image), free(f, image)],
        [Status::SUCCESS, Status::INVALID_MEM_OBJECT]
    );

    let mipmap = ImageDesc {
        num_mip_level: 3,
        ..whole
    };
    gives!(
        UNSUPPORTED_FEATURE,
        urBindlessImagesImageAllocateExp(*f.context, f.device, &RGBA8, &mipmap, &mut 0)
    );
}
