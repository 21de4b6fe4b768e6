//! Decides which arrays stand for a kernel's local memory and its private variables.

use std::collections::{BTreeMap, BTreeSet};

use super::stack::Stack;
use super::{LOCAL, PRIVATE, piece_size};
use crate::Result;
use crate::error::ensure;
use crate::ir::{Function, Op, Ty, Value};
use crate::passes::Targets;
use crate::vulkan::{Features, Profile};

/// The most that a work-item may keep in memory. The stack of the largest group then takes 256 MiB.
const PRIVATE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub struct Array {
    pub element: Ty,
    /// `None` for a view of local memory, whose size the launch decides.
    pub length: Option<u32>,
}

/// The types that some memory is accessed as.
type Widths = BTreeSet<Ty>;

pub struct Arrays {
    pub all: Vec<Array>,
    pub stack: Stack,
    /// The array that holds each private variable, and its offset there.
    variables: BTreeMap<u32, (u32, u64)>,
}

impl Arrays {
    /// `accesses` are the operations that touch memory, each with its targets.
    pub fn plan(
        function: &Function,
        accesses: &BTreeMap<Value, Targets>,
        profile: Profile,
    ) -> Result<Self> {
        // Variables that one address may mean must share an array, which is the first.
        let ambiguous = accesses
            .values()
            .filter(|targets| targets.variables.len() > 1);
        let pooled: BTreeSet<u32> = ambiguous
            .flat_map(|targets| &targets.variables)
            .copied()
            .collect();
        let (mut sizes, mut variables) = (vec![0], BTreeMap::new());
        for (index, variable) in function.live_variables() {
            if !pooled.contains(&index) {
                sizes.push(0);
            }
            let array = if pooled.contains(&index) {
                0
            } else {
                sizes.len() - 1
            };
            let offset = u64::next_multiple_of(sizes[array], variable.align.max(8));
            sizes[array] = offset + variable.size;
            variables.insert(index, (array as u32, offset));
        }
        ensure!(
            sizes.iter().sum::<u64>() <= PRIVATE_BYTES,
            TooLarge,
            "private variables take over {PRIVATE_BYTES} bytes"
        );
        let stack = Stack::take_from(&mut sizes);

        let (mut private, mut local) = (vec![Widths::new(); sizes.len()], Widths::new());
        for (&value, targets) in accesses {
            let def = &function[value];
            let integer = Ty::integer(piece_size(function, def)).unwrap_or(Ty::U8);
            if let Some(index) = targets.variables.first() {
                private[variables[index].0 as usize].insert(integer);
            }
            if targets.local {
                local.insert(if matches!(def.op, Op::Atomic(..)) {
                    def.ty
                } else {
                    integer
                });
            }
        }
        let of_variables = |(size, widths): (u64, Widths)| {
            let element = common_element(&widths);
            let length = Some(size.div_ceil(element.size()).max(1) as u32);
            Array { element, length }
        };
        let mut all: Vec<_> = sizes.into_iter().zip(private).map(of_variables).collect();
        if !profile.has(Features::EXPLICIT_LAYOUT) && !local.is_empty() {
            // Without that feature, only whole words can be written with no race.
            let is_wide = |(&value, targets): (&Value, &Targets)| {
                targets.local
                    && matches!(function[value].op, Op::Atomic(..))
                    && function[value].ty == Ty::U64
            };
            let element = if accesses.iter().any(is_wide) {
                Ty::U64
            } else {
                common_element(&local)
            };
            local = [if element.size() < 4 { Ty::U32 } else { element }].into();
        }
        all.extend(local.into_iter().map(|element| Array {
            element,
            length: None,
        }));
        Ok(Self {
            all,
            stack,
            variables,
        })
    }

    pub fn of_variable(&self, index: u32) -> u32 {
        self.variables[&index].0
    }

    /// The view of local memory as this type, or else the only one.
    pub fn of_local(&self, ty: Ty) -> u32 {
        let is_meant = |array: &Array| array.length.is_none() && array.element == ty;
        self.all
            .iter()
            .position(is_meant)
            .unwrap_or(self.all.len() - 1) as u32
    }

    /// The low half of an address is the offset into its array. The number above that keeps
    /// addresses apart, and keeps a small negative offset from changing the tag.
    pub fn variable_address(&self, index: u32) -> u64 {
        let (array, offset) = self.variables[&index];
        PRIVATE | u64::from(array + 1) << 32 | offset
    }

    pub fn local_address(offset: u64) -> u64 {
        LOCAL | 1 << 32 | offset
    }
}

fn common_element(widths: &Widths) -> Ty {
    widths
        .first()
        .copied()
        .filter(|_| widths.len() == 1)
        .unwrap_or(Ty::U32)
}
