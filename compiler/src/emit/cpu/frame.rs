//! A lane group's memory: its private variables, and the values that outlive a loop over its lanes.

use std::collections::BTreeMap;

use crate::emit::put;
use crate::ir::{Ty, Variable};
use crate::limits::ALIGNMENT;

/// Arrays start on a cache line, which also suits any vector.
const LINE: u64 = 64;
/// The library reads this many lanes of an array, however few the lane group has.
const LEAST_LANES: u64 = 32;

pub struct Frame {
    lanes: u64,
    /// The declaration and the size of each field, by falling alignment and then by name.
    fields: BTreeMap<(std::cmp::Reverse<u64>, String), (String, u64)>,
}

impl Frame {
    pub fn new(lane_group_size: u32) -> Self {
        let mut frame = Self {
            lanes: lane_group_size.into(),
            fields: BTreeMap::new(),
        };
        frame.scalar("resume", Ty::U32);
        frame
    }

    fn field(&mut self, name: &str, declaration: String, size: u64, align: u64) -> String {
        self.fields
            .insert((std::cmp::Reverse(align), name.into()), (declaration, size));
        format!("frame->{name}")
    }

    pub fn scalar(&mut self, name: &str, ty: Ty) -> String {
        self.field(name, format!("{ty} {name}"), ty.size(), ty.size())
    }

    /// An element for each lane.
    pub fn array(&mut self, name: &str, ty: Ty) -> String {
        let lanes = self.lanes.max(LEAST_LANES);
        self.field(
            name,
            format!("{ty} {name}[{lanes}]"),
            lanes * ty.size(),
            LINE,
        )
    }

    /// A copy of the variable for each lane.
    pub fn variable(&mut self, index: u32, Variable { size, align }: Variable) -> String {
        let (name, lanes) = (format!("var{index}"), self.lanes);
        self.field(
            &name,
            format!("char {name}[{lanes}][{size}]"),
            lanes * size,
            align.max(LINE),
        )
    }

    pub fn size(&self) -> u64 {
        let end = self
            .fields
            .iter()
            .fold(0, |end: u64, ((align, _), (_, size))| {
                end.next_multiple_of(align.0) + size
            });
        end.next_multiple_of(ALIGNMENT)
    }

    pub fn definition(&self, name: &str) -> String {
        let mut text = format!("\nstruct __attribute__((aligned({ALIGNMENT}))) {name} {{\n");
        for ((align, _), (declaration, _)) in &self.fields {
            put!(text, "  _Alignas({}) {declaration};", align.0);
        }
        put!(
            text,
            "}};\n_Static_assert(sizeof(struct {name}) == {}, \"the frame's size\");",
            self.size()
        );
        text
    }
}
