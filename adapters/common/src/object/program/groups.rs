//! How a range is cut into the work-groups of a kernel.

use std::array;

use ur_api::backend::KernelDescription;
use ur_api::{Result, ensure};

use super::DeviceKernel;

/// Large enough to hide latency, and small enough that several groups share a compute unit.
const USUAL_GROUP: usize = 256;

/// The groups along an axis, for a kernel from SPIR-V. Past a driver's limit its launch is split.
pub const PORTABLE_GROUPS: [usize; 3] = [u32::MAX as usize; 3];

#[derive(Clone, Copy)]
pub struct Groups {
    pub count: [usize; 3],
    pub size: [usize; 3],
}

impl DeviceKernel {
    /// Checks the group size that the caller gives, or else chooses one.
    pub fn groups(&self, global: [usize; 3], given: Option<[usize; 3]>) -> Result<Groups> {
        let size = match given.or(self.description.required_group) {
            None if self.may_pad() => self.padded_group(global),
            size => {
                let size = size.unwrap_or_else(|| self.suggest_group(global));
                self.check_group_size(size)?;
                ensure!(
                    (0..3).all(|axis| global[axis].is_multiple_of(size[axis])),
                    INVALID_WORK_GROUP_SIZE,
                    "a group of {size:?} does not divide {global:?}"
                );
                size
            }
        };
        let count = array::from_fn(|axis| global[axis].div_ceil(size[axis]));
        let most = self.most_groups();
        ensure!(
            (0..3).all(|axis| count[axis] <= most[axis]),
            INVALID_VALUE,
            "{count:?} groups exceed the device's {most:?}"
        );
        Ok(Groups { count, size })
    }

    pub fn check_group_size(&self, group: [usize; 3]) -> Result<()> {
        let limits = &self.physical.description().compute;
        let KernelDescription {
            largest_group,
            required_group,
            ..
        } = self.description;
        ensure!(
            required_group.is_none_or(|required| required == group),
            INVALID_WORK_GROUP_SIZE,
            "the group is {group:?}, but the kernel requires {:?}",
            required_group.unwrap_or_default()
        );
        ensure!(
            (0..3).all(|axis| (1..=limits.work_item_sizes[axis]).contains(&group[axis]))
                && group.iter().product::<usize>() <= largest_group,
            INVALID_WORK_GROUP_SIZE,
            "a group of {group:?} is empty, or beyond {:?} or {largest_group} work-items",
            limits.work_item_sizes
        );
        Ok(())
    }

    pub fn most_groups(&self) -> [usize; 3] {
        match self.portable {
            Some(_) => PORTABLE_GROUPS,
            None => self.physical.description().compute.work_groups,
        }
    }

    /// Whether the last group along an axis may be only partly filled.
    fn may_pad(&self) -> bool {
        (self.portable.as_ref()).is_some_and(|kernel| !kernel.needs_whole_groups)
    }

    fn usual_items(&self, global: [usize; 3]) -> usize {
        let usual = self.description.largest_group.clamp(1, USUAL_GROUP);
        if !self.physical.is_the_host() {
            return usual;
        }
        // A core runs a group alone, so a few work-items must still reach every core.
        let items = global.into_iter().fold(1, usize::saturating_mul);
        usual.min(items.div_ceil(self.physical.description().compute.units as usize))
    }

    /// A group size that need not divide `global`. Rows come first, as their items are adjacent.
    fn padded_group(&self, global: [usize; 3]) -> [usize; 3] {
        let largest = self.physical.description().compute.work_item_sizes;
        let mut room = self.usual_items(global);
        array::from_fn(|axis| {
            let size = room.min(largest[axis]).min(global[axis]);
            room /= size;
            size
        })
    }

    /// A group size that divides `global`, for a caller who gives none.
    pub fn suggest_group(&self, global: [usize; 3]) -> [usize; 3] {
        if let Some(required) = self.description.required_group {
            return required;
        }
        let limits = &self.physical.description().compute;
        let (most_groups, mut room) = (self.most_groups(), self.usual_items(global));
        // An axis that allows few groups comes first, or the others might leave it no room.
        let least: [usize; 3] = array::from_fn(|axis| {
            let fewest = global[axis].div_ceil(most_groups[axis]).max(1);
            let mut sizes = fewest..=limits.work_item_sizes[axis];
            sizes
                .find(|size| global[axis].is_multiple_of(*size))
                .unwrap_or(1)
        });
        room /= least.iter().product::<usize>();
        array::from_fn(|axis| {
            let rest = global[axis] / least[axis];
            let most = room
                .min(limits.work_item_sizes[axis] / least[axis])
                .min(rest);
            let factor = (1..=most)
                .rev()
                .find(|factor| rest.is_multiple_of(*factor))
                .unwrap_or(1);
            room /= factor;
            least[axis] * factor
        })
    }
}
