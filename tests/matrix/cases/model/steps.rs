//! The random operations. Each enqueues a command, and does the same to the model.

use std::cell::Cell;

use super::world::World;
use crate::client::command::*;
use crate::client::*;

/// An operand: an allocation, or one view of a family of buffers.
#[derive(Clone, Copy, Debug)]
enum Side {
    Address {
        index: usize,
        kind: Kind,
        start: Ptr,
    },
    Buffer {
        family: usize,
        origin: usize,
        handle: MemHandle,
    },
}

impl World<'_> {
    pub fn step(&mut self) {
        match self.rng.u8(..100) {
            0..75 => self.transfer(),
            75..77 if self.may_fail => self.fail(),
            75..77 => self.transfer(),
            77..84 => self.map(),
            // A crowd has delays enough.
            84..87 if super::IS_IN_CROWD.get() => self.enqueue(host_task(|| ())),
            84..87 => self.enqueue(host_task(std::thread::yield_now)),
            87..89 => {
                let command = if self.rng.bool() { marker() } else { barrier() };
                self.enqueue(command)
            }
            89..91 => self.replace_allocation(),
            91..95 => self.replace_allocation_in_order(),
            95..98 => self.replace_family(),
            _ => self.verify(),
        }
    }

    pub fn transfer(&mut self) {
        match self.rng.u8(..77) {
            0..30 => self.copy_line(),
            30..55 => self.copy_box(),
            55..70 => self.fill_line(),
            _ => self.fill_rows(),
        }
    }

    fn address(&mut self) -> (Side, usize) {
        let index = self.rng.usize(..self.allocations.len());
        let Memory {
            kind, start, size, ..
        } = self.allocations[index].memory;
        (Side::Address { index, kind, start }, size)
    }

    fn usm(&mut self) -> (Side, usize) {
        loop {
            if let usm @ (Side::Address { kind, .. }, _) = self.address()
                && kind != Kind::Pageable
            {
                return usm;
            }
        }
    }

    fn buffer(&mut self) -> (Side, usize) {
        let family = self.rng.usize(..self.families.len());
        let (buffer, origin) = self.rng.choice(&self.families[family].views).unwrap();
        (
            Side::Buffer {
                family,
                origin: *origin,
                handle: **buffer,
            },
            buffer.size(),
        )
    }

    /// An operand, and its size.
    fn side(&mut self) -> (Side, usize) {
        if self.rng.bool() {
            self.address()
        } else {
            self.buffer()
        }
    }

    /// Two operands that share no memory.
    fn sides(&mut self) -> [(Side, usize); 2] {
        loop {
            match [self.side(), self.side()] {
                [
                    (Side::Address { index: a, .. }, _),
                    (Side::Address { index: b, .. }, _),
                ]
                | [
                    (Side::Buffer { family: a, .. }, _),
                    (Side::Buffer { family: b, .. }, _),
                ] if a == b => {}
                sides => return sides,
            }
        }
    }

    fn model(&mut self, side: Side) -> &mut [u8] {
        match side {
            Side::Address { index, .. } => &mut self.allocations[index].model,
            Side::Buffer { family, origin, .. } => &mut self.families[family].model[origin..],
        }
    }

    /// A size from 1 to `most`: as often in the upper half as anywhere on a logarithmic scale.
    fn size(&mut self, most: usize) -> usize {
        let limit = if self.rng.bool() {
            most
        } else {
            most >> self.rng.u32(..=most.ilog2())
        };
        self.rng.usize(limit.div_ceil(2)..=limit)
    }

    /// An offset for `size` bytes in `room`, often at either end or aligned.
    fn offset(&mut self, size: usize, room: usize) -> usize {
        let any = self.rng.usize(..=room - size);
        self.rng
            .choice([0, room - size, any / 64 * 64, any, any])
            .unwrap()
    }

    /// An extent of which a padded layout fits in `room`, with pitch times rows to spare.
    fn extent(&mut self, room: usize, most_depth: usize) -> [usize; 3] {
        let depth = self.size(most_depth.min(room));
        let height = self.size((room / depth).min(500));
        [self.size(room / depth / height), height, depth]
    }

    fn layout(&mut self, [width, height, depth]: [usize; 3], room: usize) -> Rect {
        let row = self
            .rng
            .usize(width..=(room / depth / height).min(3 * width));
        let rows = self
            .rng
            .usize(height..=(room / depth / row).min(height + 3));
        let (slice, offset) = (row * rows, self.offset(row * rows * depth, room));
        Rect::new(
            [offset % row, offset % slice / row, offset / slice],
            row,
            slice,
        )
    }

    fn copy_line(&mut self) {
        let [(target, target_room), (source, source_room)] = self.sides();
        let size = self.size(target_room.min(source_room));
        let (to, from) = (
            self.offset(size, target_room),
            self.offset(size, source_room),
        );
        narrate!("copy {size} bytes to {to} of {target:?} from {from} of {source:?}");
        self.enqueue(match (target, source) {
            (Side::Address { start: a, .. }, Side::Address { start: b, .. }) => {
                copy(a + to, b + from, size)
            }
            (Side::Address { start, .. }, Side::Buffer { handle, .. }) => {
                read(handle, from, size, start + to)
            }
            (Side::Buffer { handle, .. }, Side::Address { start, .. }) => {
                write(handle, to, size, start + from)
            }
            (Side::Buffer { handle: a, .. }, Side::Buffer { handle: b, .. }) => {
                copy_buffer(a, to, b, from, size)
            }
        });
        let bytes = self.model(source)[from..][..size].to_vec();
        self.model(target)[to..][..size].copy_from_slice(&bytes);
    }

    fn copy_box(&mut self) {
        let [(target, target_room), (source, source_room)] = self.sides();
        let flat = matches!(
            (target, source),
            (Side::Address { .. }, Side::Address { .. })
        );
        let extent = self.extent(target_room.min(source_room), if flat { 1 } else { 8 });
        let (to, from) = (
            self.layout(extent, target_room),
            self.layout(extent, source_room),
        );
        narrate!("copy {extent:?} to {to:?} of {target:?} from {from:?} of {source:?}");
        let first = |rect: Rect| rect.starts(extent).next().unwrap();
        self.enqueue(match (target, source) {
            (Side::Address { start: a, .. }, Side::Address { start: b, .. }) => copy_2d(
                a + first(to),
                to.row,
                b + first(from),
                from.row,
                [extent[0], extent[1]],
            ),
            (Side::Address { start, .. }, Side::Buffer { handle, .. }) => {
                read_rect(handle, from, start, to, extent)
            }
            (Side::Buffer { handle, .. }, Side::Address { start, .. }) => {
                write_rect(handle, to, start, from, extent)
            }
            (Side::Buffer { handle: a, .. }, Side::Buffer { handle: b, .. }) => {
                copy_rect(a, to, b, from, extent)
            }
        });
        let bytes = from.gather(extent, self.model(source));
        to.scatter(extent, self.model(target), &bytes);
    }

    fn fill_line(&mut self) {
        let (target, room) = match self.rng.bool() {
            true => self.usm(),
            false => self.buffer(),
        };
        let length = match (target, self.size(room.min(300))) {
            (Side::Address { .. }, length) => length,
            (Side::Buffer { .. }, length) => 1 << length.ilog2(),
        };
        let (pattern, repeats) = (self.bytes(length), self.size(room / length));
        let (size, mut offset) = (length * repeats, self.offset(length * repeats, room));
        if let Side::Buffer { .. } = target {
            offset -= offset % length;
        }
        narrate!("fill {repeats} x {length} bytes at {offset} of {target:?}");
        self.enqueue(match target {
            Side::Address { start, .. } => fill(start + offset, &pattern, size),
            Side::Buffer { handle, .. } => fill_buffer(handle, offset, &pattern, size),
        });
        self.model(target)[offset..][..size].copy_from_slice(&pattern.repeat(repeats));
    }

    fn fill_rows(&mut self) {
        let (target @ Side::Address { start, .. }, room) = self.usm() else {
            unreachable!()
        };
        let extent @ [width, height, _] = self.extent(room, 1);
        let (rows, length) = (
            self.layout(extent, room),
            1 << self.rng.u32(..=(width * height).trailing_zeros()),
        );
        let pattern = self.bytes(length);
        narrate!("fill {extent:?} with {length} bytes at {rows:?} of {target:?}");
        self.enqueue(fill_2d(
            start + rows.starts(extent).next().unwrap(),
            rows.row,
            &pattern,
            [width, height],
        ));
        rows.scatter(
            extent,
            self.model(target),
            &pattern.repeat(width * height / length),
        );
    }

    fn map(&mut self) {
        let (
            target @ Side::Buffer {
                family,
                origin,
                handle,
            },
            room,
        ) = self.buffer()
        else {
            unreachable!()
        };
        let all = [
            MapFlags::READ,
            MapFlags::WRITE,
            MapFlags::READ | MapFlags::WRITE,
            MapFlags::WRITE_INVALIDATE_REGION,
        ];
        let (flags, size) = (self.rng.choice(all).unwrap(), self.size(room));
        let (offset, mapped) = (self.offset(size, room), Cell::default());
        narrate!("map {size} bytes at {offset} of {target:?} for {flags:?}");
        self.enqueue(map(handle, flags, offset, size, &mapped));
        self.settle();

        let mapped = mapped.get();
        if let Some(host) = &self.families[family].host {
            assert_eq!(mapped, host.start() + origin + offset);
        }
        let stored = match flags {
            MapFlags::WRITE_INVALIDATE_REGION => size,
            _ => {
                assert_bytes(mapped.view(size), &self.model(target)[offset..][..size]);
                if flags == MapFlags::READ {
                    0
                } else {
                    self.size(size)
                }
            }
        };
        let bytes = self.bytes(stored);
        mapped.store(&bytes);
        self.model(target)[offset..][..stored].copy_from_slice(&bytes);
        self.enqueue(unmap(handle, mapped));
    }
}
