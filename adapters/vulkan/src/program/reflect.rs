//! Reads from a module what is needed to launch each of its entry points.

use std::collections::HashMap;
use std::ffi::CString;
use std::ops::Range;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word};
use ur_api::{Result, error};

use super::sizes::{Decorations, Sizes, literal};
use super::{check, refuse};

/// The member of the push constants that takes a launch's offset, and is no parameter.
const GLOBAL_OFFSET: &str = "global_offset";

pub struct EntryPoint {
    pub name: CString,
    pub group: [Axis; 3],
    /// Where each lies in the push constants.
    pub parameters: Vec<Range<usize>>,
    /// Likewise, for three 32-bit words.
    pub global_offset: Option<Range<usize>>,
    /// The types of its variables in local memory.
    pub locals: Vec<Word>,
}

/// The size of a work-group in one dimension.
#[derive(Clone, Copy)]
pub enum Axis {
    Fixed(usize),
    /// Set by the specialisation constant with this id.
    Chosen(u32),
}

struct Reflection<'a> {
    module: &'a Module,
    globals: HashMap<Word, &'a Instruction>,
    decorations: Decorations<'a>,
    sizes: Sizes,
}

pub fn entry_points(module: &Module) -> Result<Vec<EntryPoint>> {
    let globals = module.types_global_values.iter();
    let reflection = Reflection {
        module,
        globals: globals
            .filter_map(|global| Some((global.result_id?, global)))
            .collect(),
        decorations: Decorations::of(module),
        sizes: Sizes::of(module, &[]),
    };
    if module.entry_points.is_empty() {
        refuse!("the module has no entry point");
    }
    module
        .entry_points
        .iter()
        .map(|entry| reflection.entry_point(entry))
        .collect()
}

impl Reflection<'_> {
    fn entry_point(&self, entry: &Instruction) -> Result<EntryPoint> {
        use Operand::{ExecutionModel as Model, IdRef, LiteralString};
        let [
            Model(model),
            IdRef(function),
            LiteralString(name),
            interface @ ..,
        ] = &entry.operands[..]
        else {
            refuse!("an entry point is malformed");
        };
        if *model != ExecutionModel::GLCompute {
            refuse!("{name:?} is a {model:?} shader, not a compute shader");
        }
        let mut functions = self.module.functions.iter();
        if !functions
            .any(|defined| defined.def_id() == Some(*function) && !defined.blocks.is_empty())
        {
            refuse!("{name:?} has no body");
        }
        let Some(group) = self.group(*function) else {
            refuse!("{name:?} declares no work-group size");
        };
        let mut entry = EntryPoint {
            name: CString::new(&**name).map_err(|why| error!(PROGRAM_BUILD_FAILURE, "{why}"))?,
            group,
            parameters: Vec::new(),
            global_offset: None,
            locals: self.variables(interface, StorageClass::Workgroup),
        };
        match self.variables(interface, StorageClass::PushConstant)[..] {
            [] => {}
            [block] => self.read_parameters(block, &mut entry)?,
            _ => refuse!(
                "{name:?} has several blocks of push constants to choose from: target SPIR-V 1.4 or later"
            ),
        }
        Ok(entry)
    }

    /// The types of the variables of one class that an entry point may use.
    fn variables(&self, interface: &[Operand], class: StorageClass) -> Vec<Word> {
        // Before 1.4 an interface lists only inputs and outputs.
        let listed =
            |id| check::version(self.module) < (1, 4) || interface.contains(&Operand::IdRef(id));
        let pointee = |global: &Instruction| {
            let of_class = global.class.opcode == Op::Variable
                && global.operands.first() == Some(&Operand::StorageClass(class));
            let pointer = self
                .globals
                .get(&global.result_type?)
                .filter(|_| of_class)?;
            pointer
                .operands
                .get(1)?
                .id_ref_any()
                .filter(|_| global.result_id.is_some_and(listed))
        };
        self.module
            .types_global_values
            .iter()
            .filter_map(pointee)
            .collect()
    }

    fn group(&self, function: Word) -> Option<[Axis; 3]> {
        let is_group_size = |global: &&Instruction| {
            let built_in = global
                .result_id
                .and_then(|id| self.decorations.get(id, None, Decoration::BuiltIn));
            built_in == Some(&Operand::BuiltIn(BuiltIn::WorkgroupSize))
        };
        // The built-in overrides the execution mode.
        let built_in = self.module.types_global_values.iter().find(is_group_size);
        let sizes = built_in
            .map(|constant| &constant.operands[..])
            .or_else(|| {
                use ExecutionMode::{LocalSize, LocalSizeId};
                self.module
                    .execution_modes
                    .iter()
                    .find_map(|mode| match &mode.operands[..] {
                        [
                            Operand::IdRef(id),
                            Operand::ExecutionMode(LocalSize | LocalSizeId),
                            sizes @ ..,
                        ] if *id == function => Some(sizes),
                        _ => None,
                    })
            })?;
        let axes: Option<Vec<_>> = sizes.iter().map(|size| self.axis(size)).collect();
        axes?.try_into().ok()
    }

    fn axis(&self, size: &Operand) -> Option<Axis> {
        let spec_id = size
            .id_ref_any()
            .and_then(|id| self.decorations.number(id, None, Decoration::SpecId));
        let fixed = || {
            Some(Axis::Fixed(
                literal(size).or(self.sizes.value(size))? as usize
            ))
        };
        spec_id.map(Axis::Chosen).or_else(fixed)
    }

    fn read_parameters(&self, block: Word, entry: &mut EntryPoint) -> Result<()> {
        let Some(members) = self
            .globals
            .get(&block)
            .filter(|global| global.class.opcode == Op::TypeStruct)
        else {
            refuse!("the push constants of {:?} are not a structure", entry.name);
        };
        for (index, member) in (0..).zip(&members.operands) {
            let start = self
                .decorations
                .number(block, Some(index), Decoration::Offset);
            let size = member.id_ref_any().and_then(|id| self.sizes.size(id));
            let Some((start, size)) = start.zip(size) else {
                refuse!(
                    "push constant {index} of {:?} has no offset or no size",
                    entry.name
                );
            };
            let place = start as usize..(size as usize).saturating_add(start as usize);
            let name = [
                Operand::IdRef(block),
                Operand::LiteralBit32(index),
                Operand::LiteralString(GLOBAL_OFFSET.into()),
            ];
            if !self
                .module
                .debug_names
                .iter()
                .any(|debug_name| debug_name.operands == name)
            {
                entry.parameters.push(place);
            } else if size == 12 {
                entry.global_offset = Some(place);
            } else {
                refuse!("{GLOBAL_OFFSET} of {:?} must be a uvec3", entry.name);
            }
        }
        Ok(())
    }
}
