//! The memory that a kernel may use, as far as its arguments and its code tell.

use std::sync::Arc;

use ferrule_jit::{Access as Use, Kernel as Portable, Pointees};
use smallvec::SmallVec;
use ur_api::backend::{MemoryKind, Region};

use super::launch::Argument;
use crate::object::context::Context;
use crate::object::program::DeviceKernel;
use crate::object::usm::{self, Allocation};
use crate::schedule::{Access, Usage, UseKind};

/// Nothing is mapped below this, so a smaller value is no address.
const LOWEST_ADDRESS: usize = 1 << 16;
const WORD: usize = size_of::<usize>();

pub struct Footprint {
    /// With whether it may write each.
    allocations: SmallVec<[(Arc<Allocation>, bool); 4]>,
    /// What it may do to any addressable memory.
    anything: Use,
    /// What it may do to the variables that only kernels can reach, and to standard output.
    variables: Use,
    pointees: Pointees,
}

impl Footprint {
    pub fn of(context: &Context, kernel: &DeviceKernel, arguments: &[Argument]) -> Self {
        let mut footprint = Self {
            allocations: SmallVec::new(),
            anything: Use::None,
            variables: Use::None,
            pointees: Pointees::default(),
        };
        match &kernel.portable {
            Some(portable) => footprint.add_analysed(context, kernel, portable, arguments),
            None if kernel.follows_stored_pointers => footprint.anything = Use::Write,
            None => {
                let values = arguments.iter().filter_map(Argument::bytes);
                for word in values.flat_map(<[u8]>::array_windows::<WORD>) {
                    footprint.add_address(context, usize::from_ne_bytes(*word), Use::Write);
                }
            }
        }
        footprint
    }

    /// Of this memory, together with the launch's buffers.
    #[inline]
    pub fn pointees(&self, buffers: &[Region]) -> Pointees {
        let mut pointees = self.pointees;
        pointees.may_alias |= self.anything == Use::Write;
        pointees.may_leave_device |= self.anything != Use::None;
        let range = |region: &Region| region.start.address..region.start.address + region.bytes();
        for (at, buffer) in buffers.iter().enumerate() {
            let allocations = self
                .allocations
                .iter()
                .map(|(allocation, _)| allocation.range());
            let (mut others, own) = (
                buffers[..at].iter().map(range).chain(allocations),
                range(buffer),
            );
            let is_elsewhere = buffer.start.kind != MemoryKind::Device;
            pointees.may_leave_device |= is_elsewhere;
            pointees.may_alias |=
                is_elsewhere || others.any(|other| other.start < own.end && own.start < other.end);
        }
        pointees
    }

    pub fn for_each_access(&self, visit: &mut dyn FnMut(Access)) {
        if self.anything != Use::None {
            visit(Access::to_anything(self.anything == Use::Write));
        }
        if self.variables != Use::None {
            let writes = self.variables == Use::Write;
            visit(Access::to_object(Access::VARIABLES, 0..1, writes));
        }
        for (allocation, writes) in &self.allocations {
            visit(allocation.access(allocation.range(), *writes));
        }
    }

    pub fn for_each_usage(&self, context: &Context, visit: &mut dyn FnMut(&Usage, UseKind)) {
        if self.anything != Use::None {
            visit(&context.releases.unrestricted, UseKind::Kernel);
        }
        for (allocation, _) in &self.allocations {
            visit(allocation.usage(), UseKind::Kernel);
        }
    }

    fn add_analysed(
        &mut self,
        context: &Context,
        kernel: &DeviceKernel,
        portable: &Portable,
        arguments: &[Argument],
    ) {
        self.anything = portable.indirect;
        match kernel.has_host_variables {
            // The program may copy to them through pointers.
            true => self.anything = self.anything.max(portable.globals),
            false => self.variables = portable.globals,
        }
        for (parameter, argument) in portable.parameters.iter().zip(arguments) {
            let Some(bytes) = argument.bytes() else {
                continue;
            };
            self.anything = self.anything.max(parameter.anywhere);
            for pointer in &parameter.pointers {
                let word = bytes
                    .get(pointer.offset as usize..)
                    .and_then(<[u8]>::first_chunk);
                let is_known = word.is_some_and(|word| {
                    self.add_address(context, usize::from_ne_bytes(*word), pointer.access)
                });
                // It may be the host's own memory, the driver's or a buffer's, of unknown extent.
                if !is_known {
                    self.pointees.may_alias = true;
                    self.anything = self.anything.max(pointer.access);
                }
            }
        }
    }

    /// Says whether the address is of known memory, or of none.
    fn add_address(&mut self, context: &Context, address: usize, access: Use) -> bool {
        if address < LOWEST_ADDRESS {
            return true;
        }
        let holder = usm::holder(context, address);
        // A pointer may lie one past the end of its allocation, where another may start.
        let is_inside = (holder.as_ref()).is_some_and(|holder| holder.range().start != address);
        let before = (!is_inside).then(|| usm::holder(context, address - 1));
        let mut is_known = false;
        for allocation in holder.into_iter().chain(before.flatten()) {
            self.add_allocation(allocation, access == Use::Write);
            is_known = true;
        }
        is_known
    }

    fn add_allocation(&mut self, allocation: Arc<Allocation>, writes: bool) {
        // Any other kind may be a second view of some memory.
        self.pointees.may_alias |= !allocation.is_pooled();
        self.pointees.may_leave_device |= allocation.start.kind != MemoryKind::Device;
        let mut known = self.allocations.iter_mut();
        match known.find(|(known, _)| Arc::ptr_eq(known, &allocation)) {
            Some((_, known_writes)) => {
                self.pointees.may_alias |= *known_writes != writes;
                *known_writes |= writes;
            }
            None => self.allocations.push((allocation, writes)),
        }
    }
}
