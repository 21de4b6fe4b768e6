//! The words of a SPIR-V module, in the sections that its layout demands.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op, StorageClass};

use crate::ir::Ty;

pub type Id = u32;

/// The latest that Vulkan 1.2 takes.
const VERSION: u32 = 0x0001_0500;

#[derive(Default)]
pub struct Section(Vec<u32>);

impl Section {
    pub fn add(&mut self, op: Op, operands: &[u32]) {
        self.0.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.0.extend(operands);
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

#[derive(Default)]
pub struct Module {
    last_id: Id,
    capabilities: BTreeSet<u32>,
    extensions: BTreeSet<&'static str>,
    /// From the imports to the execution modes.
    pub header: Section,
    decorations: Section,
    /// Types, constants and global variables.
    declarations: Section,
    declared: FxHashMap<(Op, Vec<u32>), Id>,
    pub variables: Vec<Id>,
    /// The function's own variables, which must come before its code.
    pub locals: Section,
    pub code: Section,
}

impl Module {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    pub fn extend_with(&mut self, extension: &'static str) {
        self.extensions.insert(extension);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        (self.decorations).add(Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    pub fn decorate_member(
        &mut self,
        id: Id,
        member: u32,
        decoration: Decoration,
        operands: &[u32],
    ) {
        let operands = [&[id, member, decoration as u32], operands].concat();
        self.decorations.add(Op::MemberDecorate, &operands);
    }

    /// A struct of these members and offsets, for memory whose layout is explicit.
    pub fn block(&mut self, members: &[(Id, u32)]) -> Id {
        let id = self.new_type(
            Op::TypeStruct,
            &Vec::from_iter(members.iter().map(|&(ty, _)| ty)),
        );
        self.decorate(id, Decoration::Block, &[]);
        for (&(_, offset), member) in members.iter().zip(0..) {
            self.decorate_member(id, member, Decoration::Offset, &[offset]);
        }
        id
    }

    /// A type that is distinct from any other, so that it can be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.add(op, &[&[id], operands].concat());
        id
    }

    pub fn new_value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.declarations.add(op, &[&[ty, id], operands].concat());
        id
    }

    fn once(&mut self, op: Op, key: &[u32], declare: impl FnOnce(&mut Self) -> Id) -> Id {
        let key = (op, key.to_vec());
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = declare(self);
            *self.declared.entry(key).or_insert(id)
        })
    }

    pub fn derived_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.once(op, operands, |this| this.new_type(op, operands))
    }

    pub fn ty(&mut self, ty: Ty) -> Id {
        let capability = match ty {
            Ty::U8 => Capability::Int8,
            Ty::U16 => Capability::Int16,
            Ty::U64 | Ty::Ptr => Capability::Int64,
            Ty::F64 => Capability::Float64,
            _ => Capability::Shader,
        };
        self.require(capability);
        match ty {
            Ty::Void => self.derived_type(Op::TypeVoid, &[]),
            Ty::Bool => self.derived_type(Op::TypeBool, &[]),
            Ty::F32 | Ty::F64 => self.derived_type(Op::TypeFloat, &[ty.bits() as u32]),
            _ => self.derived_type(Op::TypeInt, &[ty.bits() as u32, 0]),
        }
    }

    pub fn vector(&mut self, ty: Ty, length: u32) -> Id {
        let component = self.ty(ty);
        self.derived_type(Op::TypeVector, &[component, length])
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.derived_type(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Id {
        let words = [self.ty(ty), bits as u32, (bits >> 32) as u32];
        let (op, length) = match ty {
            Ty::Bool if bits == 0 => (Op::ConstantFalse, 1),
            Ty::Bool => (Op::ConstantTrue, 1),
            _ => (Op::Constant, if ty.size() == 8 { 3 } else { 2 }),
        };
        self.once(op, &words, |this| {
            this.new_value(op, words[0], &words[1..length])
        })
    }

    pub fn word(&mut self, word: u32) -> Id {
        self.constant(Ty::U32, word.into())
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let (pointer, id) = (self.pointer(class, pointee), self.id());
        let section = match class {
            StorageClass::Function => &mut self.locals,
            _ => {
                self.variables.push(id);
                &mut self.declarations
            }
        };
        section.add(Op::Variable, &[pointer, id, class as u32]);
        id
    }

    /// Adds an instruction that has a result to the code.
    pub fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.add(op, &[&[ty, id], operands].concat());
        id
    }

    /// The same, with a scalar result.
    pub fn scalar(&mut self, op: Op, ty: Ty, operands: &[u32]) -> Id {
        let ty = self.ty(ty);
        self.compute(op, ty, operands)
    }

    /// `main` is the id of the function that the locals and the code belong to.
    pub fn finish(mut self, main: Id) -> Vec<u32> {
        let (void, entry) = (self.ty(Ty::Void), self.id());
        let signature = self.derived_type(Op::TypeFunction, &[void]);
        let mut all = Section(vec![spirv::MAGIC_NUMBER, VERSION, 0, self.last_id + 1, 0]);
        (self.capabilities.iter()).for_each(|&capability| all.add(Op::Capability, &[capability]));
        (self.extensions.iter()).for_each(|name| all.add(Op::Extension, &string(name)));
        [self.header, self.decorations, self.declarations]
            .into_iter()
            .for_each(|section| all.append(section));
        all.add(Op::Function, &[void, main, 0, signature]);
        all.add(Op::Label, &[entry]);
        all.append(self.locals);
        all.append(self.code);
        all.add(Op::FunctionEnd, &[]);
        all.0
    }
}

pub fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}
