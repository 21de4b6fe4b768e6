//! Buffers and sub-buffers.

use std::cell::Cell;

use super::*;

pub type Buffer = Owned<MemHandle>;

impl Fixture {
    /// A buffer that starts as a copy of `bytes`.
    #[track_caller]
    pub fn buffer(&self, bytes: &[u8]) -> Buffer {
        self.create_buffer(
            MemFlags::ALLOC_COPY_HOST_POINTER,
            bytes.len(),
            Ptr::of(bytes),
        )
    }

    /// A `USE_HOST_POINTER` buffer over all of `host`.
    #[track_caller]
    pub fn buffer_over(&self, host: &HostMemory) -> Buffer {
        self.create_buffer(
            MemFlags::READ_WRITE | MemFlags::USE_HOST_POINTER,
            host.size(),
            host.start(),
        )
    }

    #[track_caller]
    pub fn create_buffer(&self, flags: MemFlags, size: usize, host: Ptr) -> Buffer {
        let properties = BufferProperties {
            p_host: host.raw(),
            ..Default::default()
        };
        Owned(get!(urMemBufferCreate(
            *self.context,
            flags,
            size,
            &properties
        )))
    }
}

impl Buffer {
    pub fn size(&self) -> usize {
        self.info(MemInfo::SIZE)
    }

    /// A sub-buffer with its parent's access.
    #[track_caller]
    pub fn part(&self, origin: usize, size: usize) -> Buffer {
        let region = BufferRegion {
            origin,
            size,
            ..Default::default()
        };
        Owned(get!(urMemBufferPartition(
            **self,
            MemFlags::empty(),
            BufferCreateType::REGION,
            &region
        )))
    }
}

impl Queue {
    /// All the bytes of a buffer.
    #[track_caller]
    pub fn read(&self, buffer: &Buffer) -> Vec<u8> {
        let mut bytes = vec![0; buffer.size()];
        self.run(command::read(
            **buffer,
            0,
            bytes.len(),
            Ptr::of_mut(&mut bytes),
        ));
        bytes
    }

    #[track_caller]
    pub fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) {
        self.run(command::write(
            **buffer,
            offset,
            bytes.len(),
            Ptr::of(bytes),
        ));
    }

    #[track_caller]
    pub fn map(&self, buffer: &Buffer, flags: MapFlags, offset: usize, size: usize) -> Ptr {
        let mapped = Cell::default();
        self.run(command::map(**buffer, flags, offset, size, &mapped));
        mapped.get()
    }

    #[track_caller]
    pub fn unmap(&self, buffer: &Buffer, mapped: Ptr) {
        self.run(command::unmap(**buffer, mapped));
    }
}
