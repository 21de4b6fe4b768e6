//! Memory that goes to another API, or comes from one, as a file descriptor.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::time::Instant;

use super::ipc::download;
use super::renderer::Renderer;
use crate::cases::images::RGBA8;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    an_export_is_imported_as_the_same_bytes,
    parts_are_allocations_of_their_own,
    a_linear_image_keeps_its_pitch,
    a_wrong_descriptor_is_refused_and_left_open,
    support_is_told_truthfully,
];
tests![Heavy: a_renderers_buffer_is_shared];
tests![Alone: cuda_and_vulkan_share_both_ways];
tests![Long, Alone: handing_256_mib_from_cuda_to_vulkan];

pub const OPAQUE: ExpExternalMemType = ExpExternalMemType::OPAQUE_FD;

pub fn require_exports(f: &Fixture) {
    if !f
        .device
        .flag(DeviceInfo::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP)
    {
        skip!("the device exports no memory");
    }
}

pub struct Exportable<'f> {
    f: &'f Fixture,
    pub start: Ptr,
}

impl<'f> Exportable<'f> {
    pub fn new(f: &'f Fixture, bytes: &[u8]) -> Self {
        require_exports(f);
        let start: *mut _ = get!(urMemoryExportAllocExportableMemoryExp(
            *f.context,
            f.device,
            0,
            bytes.len(),
            OPAQUE
        ));
        let start = Ptr(start as usize);
        f.queue.run(copy(start, Ptr::of(bytes), bytes.len()));
        Self { f, start }
    }

    pub fn export(&self) -> OwnedFd {
        let (f, mut descriptor) = (self.f, -1);
        let out = (&raw mut descriptor).cast();
        ok!(urMemoryExportExportMemoryHandleExp(
            *f.context,
            f.device,
            OPAQUE,
            self.start.raw(),
            out
        ));
        // SAFETY: it is new, and ours.
        unsafe { OwnedFd::from_raw_fd(descriptor) }
    }
}

impl Drop for Exportable<'_> {
    fn drop(&mut self) {
        ok!(urMemoryExportFreeExportableMemoryExp(
            *self.f.context,
            self.f.device,
            self.start.raw()
        ));
    }
}

pub struct Imported<'f> {
    f: &'f Fixture,
    pub handle: ExpExternalMemHandle,
}

pub fn chain(fd: RawFd) -> ExpFileDescriptor {
    ExpFileDescriptor {
        fd,
        ..Default::default()
    }
}

fn try_import(
    f: &Fixture,
    descriptor: RawFd,
    size: usize,
    kind: ExpExternalMemType,
) -> Result<Imported<'_>, Status> {
    let (chain, mut handle) = (chain(descriptor), ExpExternalMemHandle::NULL);
    let mut desc = ExpExternalMemDesc {
        p_next: (&raw const chain).cast(),
        ..Default::default()
    };
    match ur!(urBindlessImagesImportExternalMemoryExp(
        *f.context,
        f.device,
        size,
        kind,
        &mut desc,
        &mut handle
    )) {
        Status::SUCCESS => Ok(Imported { f, handle }),
        status => Err(status),
    }
}

impl<'f> Imported<'f> {
    #[track_caller]
    pub fn new(f: &'f Fixture, descriptor: OwnedFd, size: usize) -> Self {
        let imported = try_import(f, descriptor.into_raw_fd(), size, OPAQUE);
        imported.unwrap_or_else(|status| panic!("{status:?}: {}", last_error()))
    }

    /// The context frees the mapping, unless the test does.
    #[track_caller]
    pub fn map(&self, offset: usize, size: usize) -> Ptr {
        let (f, offset, size) = (self.f, offset as u64, size as u64);
        let start: *mut _ = get!(urBindlessImagesMapExternalLinearMemoryExp(
            *f.context,
            f.device,
            offset,
            size,
            self.handle
        ));
        Ptr(start as usize)
    }
}

impl Drop for Imported<'_> {
    fn drop(&mut self) {
        ok!(urBindlessImagesReleaseExternalMemoryExp(
            *self.f.context,
            self.f.device,
            self.handle
        ));
    }
}

fn triple(f: &Fixture, kernel: &Kernel, to: Ptr, from: Ptr, size: usize) {
    let arguments = arguments![Argument::Pointer(to), Argument::Pointer(from), 3, 1];
    f.queue.run(launch(
        **kernel,
        Grid::new(&[], &[size / 4], &[256]),
        arguments,
    ));
}

fn an_export_is_imported_as_the_same_bytes(f: &Fixture) {
    let (size, kernel) = (3 * MIB + KIB, f.kernel("axpb"));
    let bytes = noise(size);
    let exportable = Exportable::new(f, &bytes);
    let mapped = Imported::new(f, exportable.export(), size).map(0, size);
    triple(f, &kernel, mapped, mapped, size);
    assert_bytes(&download(f, exportable.start, size), &axpb(&bytes, 3, 1));
    drop(exportable);
    assert_bytes(&download(f, mapped, size), &axpb(&bytes, 3, 1));
    ok!(urBindlessImagesFreeMappedLinearMemoryExp(
        *f.context,
        f.device,
        mapped.raw()
    ));
    gives!(
        INVALID_VALUE,
        urBindlessImagesFreeMappedLinearMemoryExp(*f.context, f.device, mapped.raw())
    );
}

fn parts_are_allocations_of_their_own(f: &Fixture) {
    let mut bytes = noise(MIB);
    let imported = Imported::new(f, Exportable::new(f, &bytes).export(), MIB);
    let [whole, first, second] =
        [(0, MIB), (10, 100), (60, 100)].map(|(offset, size)| imported.map(offset, size));
    f.refuses(Status::INVALID_SIZE, fill(first + 1, &[1], 100));
    // In order, although their addresses do not tell that they overlap.
    f.queue.push(fill(first, &[1], 100));
    f.queue.push(fill(second, &[2], 100));
    bytes[10..110].fill(1);
    bytes[60..160].fill(2);
    assert_bytes(&download(f, whole, MIB), &bytes);
    for (offset, size) in [(0, 0), (1, MIB as u64), (u64::MAX, 2)] {
        gives!(
            INVALID_VALUE,
            urBindlessImagesMapExternalLinearMemoryExp(
                *f.context,
                f.device,
                offset,
                size,
                imported.handle,
                &mut null_mut()
            )
        );
    }
}

fn a_linear_image_keeps_its_pitch(f: &Fixture) {
    let bytes = noise(PAGE);
    let imported = Imported::new(f, Exportable::new(f, &bytes).export(), PAGE);
    let packed = ImageDesc {
        ty: MemType::IMAGE2D,
        width: 5,
        height: 4,
        ..Default::default()
    };
    let map = |row_pitch, image: &mut usize| {
        let desc = ImageDesc {
            row_pitch,
            ..packed
        };
        ur!(urBindlessImagesMapExternalArrayExp(
            *f.context,
            f.device,
            &RGBA8,
            &desc,
            imported.handle,
            image
        ))
    };
    let (mut image, mut pixels) = (0, [0; 80]);
    assert_eq!(map(2 * KIB, &mut image), Status::INVALID_VALUE);
    check("mapping", map(64, &mut image), Status::SUCCESS);
    let mut region = ExpImageCopyRegion {
        copy_extent: rect::region([20, 4, 1]),
        ..Default::default()
    };
    ok!(urBindlessImagesImageCopyExp(
        *f.queue,
        image as _,
        Ptr::of_mut(&mut pixels).raw(),
        &packed,
        &packed,
        &RGBA8,
        &RGBA8,
        &mut region,
        ExpImageCopyFlags::DEVICE_TO_HOST,
        ExpImageCopyInputTypes::IMAGE_TO_MEM,
        0,
        null(),
        null_mut()
    ));
    f.queue.finish();
    let rows = bytes.chunks(64).take(4).flat_map(|row| &row[..20]);
    assert_bytes(&pixels, &Vec::from_iter(rows.copied()));
    ok!(urBindlessImagesImageFreeExp(*f.context, f.device, image));
}

/// Of no driver, and not long enough to be the CPU's memory.
pub fn wrong_descriptors() -> Vec<OwnedFd> {
    let (short, pipe) = (tempfile::tempfile().unwrap(), std::io::pipe().unwrap());
    short.set_len(10).unwrap();
    let files = ["/dev/null", "/"].map(|path| File::open(path).unwrap());
    (files.into_iter().chain([short]).map(OwnedFd::from))
        .chain([pipe.0.into()])
        .collect()
}

pub fn is_open(descriptor: RawFd) -> bool {
    // SAFETY: the call takes any number, and changes nothing.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) != -1 }
}

fn a_wrong_descriptor_is_refused_and_left_open(f: &Fixture) {
    let too_small = Exportable::new(f, &noise(PAGE)).export();
    for descriptor in wrong_descriptors()
        .iter()
        .chain([&too_small])
        .map(AsRawFd::as_raw_fd)
    {
        case!(
            "{:?}",
            std::fs::read_link(format!("/proc/self/fd/{descriptor}"))
        );
        assert_eq!(
            try_import(f, descriptor, 8 * MIB, OPAQUE).err(),
            Some(Status::INVALID_VALUE)
        );
        assert!(is_open(descriptor));
    }
    for closed in [-1, 1 << 20] {
        assert_eq!(
            try_import(f, closed, PAGE, OPAQUE).err(),
            Some(Status::INVALID_VALUE)
        );
    }
    Imported::new(f, too_small, PAGE);
}

fn support_is_told_truthfully(f: &Fixture) {
    let imports = |kind| -> Bool {
        get!(urBindlessImagesSupportsImportingHandleTypeExp(
            f.device, kind
        ))
    };
    assert_eq!(
        imports(OPAQUE) != 0,
        f.device
            .flag(DeviceInfo::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP)
    );
    for kind in [
        OPAQUE,
        ExpExternalMemType::DMA_BUF,
        ExpExternalMemType::WIN32_NT,
    ] {
        let refusal = try_import(f, -1, PAGE, kind).err();
        assert_eq!(
            refusal == Some(Status::UNSUPPORTED_FEATURE),
            imports(kind) == 0
        );

        let (mut start, mut descriptor) = (null_mut(), -1);
        let status = ur!(urMemoryExportAllocExportableMemoryExp(
            *f.context, f.device, 0, PAGE, kind, &mut start
        ));
        if kind == OPAQUE {
            let exports = f
                .device
                .flag(DeviceInfo::MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP);
            assert_eq!(status == Status::SUCCESS, exports);
        }
        if status != Status::UNSUPPORTED_FEATURE {
            case!("{kind:?} is exported");
            check("allocating", status, Status::SUCCESS);
            f.queue.run(fill(Ptr(start as usize), &[9], PAGE));
            let out = (&raw mut descriptor).cast();
            ok!(urMemoryExportExportMemoryHandleExp(
                *f.context, f.device, kind, start, out
            ));
            let imported = try_import(f, descriptor, PAGE, kind)
                .unwrap_or_else(|_| panic!("{}", last_error()));
            assert_repeats(&download(f, imported.map(0, PAGE), PAGE), &[9]);
        }
    }
}

fn a_renderers_buffer_is_shared(f: &Fixture) {
    let renderer = Renderer::beside(f);
    let (buffer, descriptor) = renderer.buffer(MIB);
    let mapped = Imported::new(f, descriptor, MIB).map(0, MIB);
    renderer.fill(buffer, 0x0505_0505);
    assert_repeats(&download(f, mapped, MIB), &[5]);
}

/// The column's CUDA device, and the same GPU on Vulkan.
fn cuda_and_vulkan() -> [Fixture; 2] {
    let is_cuda = column_adapter() == "cuda";
    if is_cuda {
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::set_var("FERRULE_ADAPTERS", "cuda,vulkan") };
    }
    let cuda = Fixture::new();
    if !is_cuda {
        skip!("it starts from CUDA");
    }
    let both = [cuda, Fixture::of_adapter("vulkan")];
    let [first, second] = both
        .each_ref()
        .map(|f| f.device.info::<[u8; 16]>(DeviceInfo::UUID));
    if first != second {
        skip!(machine: "Vulkan's first device is another GPU");
    }
    both
}

fn cuda_and_vulkan_share_both_ways() {
    let [cuda, vulkan] = cuda_and_vulkan();
    for (from, to, size) in [
        (&cuda, &vulkan, 4 * MIB),
        (&vulkan, &cuda, 4 * MIB),
        (&cuda, &vulkan, 5 * KIB),
        (&vulkan, &cuda, 5 * KIB),
    ] {
        case!(
            "{size} bytes from {}",
            from.adapter.text(ext::ADAPTER_INFO_NAME)
        );
        let bytes = noise(size);
        let exportable = Exportable::new(from, &bytes);
        let mapped = Imported::new(to, exportable.export(), size).map(0, size);
        triple(to, &to.kernel("axpb"), mapped, mapped, size);
        assert_bytes(&download(from, exportable.start, size), &axpb(&bytes, 3, 1));
    }
}

/// Each round runs a kernel on CUDA, and then one on Vulkan that reads what it wrote.
fn handing_256_mib_from_cuda_to_vulkan() {
    const SIZE: usize = 256 * MIB;
    let ([cuda, vulkan], bytes) = (cuda_and_vulkan(), noise(SIZE));
    let [producer, consumer] = [&cuda, &vulkan].map(|f| f.kernel("axpb"));
    let (input, shared) = (
        cuda.memory(Kind::Device, &bytes),
        Exportable::new(&cuda, &bytes),
    );
    let [staged, output] = [(); 2].map(|()| vulkan.allocate(Kind::Device, SIZE));
    let (host, expected) = (HostMemory::zeroed(0, SIZE), axpb(&axpb(&bytes, 3, 1), 3, 1));

    let median = |hand_over: &dyn Fn() -> Ptr| {
        output.store(&bytes);
        let mut times = [(); 9].map(|()| {
            let began = Instant::now();
            triple(&cuda, &producer, shared.start, input.start, SIZE);
            triple(&vulkan, &consumer, output.start, hand_over(), SIZE);
            began.elapsed()
        });
        assert_bytes(&output.bytes(), &expected);
        times.sort();
        times[4]
    };
    let through_host = median(&|| {
        cuda.queue.run(copy(host.start(), shared.start, SIZE));
        vulkan.queue.run(copy(staged.start, host.start(), SIZE));
        staged.start
    });
    let began = Instant::now();
    let mapped = Imported::new(&vulkan, shared.export(), SIZE).map(0, SIZE);
    let set_up = began.elapsed();
    cuda.queue.run(copy(shared.start, input.start, SIZE));
    let exported = median(&|| mapped);
    let ratio = through_host.div_duration_f64(exported);
    println!(
        "through the host {through_host:.2?}, exported {exported:.2?}: {ratio:.1} times as fast"
    );
    println!("exporting and importing, once: {set_up:.2?}");
}
