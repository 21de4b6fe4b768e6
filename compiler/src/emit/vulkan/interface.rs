//! What a shader declares: its entry point, constants, inputs and arrays.

use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess,
    MemoryModel, Op, StorageClass,
};

use super::memory::Array;
use super::module::{Id, Module, string};
use crate::ir::Ty;
use crate::vulkan::{Constant, Features, Input, Profile};

#[derive(Clone, Copy)]
pub struct Interface<'a> {
    pub profile: Profile,
    pub arrays: &'a [Array],
    pub pushed: &'a [Input],
    pub spilled: &'a [Input],
}

/// The ids of what has been declared. The values among them are loaded at the function's start.
pub struct Declared {
    pub main: Id,
    /// The instruction set `GLSL.std.450`.
    pub glsl: Id,
    pub group_size: [Id; 3],
    pub group_id: Id,
    pub item: Id,
    pub inputs: FxHashMap<Input, Id>,
    pub arrays: Vec<DeclaredArray>,
}

#[derive(Clone, Copy)]
pub struct DeclaredArray {
    pub variable: Id,
    pub class: StorageClass,
    pub element: Ty,
    /// Whether the array is the one member of a struct.
    pub is_in_block: bool,
}

impl Interface<'_> {
    pub fn declare(&self, m: &mut Module) -> Declared {
        m.require(Capability::PhysicalStorageBufferAddresses);
        m.require(Capability::VulkanMemoryModel);
        m.require(Capability::VulkanMemoryModelDeviceScope);
        let (triple, one) = (m.vector(Ty::U32, 3), m.word(1));
        let items = specialised(m, Constant::GroupItems, 1);
        let size = m.new_value(Op::SpecConstantComposite, triple, &[items, one, one]);
        m.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
        let word = m.ty(Ty::U32);
        Declared {
            main: m.id(),
            glsl: m.id(),
            group_size: [
                Constant::GroupSizeX,
                Constant::GroupSizeY,
                Constant::GroupSizeZ,
            ]
            .map(|size| specialised(m, size, 1)),
            group_id: built_in(m, BuiltIn::WorkgroupId, triple),
            item: built_in(m, BuiltIn::LocalInvocationIndex, word),
            inputs: self.load_inputs(m),
            arrays: self.declare_arrays(m),
        }
    }

    fn load_inputs(&self, m: &mut Module) -> FxHashMap<Input, Id> {
        let (word, count) = (
            m.ty(Ty::U64),
            self.pushed.len() + usize::from(!self.spilled.is_empty()),
        );
        if count == 0 {
            return FxHashMap::default();
        }
        let block = m.block(&Vec::from_iter(
            (0..count as u32).map(|member| (word, 8 * member)),
        ));
        let (variable, pointer) = (
            m.variable(StorageClass::PushConstant, block),
            m.pointer(StorageClass::PushConstant, word),
        );
        let load = |member| {
            let member = m.word(member);
            let place = m.compute(Op::AccessChain, pointer, &[variable, member]);
            m.compute(Op::Load, word, &[place])
        };
        let mut words: Vec<Id> = (0..count as u32).map(load).collect();
        for start in words.split_off(self.pushed.len()) {
            let pointer = m.pointer(StorageClass::PhysicalStorageBuffer, word);
            for index in 0..self.spilled.len() as u64 {
                let offset = m.constant(Ty::U64, 8 * index);
                let address = m.compute(Op::IAdd, word, &[start, offset]);
                let place = m.compute(Op::ConvertUToPtr, pointer, &[address]);
                words.push(m.compute(Op::Load, word, &[place, MemoryAccess::ALIGNED.bits(), 8]));
            }
        }
        self.pushed
            .iter()
            .chain(self.spilled)
            .copied()
            .zip(words)
            .collect()
    }

    fn declare_arrays(&self, m: &mut Module) -> Vec<DeclaredArray> {
        let (word, bytes) = (m.ty(Ty::U32), specialised(m, Constant::LocalBytes, 8));
        // Only blocks may share their memory. Drivers also lay narrow elements out as they like elsewhere.
        let views = || self.arrays.iter().filter(|array| array.length.is_none());
        let are_blocks = views().count() > 1 || views().any(|view| view.element.size() < 4);
        let declare = |&Array { element, length }: &Array| {
            let (scalar, is_in_block) = (m.ty(element), are_blocks && length.is_none());
            let (class, length) = match length {
                Some(length) => (StorageClass::Function, m.word(length)),
                None => {
                    let operands = [Op::UDiv as u32, bytes, m.word(element.size() as u32)];
                    (
                        StorageClass::Workgroup,
                        m.new_value(Op::SpecConstantOp, word, &operands),
                    )
                }
            };
            let variable = match is_in_block {
                true => view_of_local_memory(m, element, length),
                false => {
                    let array = m.derived_type(Op::TypeArray, &[scalar, length]);
                    m.variable(class, array)
                }
            };
            DeclaredArray {
                variable,
                class,
                element,
                is_in_block,
            }
        };
        self.arrays.iter().map(declare).collect()
    }

    /// Writes what comes first in the module, once all its variables are known.
    pub fn conclude(&self, m: &mut Module, declared: &Declared, uses_doubles: bool) {
        let (main, has) = (declared.main, |features| self.profile.has(features));
        let entry = [
            &[ExecutionModel::GLCompute as u32, main],
            &string("main")[..],
            &m.variables,
        ]
        .concat();
        m.header.add(
            Op::ExtInstImport,
            &[&[declared.glsl], &string("GLSL.std.450")[..]].concat(),
        );
        m.header.add(
            Op::MemoryModel,
            &[
                AddressingModel::PhysicalStorageBuffer64 as u32,
                MemoryModel::Vulkan as u32,
            ],
        );
        m.header.add(Op::EntryPoint, &entry);
        m.header.add(
            Op::ExecutionMode,
            &[main, ExecutionMode::LocalSize as u32, 1, 1, 1],
        );
        if has(Features::MAXIMAL_RECONVERGENCE) {
            m.extend_with("SPV_KHR_maximal_reconvergence");
            m.header.add(
                Op::ExecutionMode,
                &[main, ExecutionMode::MaximallyReconvergesKHR as u32],
            );
        }
        let widths = [
            (32, Features::FLOAT32_DENORMALS),
            (64, Features::FLOAT64_DENORMALS),
        ];
        for &(bits, denormals) in &widths[..1 + usize::from(uses_doubles)] {
            let modes = [
                (
                    ExecutionMode::SignedZeroInfNanPreserve,
                    Capability::SignedZeroInfNanPreserve,
                ),
                (ExecutionMode::RoundingModeRTE, Capability::RoundingModeRTE),
                (ExecutionMode::DenormPreserve, Capability::DenormPreserve),
            ];
            for &(mode, capability) in &modes[..2 + usize::from(has(denormals))] {
                m.require(capability);
                m.header.add(Op::ExecutionMode, &[main, mode as u32, bits]);
            }
        }
    }
}

fn specialised(m: &mut Module, constant: Constant, default: u32) -> Id {
    let word = m.ty(Ty::U32);
    let id = m.new_value(Op::SpecConstant, word, &[default]);
    m.decorate(id, Decoration::SpecId, &[constant as u32]);
    id
}

fn built_in(m: &mut Module, which: BuiltIn, ty: Id) -> Id {
    let variable = m.variable(StorageClass::Input, ty);
    m.decorate(variable, Decoration::BuiltIn, &[which as u32]);
    m.compute(Op::Load, ty, &[variable])
}

fn view_of_local_memory(m: &mut Module, element: Ty, length: Id) -> Id {
    m.extend_with("SPV_KHR_workgroup_memory_explicit_layout");
    m.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
    match element {
        Ty::U8 => m.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
        Ty::U16 => m.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR),
        _ => {}
    }
    let scalar = m.ty(element);
    let array = m.new_type(Op::TypeArray, &[scalar, length]);
    m.decorate(array, Decoration::ArrayStride, &[element.size() as u32]);
    let block = m.block(&[(array, 0)]);
    let variable = m.variable(StorageClass::Workgroup, block);
    m.decorate(variable, Decoration::Aliased, &[]);
    variable
}
