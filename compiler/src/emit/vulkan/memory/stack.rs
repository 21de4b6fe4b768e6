//! Keeps the private arrays that are too large for a driver in device memory, which the launch provides.
//!
//! Each group of a dispatch has a part of that stack. In it the work-items' copies of one element
//! are adjacent, so that a sub-group's accesses coalesce.

use std::collections::BTreeMap;
use std::mem;

use crate::emit::vulkan::inputs::{ITEM, address, group_in_part, group_items, input};
use crate::ir::{Binary, Builder, Ty, Value};
use crate::vulkan::Input;

/// What a work-item may leave to the driver. NVIDIA's builds no pipeline with 16,000 bytes on an H100.
const DRIVER_BYTES: u64 = 6 << 10;

#[derive(Default)]
pub struct Stack {
    /// Where each array that is on the stack begins, if there were one work-item.
    starts: BTreeMap<u32, u64>,
    bytes: u64,
}

impl Stack {
    /// Takes the largest arrays until the rest suit the driver, and sets their sizes to 0.
    pub fn take_from(sizes: &mut [u64]) -> Self {
        let mut stack = Self::default();
        while sizes.iter().sum::<u64>() > DRIVER_BYTES
            && let Some((size, array)) = sizes.iter_mut().zip(0..).max()
        {
            stack.starts.insert(array, stack.bytes);
            stack.bytes += mem::take(size).next_multiple_of(8);
        }
        stack
    }

    pub fn holds(&self, array: u32) -> bool {
        self.starts.contains_key(&array)
    }

    /// The address of this work-item's element of an array that the stack holds.
    pub fn element(&self, b: &mut Builder, array: u32, ty: Ty, index: Value) -> Value {
        let counts = input(b, Input::PartGroups);
        let (columns, rows) = (
            b.binary_with(Binary::And, counts, u32::MAX.into()),
            b.binary_with(Binary::Shr, counts, 32),
        );
        let [x, y, z] = [0, 1, 2].map(|axis| group_in_part(b, axis));
        let (items, item) = (group_items(b), b.call_as(ITEM, Ty::U32, &[]));
        let [x, y, z, items, item, index] =
            [x, y, z, items, item, index].map(|value| b.resize(value, Ty::U64));
        let [length, start] =
            [self.bytes, self.starts[&array]].map(|bytes| b.constant(Ty::U64, bytes / ty.size()));
        let index = b.binary(Binary::Add, start, index);

        let inner = [(rows, y), (columns, x), (length, index), (items, item)];
        let position = inner.into_iter().fold(z, |outer, (count, at)| {
            let first = b.binary(Binary::Mul, outer, count);
            b.binary(Binary::Add, first, at)
        });
        let bytes = self.bytes as u32;
        let stack = address(b, Input::Stack { bytes });
        b.element(stack, position, ty.size())
    }
}
