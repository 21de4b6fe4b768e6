//! Some memory and one valid command of every kind over it, for what must hold of all commands.

use std::cell::Cell;

use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;

pub const SIZE: usize = 4096;

pub struct Scene<'f> {
    pub buffer: Buffer,
    pub other_buffer: Buffer,
    pub usm: Memory<'f>,
    pub host: Memory<'f>,
    pub mapped: Cell<Ptr>,
    /// A buffer with one live map, for an unmap to end.
    lent: (Buffer, Ptr),
    recording: CommandBuffer,
    /// `axpb`, where the adapter has native binaries.
    kernel: Option<Kernel>,
    contents: [Vec<u8>; 4],
    fixture: &'f Fixture,
}

impl<'f> Scene<'f> {
    pub fn new(f: &'f Fixture) -> Self {
        let contents = [SIZE; 4].map(noise);
        let lent = f.buffer(&noise(SIZE));
        let pointer = f.queue.map(&lent, MapFlags::WRITE, 0, SIZE);
        let usm = f.memory(Kind::Device, &contents[2]);
        Self {
            recording: f.record([fill(usm.start + 512, &[4, 5], 64)]),
            kernel: f.try_binary("axpb").map(|_| f.kernel("axpb")),
            buffer: f.buffer(&contents[0]),
            other_buffer: f.buffer(&contents[1]),
            usm,
            host: f.memory(Kind::Pageable, &contents[3]),
            mapped: Cell::default(),
            lent: (lent, pointer),
            contents,
            fixture: f,
        }
    }

    /// Each may succeed once.
    pub fn commands(&self) -> Vec<Command<'_>> {
        let (usm, host) = (self.usm.start, self.host.start);
        let mut commands = self.commands_on(*self.buffer);
        commands.pop();
        commands.extend([
            unmap(*self.lent.0, self.lent.1),
            self.recording.replay(),
            marker(),
            barrier(),
            host_task(|| ()),
            copy(usm, host, 64),
            copy(host, usm, 64),
            copy(usm + 64, usm, 64),
            copy_2d(usm, 32, host, 16, [8, 4]),
            fill(usm, &[1, 2, 3], 63),
            fill_2d(usm, 32, &[1, 2], [8, 4]),
            prefetch(usm, 64, UsmMigrationFlags::HOST_TO_DEVICE),
            advise(usm, 64, UsmAdviceFlags::DEFAULT),
        ]);
        let arguments = arguments![&self.buffer, &self.usm, 3, 1];
        commands.extend(
            self.kernel
                .as_ref()
                .map(|kernel| launch(**kernel, Grid::line(16), arguments)),
        );
        commands
    }

    /// Every way for a command to name `buffer`. The last is an unmap of another buffer's map.
    pub fn commands_on(&self, buffer: MemHandle) -> Vec<Command<'_>> {
        let (other, host) = (*self.other_buffer, self.host.start);
        let (rows, extent) = (Rect::rows(4, 32), [8, 4, 1]);
        vec![
            read(buffer, 0, 64, host),
            write(buffer, 64, 64, host + 64),
            copy_buffer(buffer, 128, other, 0, 64),
            copy_buffer(other, 0, buffer, 192, 64),
            read_rect(buffer, rows, host, Rect::PACKED, extent),
            write_rect(buffer, rows, host + 256, Rect::PACKED, extent),
            copy_rect(buffer, rows, other, Rect::PACKED, extent),
            copy_rect(other, rows, buffer, Rect::PACKED, extent),
            fill_buffer(buffer, 0, &[1, 2], 64),
            map(buffer, MapFlags::READ, 2048, 64, &self.mapped),
            unmap(buffer, self.lent.1),
        ]
    }

    /// Asserts that no byte has changed, and that the queue and the memory still work.
    #[track_caller]
    pub fn assert_untouched(&self) {
        let queue = &self.fixture.queue;
        queue.finish();
        assert_bytes(&queue.read(&self.buffer), &self.contents[0]);
        assert_bytes(&queue.read(&self.other_buffer), &self.contents[1]);
        assert_bytes(&self.usm.bytes(), &self.contents[2]);
        assert_bytes(&self.host.bytes(), &self.contents[3]);
    }
}
