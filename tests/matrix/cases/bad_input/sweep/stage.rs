//! The objects that one call needs, each made when it is first asked for, in a context of their own.

use std::collections::BTreeMap;
use std::ffi::c_void;

use super::shared::Shared;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::CALLER;

pub const SIZE: usize = PAGE;
pub const FORMAT: ImageFormat = ImageFormat {
    channel_order: ImageChannelOrder::RGBA,
    channel_type: ImageChannelType::UNSIGNED_INT8,
};

pub fn image_description() -> ImageDesc {
    ImageDesc {
        ty: MemType::IMAGE3D,
        width: 16,
        height: 8,
        depth: 8,
        ..Default::default()
    }
}

pub struct Stage {
    made: BTreeMap<&'static str, usize>,
    held: Vec<Held>,
    /// What each piece of memory holds, and how to read it.
    contents: Vec<(Vec<u8>, Reader)>,
    pub(super) shared: Shared,
    pub f: Fixture,
    /// Last, since the context may have registered some of it.
    pub host: Vec<HostMemory>,
}

type Reader = Box<dyn Fn(Ptr) -> Command<'static>>;

/// An object with a reference to spare, so that the call may be its release.
struct Held {
    references: Box<dyn Fn() -> u32>,
    release: Box<dyn Fn() -> Status>,
    /// The references that are not the stage's.
    others: u32,
}

impl Stage {
    pub fn new() -> Self {
        let f = Fixture::new();
        let mut stage = Self {
            made: BTreeMap::new(),
            held: Vec::new(),
            contents: Vec::new(),
            shared: Shared::default(),
            f,
            host: Vec::new(),
        };
        stage.share(stage.f.adapter);
        stage.share(*stage.f.context);
        stage
    }

    pub fn require_image_handles(&self) {
        if !self.f.device.flag(DeviceInfo::BINDLESS_IMAGES_SUPPORT_EXP) {
            skip!("the device's kernels take no images");
        }
    }

    /// The handle or address of the object with this name.
    pub fn get(&mut self, name: &'static str) -> usize {
        if let Some(&made) = self.made.get(name) {
            return made;
        }
        let made = self.make(name);
        self.made.insert(name, made);
        made
    }

    pub fn references(&self) -> Vec<u32> {
        self.held.iter().map(|held| (held.references)()).collect()
    }

    pub fn finish(&self) {
        if let Some(&queue) = self.made.get("queue") {
            ok!(urQueueFinish(QueueHandle(queue as _)));
        }
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        self.finish();
        for (expected, read) in &self.contents {
            let mut bytes = vec![0; expected.len()];
            self.f.queue.run(read(Ptr::of_mut(&mut bytes)));
            assert_bytes(&bytes, expected);
        }
    }

    fn share<H: Counted + 'static>(&mut self, handle: H) {
        self.hold(handle, handle.references());
    }

    pub(super) fn keep<H: Counted + 'static>(&mut self, object: Owned<H>) -> usize {
        let handle = *object;
        std::mem::forget(object);
        self.hold(handle, 0);
        // SAFETY: a handle is one word.
        unsafe { std::mem::transmute_copy(&handle) }
    }

    fn hold<H: Counted + 'static>(&mut self, handle: H, others: u32) {
        check("a retain", handle.retain(), Status::SUCCESS);
        self.held.push(Held {
            references: Box::new(move || handle.references()),
            release: Box::new(move || handle.release()),
            others,
        });
    }

    fn watch(&mut self, bytes: Vec<u8>, read: impl Fn(Ptr) -> Command<'static> + 'static) {
        self.contents.push((bytes, Box::new(read)));
    }

    fn watch_address(&mut self, start: Ptr, bytes: Vec<u8>) -> usize {
        self.f.queue.run(copy(start, Ptr::of(&bytes), SIZE));
        self.watch(bytes, move |to| copy(to, start, SIZE));
        start.0
    }

    fn make(&mut self, name: &'static str) -> usize {
        let (f, context, device) = (&self.f, *self.f.context, self.f.device);
        match name {
            "adapter" => f.adapter.0 as usize,
            "platform" => f.platform.0 as usize,
            "device" => device.0 as usize,
            "context" => context.0 as usize,
            "queue" => self.keep(f.new_queue(QueueFlags::PROFILING_ENABLE)),
            "event" => {
                let queue = f.new_queue(QueueFlags::PROFILING_ENABLE);
                self.keep(queue.submit(marker(), &[]))
            }
            "sampler" => self.keep::<SamplerHandle>(Owned(get!(urSamplerCreate(
                context,
                &SamplerDesc::default()
            )))),
            "pool" => self.keep::<UsmPoolHandle>(Owned(get!(urUSMPoolCreateExp(
                context,
                device,
                &mut UsmPoolDesc::default()
            )))),
            "unbuilt program" => self.keep(f.unbuilt(&f.binary("axpb"), null())),
            "compiled program" => {
                let program = f.unbuilt(&f.binary("axpb"), null());
                ok!(urProgramCompile(context, *program, null()));
                self.keep(program)
            }
            "program with a constant" => {
                if !device.flag(DeviceInfo::PROGRAM_SET_SPECIALIZATION_CONSTANTS) {
                    skip!("the device takes no specialisation constants");
                }
                let (il, length) = (CALLER.as_ptr().cast(), CALLER.len());
                self.keep::<ProgramHandle>(Owned(get!(urProgramCreateWithIL(
                    context,
                    il,
                    length,
                    null()
                ))))
            }
            "program" => self.keep(f.program("axpb")),
            "program with a global" => self.keep(f.program("count")),
            "axpb" | "flip" | "count" => self.keep(f.kernel(name)),
            "binary" => {
                self.host.push(HostMemory::new(0, &f.binary("axpb")));
                self.host[self.host.len() - 1].start().0
            }
            "open recording" | "child recording" => self.keep(f.command_buffer(Order::Updatable)),
            "recording" => self.keep(f.record([])),
            "recorded launch" => self.record_launch(),
            "recording of a launch" => {
                self.get("recorded launch");
                self.made[name]
            }
            _ => self.make_memory(name),
        }
    }

    fn record_launch(&mut self) -> usize {
        let (kernel, after) = (self.get("axpb"), self.get("event"));
        let mut name = ExpCommandBufferCommandHandle::NULL;
        let (recording, mut event) = (self.f.command_buffer(Order::Updatable), EventHandle::NULL);
        launch(KernelHandle(kernel as _), Grid::line(16), self.arguments()).expect_append(
            Status::SUCCESS,
            Append {
                name: &raw mut name,
                event: &raw mut event,
                ..Append::to(*recording).after(&[EventHandle(after as _)])
            },
        );
        recording.finalize();
        self.keep(Owned(event));
        let recording = self.keep(recording);
        self.made.insert("recording of a launch", recording);
        name.0 as usize
    }

    /// Those of `axpb`.
    pub fn arguments(&mut self) -> Vec<Argument> {
        let [to, from] = ["usm", "other usm"].map(|name| Argument::Pointer(Ptr(self.get(name))));
        arguments![to, from, 3, 1]
    }

    fn make_memory(&mut self, name: &'static str) -> usize {
        let (context, device, bytes) = (*self.f.context, self.f.device, noise(SIZE));
        let address = |pointer: *mut c_void| pointer as usize;
        match name {
            "buffer" | "other buffer" => {
                let buffer = self.f.buffer(&bytes);
                let handle = *buffer;
                self.watch(bytes, move |to| read(handle, 0, SIZE, to));
                self.keep(buffer)
            }
            "image" | "other image" => {
                let image: MemHandle = get!(urMemImageCreate(
                    context,
                    MemFlags::ALLOC_COPY_HOST_POINTER,
                    &FORMAT,
                    &image_description(),
                    Ptr::of(&bytes).raw()
                ));
                let (origin, whole) = (RectOffset::default(), rect::region([16, 8, 8]));
                self.watch(bytes, move |to| {
                    command!(
                        MEM_IMAGE_READ,
                        blocking,
                        urEnqueueMemImageRead(image, blocking, origin, whole, 0, 0, to.raw())
                    )
                });
                self.keep(Owned(image))
            }
            "map" => {
                let buffer = MemHandle(self.get("buffer") as _);
                let mapped = Default::default();
                self.f
                    .queue
                    .run(map(buffer, MapFlags::READ, 0, 64, &mapped));
                mapped.get().0
            }
            "host" | "registered" | "imported" => {
                self.host.push(HostMemory::zeroed(0, SIZE));
                let start = self.host[self.host.len() - 1].start();
                offered(match name {
                    "host" => Status::SUCCESS,
                    "imported" => ur!(urUSMImportExp(context, start.raw(), SIZE)),
                    _ => ur!(urUSMHostAllocRegisterExp(
                        context,
                        start.raw(),
                        SIZE,
                        null()
                    )),
                });
                self.watch_address(start, bytes)
            }
            // The context frees what follows.
            "usm" | "other usm" => {
                let pool = UsmPoolHandle(self.get("pool") as _);
                let start = get!(urUSMDeviceAlloc(context, device, null(), pool, SIZE));
                self.watch_address(Ptr(address(start)), bytes)
            }
            "image memory" => {
                let start = get!(urBindlessImagesImageAllocateExp(
                    context,
                    device,
                    &FORMAT,
                    &image_description()
                ));
                self.watch_address(Ptr(start), bytes)
            }
            "image handle" => {
                self.require_image_handles();
                let memory = self.get("image memory");
                get!(urBindlessImagesUnsampledImageCreateExp(
                    context,
                    device,
                    memory,
                    &FORMAT,
                    &image_description()
                ))
            }
            "granule" => {
                if !device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT) {
                    skip!("the device has no virtual memory");
                }
                let (name, mut size) = (VirtualMemGranularityInfo::MINIMUM, 0);
                let room = (&raw mut size).cast();
                ok!(urVirtualMemGranularityGetInfo(
                    context,
                    device,
                    1,
                    name,
                    8,
                    room,
                    null_mut()
                ));
                size
            }
            "physical memory" => {
                let size = self.get("granule");
                let memory = get!(urPhysicalMemCreate(context, device, size, null()));
                self.keep::<PhysicalMemHandle>(Owned(memory))
            }
            "reservation" => {
                let size = self.get("granule");
                address(get!(urVirtualMemReserve(context, null(), size)))
            }
            "mapping" => {
                let [start, size, memory] =
                    ["reservation", "granule", "physical memory"].map(|name| self.get(name));
                ok!(urVirtualMemMap(
                    context,
                    start as _,
                    size,
                    PhysicalMemHandle(memory as _),
                    0,
                    VirtualMemAccessFlags::READ_WRITE
                ));
                self.watch_address(Ptr(start), bytes)
            }
            _ => self.make_shared(name),
        }
    }
}

/// Skips what the device says that it cannot do.
#[track_caller]
pub fn offered(status: Status) {
    if status == Status::UNSUPPORTED_FEATURE {
        skip!("{}", last_error());
    }
    check("a valid call", status, Status::SUCCESS);
}

impl Drop for Stage {
    fn drop(&mut self) {
        for held in self.held.iter().rev() {
            for _ in held.others..(held.references)() {
                check("a release", (held.release)(), Status::SUCCESS);
            }
        }
    }
}
