//! From SPIR-V to the IR, one kernel at a time. Types, constants and globals are read on first use.

mod arithmetic;
mod atomic;
mod builtin;
mod call;
mod composite;
mod constant;
mod convert;
mod device_library;
mod fast_maths;
mod flow;
pub mod format;
mod global;
mod group;
mod image;
mod inlining;
mod kernel;
mod local;
mod memory;
mod odd_integer;
mod opencl;
mod opencl_vector;
mod printf;
mod state;
mod sub_group;
mod types;

use std::rc::Rc;

use smallvec::SmallVec;
use spirv::Op;

use crate::error::{bail, ensure};
use crate::ir::{self, Builder, Ty, Value};
use crate::limits::{self, Budget};
use crate::module::{Id, Index, Inst};
use crate::program::Symbol;
use crate::{Program, Result, Target};
use flow::Frame;
pub use state::ModuleState;
use state::{FunctionState, KernelState};
use types::{Kind, Type};

/// The scalars of a SPIR-V value, in the order of its type's layout.
type Parts = SmallVec<[Value; 4]>;

#[derive(Clone)]
struct Operand {
    ty: Rc<Type>,
    parts: Parts,
}

/// What the scalars of an instruction's first operand must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bool,
    Int,
    Float,
}

/// Lowers one kernel. Each file of this module adds the methods for one family of instructions.
pub struct Lowerer<'p> {
    program: &'p Program,
    target: Target,
    budget: &'p Budget,
    /// The only part that outlives the kernel.
    shared: &'p mut ModuleState,
    kernel: KernelState,
    function: FunctionState,
    b: Builder,
    frame: Frame<'p>,
}

impl<'p> Lowerer<'p> {
    pub fn new(
        program: &'p Program,
        target: Target,
        budget: &'p Budget,
        shared: &'p mut ModuleState,
    ) -> Self {
        Self {
            program,
            target,
            budget,
            shared,
            kernel: KernelState::default(),
            function: FunctionState::default(),
            b: Builder::new(ir::Function::default()),
            frame: Frame::default(),
        }
    }

    fn module(&self) -> &'p Index {
        self.program.module(self.frame.module)
    }

    fn symbol(&self, id: Id) -> Symbol {
        Symbol {
            module: self.frame.module,
            id,
        }
    }

    /// Runs `work` one level deeper, where only the ids of `module` mean anything.
    fn nested<T>(&mut self, module: usize, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = limits::NESTING;
        ensure!(
            self.kernel.depth < limit,
            TooLarge,
            "definitions nest more than {limit} deep"
        );
        self.budget.spend(16)?;
        let outer = std::mem::replace(&mut self.frame, Frame::new(module));
        self.kernel.depth += 1;
        let result = work(self);
        self.kernel.depth -= 1;
        self.frame = outer;
        result
    }

    fn operand(&mut self, id: Id) -> Result<Operand> {
        let operand = match self.frame.values.get(&id) {
            Some(operand) => operand.clone(),
            None => self.constant(self.symbol(id))?,
        };
        self.budget.spend(4 + operand.parts.len())?;
        Ok(operand)
    }

    fn scalar(&mut self, id: Id) -> Result<Value> {
        let Operand { ty, parts } = self.operand(id)?;
        ty.require_usual_width()?;
        match parts[..] {
            [value] => Ok(value),
            _ => bail!(Malformed, "%{id} is not a scalar"),
        }
    }

    /// An integer operand of any width, as `ty`.
    fn integer(&mut self, id: Id, ty: Ty) -> Result<Value> {
        let value = self.machine_integer(id, false)?;
        Ok(self.b.resize(value, ty))
    }

    fn known(&mut self, id: Id) -> Result<Option<u64>> {
        let value = self.scalar(id)?;
        Ok(self.b.function.constant(value))
    }

    fn literal(&mut self, id: Id) -> Result<u64> {
        match self.known(id)? {
            Some(bits) => Ok(bits),
            None => bail!(Malformed, "%{id} is not a constant"),
        }
    }

    /// Gives scalars their SPIR-V type, which they must match.
    fn typed(&mut self, ty: Rc<Type>, parts: Parts) -> Result<Operand> {
        let found = parts.iter().map(|&part| self.b.ty(part));
        let matches = found.eq(self.layout(&ty)?.into_iter().map(|(_, ty)| ty));
        self.b.require(matches);
        self.check()?;
        Ok(Operand { ty, parts })
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !self.b.ill_typed,
            Malformed,
            "the types of its operands and result do not fit"
        );
        let (function, limit) = (&self.b.function, limits::FUNCTION_OPERATIONS);
        let operations = function.defs.len() + function.blocks.len();
        ensure!(
            operations <= limit,
            TooLarge,
            "the kernel has over {limit} operations once inlined"
        );
        Ok(())
    }

    /// The scalars of a scalar or a vector of the class, with halves made floats.
    fn components(&mut self, id: Id, class: Option<Class>) -> Result<Parts> {
        let Operand { ty, mut parts } = self.operand(id)?;
        ty.require_usual_width()?;
        let found = ty.class();
        self.b
            .require(found.is_some() && class.is_none_or(|class| found == Some(class)));
        self.check()?;
        if ty.is_half() {
            parts
                .iter_mut()
                .for_each(|part| *part = convert::from_half(&mut self.b, *part));
        }
        Ok(parts)
    }

    /// Rounds floats to halves, if that is what `ty` holds.
    fn narrow(&mut self, ty: &Type, mut parts: Parts) -> Parts {
        if ty.is_half() {
            parts
                .iter_mut()
                .for_each(|part| *part = convert::to_half(&mut self.b, *part));
        }
        parts
    }

    /// Applies `scalar` to each component of the operands. A scalar stands for a vector of itself.
    fn map<const N: usize>(
        &mut self,
        ty: &Type,
        ids: &[Id],
        class: Class,
        mut scalar: impl FnMut(&mut Builder, [Value; N]) -> Value,
    ) -> Result<Parts> {
        ensure!(ids.len() >= N, Malformed, "it has too few operands");
        let (_, count) = ty.components()?;
        let mut operands = SmallVec::<[Parts; 3]>::new();
        for (index, &id) in ids[..N].iter().enumerate() {
            let parts = self.components(id, (index == 0).then_some(class))?;
            ensure!(
                parts.len() == count || parts.len() == 1,
                Malformed,
                "%{id} has the wrong length"
            );
            operands.push(parts);
        }
        let component =
            |at| std::array::from_fn(|index| operands[index][at % operands[index].len()]);
        let parts = (0..count)
            .map(|at| scalar(&mut self.b, component(at)))
            .collect();
        Ok(self.narrow(ty, parts))
    }

    /// Lowers an instruction that neither begins nor ends a block.
    fn instruction(&mut self, inst: Inst) -> Result<()> {
        let Some(op) = inst.op() else {
            return unsupported();
        };
        match op {
            Op::Nop | Op::Line | Op::NoLine | Op::LoopMerge | Op::SelectionMerge => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR | Op::LoopControlINTEL => {}
            Op::UntypedPrefetchKHR | Op::SubgroupBlockPrefetchINTEL => {}
            _ if inst.is_continuation() => {}
            Op::Store => self.store(inst)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(op, inst)?,
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store(op, inst)?,
            Op::MemoryBarrier => self.memory_barrier(inst)?,
            Op::ControlBarrier | Op::GroupWaitEvents => self.barrier(op, inst)?,
            // A split barrier may wait early, so all of it happens on arrival.
            Op::ControlBarrierArriveINTEL => self.barrier(Op::ControlBarrier, inst)?,
            Op::ControlBarrierWaitINTEL => {}
            Op::ImageWrite => self.write_image(inst)?,
            Op::SubgroupBlockWriteINTEL => self.block_write(inst)?,
            _ => {
                let result = self.evaluate(op, inst)?;
                self.define(inst.word(1)?, result)?;
            }
        }
        self.check()
    }

    fn define(&mut self, id: Id, operand: Operand) -> Result<()> {
        let earlier = self.frame.values.insert(id, operand);
        ensure!(
            earlier.is_none(),
            Malformed,
            "it defines %{id} a second time"
        );
        Ok(())
    }

    /// Lowers an instruction that has a result.
    fn evaluate(&mut self, op: Op, inst: Inst) -> Result<Operand> {
        // The first operand of an instruction that we do not know need not be a type.
        let ty = match self.ty(inst.word(0)?) {
            Ok(ty) => ty,
            Err(_) if !self.names_type(inst.word(0)?) => return unsupported(),
            Err(error) => return Err(error),
        };
        inst.word(1)?;
        if let Some(parts) = self.call(op, &ty, inst)? {
            return self.typed(ty, parts);
        }
        let families = [
            Self::memory,
            Self::odd_integer,
            Self::arithmetic,
            Self::comparison,
            Self::conversion,
            Self::composite,
            Self::extended,
            Self::atomic,
            Self::group,
            Self::sub_group,
            Self::image,
        ];
        for family in families {
            if let Some(parts) = family(self, op, &ty, inst)? {
                return self.typed(ty, parts);
            }
        }
        unsupported()
    }
}

fn unsupported<T>() -> Result<T> {
    bail!(Unsupported, "this instruction is not supported")
}

fn one(value: Value) -> Parts {
    smallvec::smallvec![value]
}

impl Type {
    fn class(&self) -> Option<Class> {
        match &self.kind {
            Kind::Bool => Some(Class::Bool),
            Kind::Int(_) => Some(Class::Int),
            Kind::Float(_) | Kind::Half => Some(Class::Float),
            Kind::Vector(element, _) => element.class(),
            _ => None,
        }
    }
}
