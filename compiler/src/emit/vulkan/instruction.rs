//! Single operations as SPIR-V instructions.

use std::collections::BTreeMap;

use spirv::{
    Capability, Decoration, GlslStd450Op as Glsl, GroupOperation, MemoryAccess, MemorySemantics,
    Op as Spv, StorageClass,
};

use super::inputs::{GROUP_ID, ITEM};
use super::interface::Declared;
use super::module::{Id, Module};
use super::ordering;
use crate::ir::{Access, Binary, Builtin, Collective, Compare, Def, Function, Op, Scope, Ty};
use crate::vulkan::Features;

#[derive(Clone, Copy)]
enum Pure {
    Core(Spv),
    Extended(Glsl),
}

/// The library's functions that are one instruction.
const PURE_FUNCTIONS: [(&str, Pure); 19] = [
    ("native_negate", Pure::Core(Spv::FNegate)),
    ("native_divide", Pure::Core(Spv::FDiv)),
    ("native_to_signed", Pure::Core(Spv::ConvertFToS)),
    ("native_to_unsigned", Pure::Core(Spv::ConvertFToU)),
    ("native_popcount", Pure::Core(Spv::BitCount)),
    ("native_reverse", Pure::Core(Spv::BitReverse)),
    ("native_mul_hi", Pure::Core(Spv::UMulExtended)),
    ("native_floor", Pure::Extended(Glsl::Floor)),
    ("native_ceil", Pure::Extended(Glsl::Ceil)),
    ("native_trunc", Pure::Extended(Glsl::Trunc)),
    ("native_rint", Pure::Extended(Glsl::RoundEven)),
    ("native_rsqrt", Pure::Extended(Glsl::InverseSqrt)),
    ("native_sqrt", Pure::Extended(Glsl::Sqrt)),
    ("native_exp2", Pure::Extended(Glsl::Exp2)),
    ("native_log2", Pure::Extended(Glsl::Log2)),
    ("native_sin", Pure::Extended(Glsl::Sin)),
    ("native_cos", Pure::Extended(Glsl::Cos)),
    ("native_fma", Pure::Extended(Glsl::Fma)),
    ("native_highest_bit", Pure::Extended(Glsl::FindUMsb)),
];

pub fn pure_function(name: &str) -> Option<&'static str> {
    PURE_FUNCTIONS
        .iter()
        .map(|&(known, _)| known)
        .find(|&known| known == name)
}

pub struct Instructions<'a> {
    pub m: Module,
    pub declared: Declared,
    function: &'a Function,
    /// The kinds of memory whose plain accesses the kernel's barriers and fences must order.
    ordered: MemorySemantics,
    features: Features,
    read_only_blocks: BTreeMap<Ty, Id>,
}

impl<'a> Instructions<'a> {
    pub fn new(m: Module, declared: Declared, function: &'a Function, features: Features) -> Self {
        Self {
            m,
            declared,
            features,
            read_only_blocks: BTreeMap::new(),
            function,
            ordered: ordering::ordered_memory(function),
        }
    }

    pub fn invariant(&mut self, def: &Def) -> Id {
        match def.op {
            Op::Const(bits) => self.m.constant(def.ty, bits),
            Op::Input(input) => self.declared.inputs[&input],
            Op::Builtin(Builtin::GroupSize(axis)) => self.declared.group_size[usize::from(axis)],
            op => unreachable!("{op:?} has been rewritten"),
        }
    }

    /// Gives the id of the result, if there is one.
    pub fn operation(&mut self, def: &Def, args: &[Id]) -> Id {
        let (ty, from) = (
            def.ty,
            def.args
                .first()
                .map_or(Ty::Void, |&arg| self.function[arg].ty),
        );
        match def.op {
            Op::Binary(op) => self.binary(op, ty, args[0], args[1]),
            Op::Compare(op) => self.m.scalar(comparison(op, from), Ty::Bool, args),
            Op::Convert { signed } => self.convert(args[0], from, ty, signed),
            Op::Bitcast if from.is_float() || ty.is_float() => {
                self.m.scalar(Spv::Bitcast, ty, args)
            }
            Op::Bitcast => args[0],
            Op::Select => match [1, 2].map(|at| self.function.constant(def.args[at])) {
                [Some(a), Some(b)] => self.choose(args[0], ty, [a, b]),
                _ => self.m.scalar(Spv::Select, ty, args),
            },
            Op::Offset => self.m.scalar(Spv::IAdd, ty, args),
            Op::Call(name) => self.call(name, def, args),
            Op::Element(array) => self.element(array, args[0]),
            Op::Load(access) | Op::Store(access) => self.access(def, access, args),
            Op::Atomic(name, scope) => self.atomic(name, scope, def, args),
            Op::Fence(scope) => self.order(Spv::MemoryBarrier, &[memory_scope(scope)]),
            Op::Barrier => self.order(Spv::ControlBarrier, &[spirv::Scope::Workgroup; 2]),
            Op::Collective { kind, .. } => self.collective(kind, ty, args),
            op => unreachable!("{op:?} has been rewritten"),
        }
    }

    /// Keeps a driver from fusing, reordering or skipping a rounding, which it may otherwise do to any float arithmetic.
    fn exact(&mut self, id: Id) -> Id {
        self.m.decorate(id, Decoration::NoContraction, &[]);
        id
    }

    fn binary(&mut self, op: Binary, ty: Ty, a: Id, mut b: Id) -> Id {
        let instruction = match (op, ty) {
            (Binary::And, Ty::Bool) => Spv::LogicalAnd,
            (Binary::Or, Ty::Bool) => Spv::LogicalOr,
            (Binary::Xor, Ty::Bool) => Spv::LogicalNotEqual,
            (Binary::Add, Ty::F32 | Ty::F64) => Spv::FAdd,
            (Binary::Sub, Ty::F32 | Ty::F64) => Spv::FSub,
            (Binary::Mul, Ty::F32 | Ty::F64) => Spv::FMul,
            (Binary::Add, _) => Spv::IAdd,
            (Binary::Sub, _) => Spv::ISub,
            (Binary::Mul, _) => Spv::IMul,
            (Binary::Div, _) => Spv::UDiv,
            (Binary::Rem, _) => Spv::UMod,
            (Binary::SignedDiv, _) => Spv::SDiv,
            // Vulkan leaves `OpSRem` undefined for a negative operand.
            (Binary::SignedRem, _) => {
                let quotient = self.m.scalar(Spv::SDiv, ty, &[a, b]);
                b = self.m.scalar(Spv::IMul, ty, &[quotient, b]);
                Spv::ISub
            }
            (Binary::And, _) => Spv::BitwiseAnd,
            (Binary::Or, _) => Spv::BitwiseOr,
            (Binary::Xor, _) => Spv::BitwiseXor,
            (Binary::Shl, _) => Spv::ShiftLeftLogical,
            (Binary::Shr, _) => Spv::ShiftRightLogical,
            (Binary::SignedShr, _) => Spv::ShiftRightArithmetic,
        };
        if matches!(op, Binary::Shl | Binary::Shr | Binary::SignedShr) {
            let mask = self.m.constant(ty, ty.bits() - 1);
            b = self.m.scalar(Spv::BitwiseAnd, ty, &[b, mask]);
        }
        let id = self.m.scalar(instruction, ty, &[a, b]);
        if ty.is_float() { self.exact(id) } else { id }
    }

    /// Selects one of two constants. One of 64 bits is made from halves, since NVIDIA's driver 580
    /// may otherwise invert a carry that it recognises.
    fn choose(&mut self, condition: Id, ty: Ty, constants: [u64; 2]) -> Id {
        if ty != Ty::U64 {
            let [a, b] = constants.map(|bits| self.m.constant(ty, bits));
            return self.m.scalar(Spv::Select, ty, &[condition, a, b]);
        }
        let halves = [0, 32].map(|shift| {
            self.choose(
                condition,
                Ty::U32,
                constants.map(|bits| bits >> shift & Ty::U32.mask()),
            )
        });
        let pair = self.m.vector(Ty::U32, 2);
        let pair = self.m.compute(Spv::CompositeConstruct, pair, &halves);
        self.m.scalar(Spv::Bitcast, ty, &[pair])
    }

    fn convert(&mut self, x: Id, from: Ty, to: Ty, signed: bool) -> Id {
        let op = match (from.is_float(), to.is_float(), signed) {
            _ if from == Ty::Bool => {
                let one = match to {
                    Ty::F32 => 1f32.to_bits().into(),
                    Ty::F64 => 1f64.to_bits(),
                    _ => 1,
                };
                return self.choose(x, to, [one, 0]);
            }
            (true, ..) => Spv::FConvert,
            (_, true, true) => Spv::ConvertSToF,
            (_, true, false) => Spv::ConvertUToF,
            (_, false, true) => Spv::SConvert,
            (_, false, false) => Spv::UConvert,
        };
        let id = self.m.scalar(op, to, &[x]);
        if to.is_float() { self.exact(id) } else { id }
    }

    fn call(&mut self, name: &str, def: &Def, args: &[Id]) -> Id {
        let ty = def.ty;
        match PURE_FUNCTIONS
            .iter()
            .find(|&&(known, _)| known == name)
            .map(|&(_, pure)| pure)
        {
            _ if name == ITEM => self.declared.item,
            _ if name == GROUP_ID => self.m.scalar(
                Spv::VectorExtractDynamic,
                ty,
                &[self.declared.group_id, args[0]],
            ),
            Some(Pure::Core(Spv::UMulExtended)) => {
                let word = self.m.ty(ty);
                let pair = self.m.derived_type(Spv::TypeStruct, &[word, word]);
                let product = self.m.compute(Spv::UMulExtended, pair, args);
                self.m.scalar(Spv::CompositeExtract, ty, &[product, 1])
            }
            Some(Pure::Core(op)) => {
                let id = self.m.scalar(op, ty, args);
                if ty.is_float() { self.exact(id) } else { id }
            }
            Some(Pure::Extended(op)) => {
                let id = self.m.scalar(
                    Spv::ExtInst,
                    ty,
                    &[&[self.declared.glsl, op as u32], args].concat(),
                );
                if op == Glsl::Fma { self.exact(id) } else { id }
            }
            None => unreachable!("{name} has been inlined"),
        }
    }

    fn element(&mut self, array: u32, index: Id) -> Id {
        let array = self.declared.arrays[array as usize];
        let element = self.m.ty(array.element);
        let (pointer, member) = (self.m.pointer(array.class, element), self.m.word(0));
        match array.is_in_block {
            true => self
                .m
                .compute(Spv::AccessChain, pointer, &[array.variable, member, index]),
            false => self
                .m
                .compute(Spv::AccessChain, pointer, &[array.variable, index]),
        }
    }

    /// The pointer for an access of type `ty`, and what it points into.
    fn pointer(&mut self, def: &Def, ty: Ty, address: Id) -> (Id, StorageClass) {
        if let Op::Element(array) = self.function[def.args[0]].op {
            return (address, self.declared.arrays[array as usize].class);
        }
        match ty {
            Ty::U8 => self.m.require(Capability::StorageBuffer8BitAccess),
            Ty::U16 => self.m.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let (class, pointee) = (StorageClass::PhysicalStorageBuffer, self.m.ty(ty));
        let pointer = self.m.pointer(class, pointee);
        (
            self.m.compute(Spv::ConvertUToPtr, pointer, &[address]),
            class,
        )
    }

    /// Only a member of a block can be said never to be written, which lets a driver load it early.
    fn read_only_pointer(&mut self, ty: Ty, address: Id) -> Id {
        let (m, class) = (&mut self.m, StorageClass::PhysicalStorageBuffer);
        let scalar = m.ty(ty);
        let block = *self.read_only_blocks.entry(ty).or_insert_with(|| {
            let block = m.block(&[(scalar, 0)]);
            m.decorate_member(block, 0, Decoration::NonWritable, &[]);
            block
        });
        let (outer, inner, member) = (m.pointer(class, block), m.pointer(class, scalar), m.word(0));
        let start = m.compute(Spv::ConvertUToPtr, outer, &[address]);
        m.compute(Spv::AccessChain, inner, &[start, member])
    }

    fn access(&mut self, def: &Def, access: Access, args: &[Id]) -> Id {
        let (ty, stored) = (self.function.accessed_type(def), args.get(1));
        let (pointer, class) = match access.unchanging && ty.size() >= 4 {
            true => (
                self.read_only_pointer(ty, args[0]),
                StorageClass::PhysicalStorageBuffer,
            ),
            false => self.pointer(def, ty, args[0]),
        };
        let (mut flags, mut operands) = (MemoryAccess::empty(), Vec::new());
        if class == StorageClass::PhysicalStorageBuffer {
            flags |= MemoryAccess::ALIGNED;
            operands.push(access.align.min(16));
        }
        if class != StorageClass::Function {
            flags.set(
                MemoryAccess::NON_PRIVATE_POINTER,
                self.ordered.contains(ordering::kind_of(class)) && !access.unchanging
                    || access.volatile,
            );
            // Programs poll with these, and expect to see what others have written.
            if access.volatile {
                flags |= MemoryAccess::VOLATILE;
                flags |= stored.map_or(MemoryAccess::MAKE_POINTER_VISIBLE, |_| {
                    MemoryAccess::MAKE_POINTER_AVAILABLE
                });
                operands.push(self.m.word(widest_scope(class) as u32));
            }
        }
        operands.insert(0, flags.bits());
        let Some(&value) = stored else {
            return self
                .m
                .scalar(Spv::Load, ty, &[&[pointer], &operands[..]].concat());
        };
        self.m
            .code
            .add(Spv::Store, &[&[pointer, value], &operands[..]].concat());
        value
    }

    fn atomic(&mut self, name: &str, scope: Scope, def: &Def, args: &[Id]) -> Id {
        let (pointer, class) = self.pointer(def, def.ty, args[0]);
        let scope = if scope == Scope::Group {
            spirv::Scope::Workgroup
        } else {
            widest_scope(class)
        };
        let (scope, relaxed) = (self.m.word(scope as u32), self.m.word(0));
        match def.ty {
            Ty::U64 => self.m.require(Capability::Int64Atomics),
            Ty::F32 => self.m.require(Capability::AtomicFloat32AddEXT),
            Ty::F64 => self.m.require(Capability::AtomicFloat64AddEXT),
            _ => {}
        }
        let op = match name {
            "store" => {
                self.m
                    .code
                    .add(Spv::AtomicStore, &[pointer, scope, relaxed, args[1]]);
                return args[1];
            }
            "compare_exchange" => {
                let operands = [pointer, scope, relaxed, relaxed, args[2], args[1]];
                return self.m.scalar(Spv::AtomicCompareExchange, def.ty, &operands);
            }
            "add" if def.ty.is_float() => {
                self.m.extend_with("SPV_EXT_shader_atomic_float_add");
                Spv::AtomicFAddEXT
            }
            "load" => Spv::AtomicLoad,
            "exchange" => Spv::AtomicExchange,
            "add" => Spv::AtomicIAdd,
            "and" => Spv::AtomicAnd,
            "or" => Spv::AtomicOr,
            "xor" => Spv::AtomicXor,
            "s_min" => Spv::AtomicSMin,
            "u_min" => Spv::AtomicUMin,
            "s_max" => Spv::AtomicSMax,
            "u_max" => Spv::AtomicUMax,
            _ => unreachable!("the atomic {name} has been expanded"),
        };
        self.m.scalar(
            op,
            def.ty,
            &[&[pointer, scope, relaxed], &args[1..]].concat(),
        )
    }

    fn order(&mut self, op: Spv, scopes: &[spirv::Scope]) -> Id {
        let words = scopes
            .iter()
            .map(|&scope| scope as u32)
            .chain([(ordering::ORDERING | self.ordered).bits()]);
        let operands: Vec<Id> = words.map(|word| self.m.word(word)).collect();
        self.m.code.add(op, &operands);
        0
    }

    fn collective(&mut self, kind: Collective, ty: Ty, args: &[Id]) -> Id {
        let scope = self.m.word(spirv::Scope::Subgroup as u32);
        let (name, operation) = match kind {
            Collective::Barrier if self.features.contains(Features::LOCKSTEP) => {
                return self.order(Spv::MemoryBarrier, &[spirv::Scope::Subgroup]);
            }
            Collective::Barrier => {
                return self.order(Spv::ControlBarrier, &[spirv::Scope::Subgroup; 2]);
            }
            Collective::Ballot => {
                self.m.require(Capability::GroupNonUniformBallot);
                let [pair, quad] = [2, 4].map(|length| self.m.vector(Ty::U32, length));
                let words = self
                    .m
                    .compute(Spv::GroupNonUniformBallot, quad, &[scope, args[0]]);
                let low = self
                    .m
                    .compute(Spv::VectorShuffle, pair, &[words, words, 0, 1]);
                return self.m.scalar(Spv::Bitcast, ty, &[low]);
            }
            Collective::Shuffle => {
                self.m.require(Capability::GroupNonUniformShuffle);
                return self
                    .m
                    .scalar(Spv::GroupNonUniformShuffle, ty, &[scope, args[0], args[1]]);
            }
            Collective::Reduce(name) => (name, GroupOperation::Reduce),
            Collective::InclusiveScan(name) => (name, GroupOperation::InclusiveScan),
            Collective::ExclusiveScan(name) => (name, GroupOperation::ExclusiveScan),
            Collective::ReduceClusters(name) => {
                self.m.require(Capability::GroupNonUniformClustered);
                (name, GroupOperation::ClusteredReduce)
            }
        };
        self.m.require(Capability::GroupNonUniformArithmetic);
        let operands = [&[scope, operation as u32, args[0]], &args[2..]].concat();
        self.m.scalar(combination(name, ty), ty, &operands)
    }
}

/// Vulkan has no scope beyond the device.
fn memory_scope(scope: Scope) -> spirv::Scope {
    match scope {
        Scope::Group => spirv::Scope::Workgroup,
        Scope::Device | Scope::System => spirv::Scope::Device,
    }
}

fn widest_scope(class: StorageClass) -> spirv::Scope {
    match class {
        StorageClass::Workgroup => spirv::Scope::Workgroup,
        _ => spirv::Scope::Device,
    }
}

fn comparison(op: Compare, ty: Ty) -> Spv {
    match (op, ty) {
        (Compare::Eq, Ty::Bool) => Spv::LogicalEqual,
        (_, Ty::Bool) => Spv::LogicalNotEqual,
        (Compare::Eq, Ty::F32 | Ty::F64) => Spv::FOrdEqual,
        (Compare::Ne, Ty::F32 | Ty::F64) => Spv::FUnordNotEqual,
        (Compare::Lt, Ty::F32 | Ty::F64) => Spv::FOrdLessThan,
        (Compare::Le, Ty::F32 | Ty::F64) => Spv::FOrdLessThanEqual,
        (Compare::Eq, _) => Spv::IEqual,
        (Compare::Ne, _) => Spv::INotEqual,
        (Compare::Lt, _) => Spv::ULessThan,
        (Compare::Le, _) => Spv::ULessThanEqual,
        (Compare::SignedLt, _) => Spv::SLessThan,
        (Compare::SignedLe, _) => Spv::SLessThanEqual,
    }
}

fn combination(name: &str, ty: Ty) -> Spv {
    match name {
        "add" if ty.is_float() => Spv::GroupNonUniformFAdd,
        "mul" if ty.is_float() => Spv::GroupNonUniformFMul,
        "add" => Spv::GroupNonUniformIAdd,
        "mul" => Spv::GroupNonUniformIMul,
        "fmin" => Spv::GroupNonUniformFMin,
        "fmax" => Spv::GroupNonUniformFMax,
        "s_min" => Spv::GroupNonUniformSMin,
        "u_min" => Spv::GroupNonUniformUMin,
        "s_max" => Spv::GroupNonUniformSMax,
        "u_max" => Spv::GroupNonUniformUMax,
        "and" => Spv::GroupNonUniformBitwiseAnd,
        "or" => Spv::GroupNonUniformBitwiseOr,
        "xor" => Spv::GroupNonUniformBitwiseXor,
        _ => unreachable!("nothing combines with {name}"),
    }
}
