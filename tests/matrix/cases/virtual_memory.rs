//! Reserved addresses, physical memory, and the mappings between them.

use VirtualMemAccessFlags as Access;

use super::stand_in::stand_in;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

tests![
    support_is_told_truthfully,
    commands_run_across_mappings,
    kernels_use_mappings,
    bytes_stay_with_the_physical_memory,
    access_is_checked,
    changes_wait_for_commands,
    bad_input_changes_nothing,
];
tests![Alone: a_change_of_access_that_failed_is_made_again];

/// Four reserved granules.
pub struct Space<'f> {
    f: &'f Fixture,
    start: Ptr,
    pub granule: usize,
}

impl<'f> Space<'f> {
    pub fn new(f: &'f Fixture) -> Self {
        if !f.device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT) {
            skip!("the device has no virtual memory");
        }
        let [granule, recommended] = [
            VirtualMemGranularityInfo::MINIMUM,
            VirtualMemGranularityInfo::RECOMMENDED,
        ]
        .map(|name| {
            let mut size = 0usize;
            ok!(urVirtualMemGranularityGetInfo(
                *f.context,
                DeviceHandle::NULL,
                1,
                name,
                8,
                (&raw mut size).cast(),
                null_mut()
            ));
            size
        });
        assert!(granule >= PAGE && recommended.is_multiple_of(granule));
        let start: *mut _ = get!(urVirtualMemReserve(*f.context, null(), 4 * granule));
        Self {
            f,
            start: Ptr(start as usize),
            granule,
        }
    }

    pub fn at(&self, index: usize) -> Ptr {
        self.start + index * self.granule
    }

    fn physical(&self, granules: usize) -> Owned<PhysicalMemHandle> {
        Owned(get!(urPhysicalMemCreate(
            *self.f.context,
            self.f.device,
            granules * self.granule,
            null()
        )))
    }

    fn try_map(&self, start: Ptr, size: usize, memory: PhysicalMemHandle, offset: usize) -> Status {
        ur!(urVirtualMemMap(
            *self.f.context,
            start.raw(),
            size,
            memory,
            offset,
            Access::READ_WRITE
        ))
    }

    pub fn map(&self, index: usize, memory: &Owned<PhysicalMemHandle>) {
        let size = memory.info(PhysicalMemInfo::SIZE);
        check(
            "mapping",
            self.try_map(self.at(index), size, **memory, 0),
            Status::SUCCESS,
        );
    }

    pub fn unmap(&self, index: usize, granules: usize) -> Status {
        ur!(urVirtualMemUnmap(
            *self.f.context,
            self.at(index).raw(),
            granules * self.granule
        ))
    }

    fn set_access(&self, index: usize, access: Access) -> Status {
        ur!(urVirtualMemSetAccess(
            *self.f.context,
            self.at(index).raw(),
            self.granule,
            access
        ))
    }

    fn access(&self, index: usize) -> Access {
        let (mut access, name) = (Access::empty(), VirtualMemInfo::ACCESS_MODE);
        ok!(urVirtualMemGetInfo(
            *self.f.context,
            self.at(index).raw(),
            1,
            name,
            4,
            (&raw mut access).cast(),
            null_mut()
        ));
        access
    }

    fn read(&self, start: Ptr, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.f.queue.run(copy(Ptr::of_mut(&mut bytes), start, size));
        bytes
    }

    /// Unmaps its first granules, and frees it.
    fn close(self, mapped: usize) {
        check("unmapping", self.unmap(0, mapped), Status::SUCCESS);
        ok!(urVirtualMemFree(
            *self.f.context,
            self.start.raw(),
            4 * self.granule
        ));
    }
}

fn support_is_told_truthfully(f: &Fixture) {
    if !f.device.flag(DeviceInfo::VIRTUAL_MEMORY_SUPPORT) {
        gives!(
            UNSUPPORTED_FEATURE,
            urVirtualMemReserve(*f.context, null(), 2 * MIB, &mut null_mut())
        );
        gives!(
            UNSUPPORTED_FEATURE,
            urPhysicalMemCreate(
                *f.context,
                f.device,
                2 * MIB,
                null(),
                &mut Default::default()
            )
        );
        return;
    }
    let space = Space::new(f);
    let memory = space.physical(2);
    assert_eq!(
        memory.info::<DeviceHandle>(PhysicalMemInfo::DEVICE),
        f.device
    );
    assert_eq!(
        memory.info::<ContextHandle>(PhysicalMemInfo::CONTEXT),
        *f.context
    );
    space.map(0, &memory);
    assert_eq!(memory.clone().references(), 2);
    let kind_at = |index| (*f.context, space.at(index)).info::<UsmType>(UsmAllocInfo::TYPE);
    assert_eq!([1, 2].map(kind_at), [UsmType::DEVICE, UsmType::UNKNOWN]);
    space.close(2);
}

fn commands_run_across_mappings(f: &Fixture) {
    let space = Space::new(f);
    let (size, seam) = (3 * space.granule, space.granule);
    space.map(0, &space.physical(1));
    space.map(1, &space.physical(2));
    for kind in f.kinds() {
        case!("{kind:?}");
        let mut expected = noise(size);
        let memory = f.memory(kind, &expected);
        f.queue.push(copy(space.start, memory.start, size));
        f.queue.push(fill(space.start + (seam - 7), &[1, 2, 3], 30));
        f.queue.run(copy(memory.start, space.start, size));
        expected[seam - 7..][..30].copy_from_slice(&[1, 2, 3].repeat(10));
        assert_bytes(&memory.bytes(), &expected);
    }
    f.queue
        .refuses(Status::INVALID_SIZE, fill(space.start, &[0], size + 1));
    f.queue
        .refuses(Status::INVALID_VALUE, fill(space.at(3), &[0], 1));
    space.close(3);
}

fn kernels_use_mappings(f: &Fixture) {
    let (kernel, bytes) = (f.kernel("axpb"), noise(PAGE));
    let space = Space::new(f);
    let (memory, source) = (space.physical(1), f.memory(Kind::Device, &bytes));
    space.map(1, &memory);
    let to = Argument::Pointer(space.at(1));
    f.queue.push(launch(
        *kernel,
        Grid::line(PAGE / 4),
        arguments![to, &source, 3, 7],
    ));
    assert_eq!(space.unmap(1, 1), Status::SUCCESS);
    space.map(0, &memory);
    assert_bytes(&space.read(space.start, PAGE), &axpb(&bytes, 3, 7));
    space.close(1);
}

fn bytes_stay_with_the_physical_memory(f: &Fixture) {
    let space = Space::new(f);
    let (memory, size) = (space.physical(2), space.granule);
    let bytes = noise(2 * size);
    space.map(2, &memory);
    f.queue.run(copy(space.at(2), Ptr::of(&bytes), bytes.len()));
    assert_eq!(space.unmap(2, 2), Status::SUCCESS);
    space.map(0, &memory);
    assert_bytes(&space.read(space.start, bytes.len()), &bytes);
    match space.try_map(space.at(2), size, *memory, size) {
        Status::SUCCESS => {
            assert_bytes(&space.read(space.at(2), size), &bytes[size..]);
            space.close(3);
        }
        status => {
            assert_eq!(status, Status::UNSUPPORTED_FEATURE);
            assert_ne!(
                f.device.info::<DeviceType>(DeviceInfo::TYPE),
                DeviceType::CPU
            );
            space.close(2);
        }
    }
}

fn access_is_checked(f: &Fixture) {
    let (space, mut byte) = (Space::new(f), [0u8]);
    (0..2).for_each(|index| space.map(index, &space.physical(1)));
    f.queue.run(fill(space.start, &[5], 2 * space.granule));
    for access in [Access::READ_ONLY, Access::NONE] {
        assert_eq!(space.set_access(1, access), Status::SUCCESS);
        assert_eq!(
            [0, 1].map(|index| space.access(index)),
            [Access::READ_WRITE, access]
        );
        f.queue.refuses(
            Status::INVALID_OPERATION,
            fill(space.start, &[0], space.granule + 1),
        );
        f.queue.run(fill(space.start, &[6], space.granule));
    }
    f.queue.refuses(
        Status::INVALID_OPERATION,
        copy(Ptr::of_mut(&mut byte), space.at(1), 1),
    );
    assert_eq!(space.set_access(1, Access::READ_ONLY), Status::SUCCESS);
    assert_repeats(&space.read(space.at(1), space.granule), &[5]);
    space.close(2);
}

fn a_change_of_access_that_failed_is_made_again() {
    let (driver, f) = (stand_in(), Fixture::new());
    let space = Space::new(&f);
    space.map(0, &space.physical(1));
    driver.fail(hip_stand_in::Fault::of("hipMemSetAccess").for_good());
    for _ in 0..2 {
        assert_ne!(space.set_access(0, Access::READ_ONLY), Status::SUCCESS);
    }
    driver.heal();
    assert_eq!(space.set_access(0, Access::READ_ONLY), Status::SUCCESS);
    space.close(1);
}

fn changes_wait_for_commands(f: &Fixture) {
    let space = Space::new(f);
    let memory = space.physical(1);
    space.map(1, &memory);
    let gate = f.queue.gate();
    f.queue.push(fill(space.at(1), &[1], 2));
    gate.open_during(|| assert_eq!(space.unmap(1, 1), Status::SUCCESS));
    space.map(0, &memory);
    let gate = f.queue.gate();
    f.queue.push(fill(space.start, &[2], 1));
    gate.open_during(|| assert_eq!(space.set_access(0, Access::READ_ONLY), Status::SUCCESS));
    assert_eq!(space.read(space.start, 2), [2, 1]);
    space.close(1);
}

fn bad_input_changes_nothing(f: &Fixture) {
    let (space, context) = (Space::new(f), *f.context);
    let (memory, size) = (space.physical(2), space.granule);
    space.map(0, &memory);
    f.queue.run(fill(space.start, &[9], 2 * size));
    for bad in [0, size + 1, usize::MAX - size + 1] {
        gives!(
            INVALID_SIZE,
            urVirtualMemReserve(context, null(), bad, &mut null_mut())
        );
        gives!(
            INVALID_SIZE,
            urPhysicalMemCreate(context, f.device, bad, null(), &mut Default::default())
        );
    }
    gives!(
        OUT_OF_DEVICE_MEMORY,
        urPhysicalMemCreate(context, f.device, 1 << 60, null(), &mut Default::default())
    );
    for (status, start, granules, offset) in [
        (Status::INVALID_VALUE, space.at(1), 2, 0),
        (Status::INVALID_VALUE, space.at(3), 2, 0),
        (Status::INVALID_VALUE, space.at(2) + 1, 1, 0),
        (Status::INVALID_VALUE, space.at(2), 1, 1),
        (Status::INVALID_SIZE, space.at(2), 2, size),
        (Status::INVALID_SIZE, space.at(2), 0, 0),
    ] {
        case!("{granules} granules at {start:x?}, from {offset}");
        assert_eq!(
            space.try_map(start, granules * size, *memory, offset),
            status
        );
    }
    let stranger = Fixture::new();
    gives!(
        INVALID_CONTEXT,
        urVirtualMemMap(
            *stranger.context,
            space.at(2).raw(),
            size,
            *memory,
            0,
            Access::NONE
        )
    );
    gives!(
        INVALID_VALUE,
        urVirtualMemSetAccess(context, space.start.raw(), 2 * size, Access::all())
    );
    assert_eq!(space.set_access(0, Access::NONE), Status::INVALID_VALUE);
    assert_eq!(
        [space.unmap(1, 1), space.unmap(2, 1)],
        [Status::INVALID_VALUE; 2]
    );
    assert_eq!(space.unmap(0, 3), Status::INVALID_SIZE);
    for granules in [2, 4] {
        gives!(
            INVALID_VALUE,
            urVirtualMemFree(context, space.start.raw(), granules * size)
        );
    }
    gives!(INVALID_MEM_OBJECT, urUSMFree(context, space.start.raw()));
    assert_repeats(&space.read(space.start, 2 * size), &[9]);
    space.close(2);
}
