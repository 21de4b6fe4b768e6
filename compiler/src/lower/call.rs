//! Calls, direct or through a pointer, and the subroutines that those which are not inlined need.
//!
//! A function's address is only a number that names it. A call through a pointer compares that with
//! the number of each function that it could mean, and so becomes a choice among direct calls.

use std::hash::BuildHasher;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use spirv::Op;

use super::types::Type;
use super::{Lowerer, Operand, Parts};
use crate::Result;
use crate::error::ensure;
use crate::ir::{self, Access, Builder, Compare, Exit, Ty, Value};
use crate::module::{Id, Inst};
use crate::program::Symbol;

pub(super) struct Signature {
    result: Rc<Type>,
    pub params: Vec<Rc<Type>>,
}

impl Lowerer<'_> {
    pub(super) fn call(&mut self, op: Op, ty: &Rc<Type>, inst: Inst) -> Result<Option<Parts>> {
        match op {
            Op::FunctionCall => match self.program.resolve(self.symbol(inst.word(2)?)) {
                Ok(callee) => {
                    let args = self.operands(inst.rest(3))?;
                    self.call_directly(callee, args)
                }
                Err(name) => self.device_library(name, ty, inst.rest(3)),
            },
            Op::FunctionPointerCallINTEL => {
                let (pointer, args) = (self.scalar(inst.word(2)?)?, self.operands(inst.rest(3))?);
                self.call_through(pointer, ty, &args)
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    pub(super) fn operands(&mut self, ids: &[Id]) -> Result<Vec<Operand>> {
        ids.iter().map(|&id| self.operand(id)).collect()
    }

    /// It comes from the name where there is one, so that it means the same in every program.
    pub(super) fn function_address(&mut self, function: Symbol) -> Result<Value> {
        let function = self.program.resolve(function).unwrap_or(function);
        let module = self.program.module(function.module);
        let name = [&module.exports, &module.imports]
            .into_iter()
            .find_map(|names| names.get(&function.id));
        self.budget.spend(name.map_or(0, String::len))?;
        let hash = name.map_or_else(
            || FxBuildHasher.hash_one(function),
            |name| FxBuildHasher.hash_one(name),
        );
        // C++ takes an odd pointer to a member function for a virtual one, and null for none.
        Ok(self.b.constant(Ty::Ptr, hash << 2 | 2))
    }

    fn call_directly(&mut self, callee: Symbol, args: Vec<Operand>) -> Result<Parts> {
        if !self.kernel.outlined.contains(&callee) {
            return self.inline(callee, args);
        }
        let signature = self.signature(callee)?;
        ensure!(
            self.takes(&signature, &args)?,
            Malformed,
            "its arguments do not fit the function"
        );
        let (numbers, order) = (
            &mut self.kernel.subroutine_numbers,
            &mut self.kernel.subroutines,
        );
        let number = *numbers.entry(callee).or_insert_with(|| {
            order.push(callee);
            order.len() as u32 - 1
        });
        let mut scalars: Vec<_> = args.into_iter().flat_map(|arg| arg.parts).collect();
        let ty = signature.result;
        let result = (ty.scalars > 0).then(|| self.private(ty.size, ty.align));
        let result = result.transpose()?;
        scalars.extend(result);
        self.b.push(ir::Op::Subroutine(number), Ty::Void, &scalars);
        result.map_or(Ok(Parts::new()), |address| {
            self.load_value(&ty, address, Access::aligned(ty.align))
        })
    }

    /// A pointer to no function of the right type traps.
    fn call_through(&mut self, pointer: Value, ty: &Rc<Type>, args: &[Operand]) -> Result<Parts> {
        let (result, mut returns) = (self.scalar_types(ty)?, Vec::new());
        for &callee in self.shared.calls.candidates(args.len()).iter() {
            // A function whose types we cannot read is not the one that this call means.
            let Ok(signature) = self.signature(callee) else {
                self.budget.spend(256)?;
                continue;
            };
            if self.takes(&signature, args)? && self.scalar_types(&signature.result)? == result {
                let address = self.function_address(callee)?;
                let is_meant = self.b.compare(Compare::Eq, pointer, address);
                let otherwise = self.b.branch(is_meant);
                let parts = self.call_directly(callee, args.to_vec())?;
                returns.push((mem::replace(&mut self.b.block, otherwise), parts));
            }
        }
        self.b.end(Exit::Trap);
        self.join_returns(ty, returns)
    }

    pub(super) fn signature(&mut self, function: Symbol) -> Result<Signature> {
        self.nested(function.module, |this| {
            let params = this.module().parameters(function.id)?;
            let params = params.map(|inst| {
                this.budget.spend(4)?;
                this.ty(inst.word(0)?)
            });
            Ok(Signature {
                params: params.collect::<Result<_>>()?,
                result: this.ty(this.module().definition(function.id)?.word(0)?)?,
            })
        })
    }

    fn scalar_types(&self, ty: &Type) -> Result<Vec<Ty>> {
        Ok(self.layout(ty)?.into_iter().map(|(_, ty)| ty).collect())
    }

    fn takes(&self, signature: &Signature, args: &[Operand]) -> Result<bool> {
        let mut fits = signature.params.len() == args.len();
        for (param, arg) in signature.params.iter().zip(args) {
            fits &= self.scalar_types(param)? == self.scalar_types(&arg.ty)?;
        }
        Ok(fits)
    }

    /// Lowers each subroutine that has been called, and those that they call.
    pub(super) fn subroutines(&mut self) -> Result<Vec<ir::Function>> {
        let mut lowered = Vec::new();
        while let Some(&function) = self.kernel.subroutines.get(lowered.len()) {
            let fresh = Builder::new(ir::Function {
                may_contract: self.b.function.may_contract,
                ..Default::default()
            });
            let outer = (
                mem::replace(&mut self.b, fresh),
                mem::take(&mut self.function),
            );
            self.subroutine(function)?;
            lowered.push(mem::take(&mut self.b.function));
            (self.b, self.function) = outer;
        }
        Ok(lowered)
    }

    /// It takes the scalars of its arguments, and then the address for its result if it has one.
    fn subroutine(&mut self, function: Symbol) -> Result<()> {
        let Signature { result: ty, params } = self.signature(function)?;
        let mut args = Vec::new();
        for ty in params {
            let scalars = self.scalar_types(&ty)?.into_iter();
            let parts = scalars.map(|scalar| self.b.parameter(scalar)).collect();
            args.push(Operand { ty, parts });
        }
        let parts = self.inline(function, args)?;
        if !parts.is_empty() {
            let (address, access) = (self.b.parameter(Ty::Ptr), Access::aligned(ty.align));
            self.store_value(&Operand { ty, parts }, address, access)?;
        }
        self.b.end(Exit::Return);
        Ok(())
    }
}
