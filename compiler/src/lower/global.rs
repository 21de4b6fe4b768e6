//! Variables that are declared outside functions.

use std::rc::Rc;

use spirv::{Decoration, Op, StorageClass};

use super::Lowerer;
use super::types::{Type, space};
use crate::error::{bail, ensure};
use crate::ir::{self, Space, Ty, Value};
use crate::module::{Id, Inst};
use crate::program::Symbol;
use crate::{ErrorKind, Result, limits};

/// `HostAccessINTEL`, and the number that it had before it was standardised.
const HOST_ACCESS: [u32; 2] = [Decoration::HostAccessINTEL as u32, 6147];

/// What an `OpVariable` or an `OpUntypedVariableKHR` says.
pub(super) struct Declaration {
    pub ty: Rc<Type>,
    pub align: u64,
    pub initializer: Option<Id>,
}

impl Lowerer<'_> {
    /// Declares each global that the host can name, whether or not a kernel uses it.
    pub fn host_globals(mut self) -> Result<()> {
        for (module, index) in self.program.modules() {
            for &id in &index.variables {
                let symbol = Symbol { module, id };
                let writable =
                    index.definition(id)?.word(2)? == StorageClass::CrossWorkgroup as u32;
                if writable && !index.imports.contains_key(&id) && self.host_name(symbol)?.is_some()
                {
                    // One that is not supported fails the kernels that use it, and no others.
                    match self.constant(symbol) {
                        Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn host_name(&self, Symbol { module, id }: Symbol) -> Result<Option<String>> {
        let index = self.program.module(module);
        let mut kinds = HOST_ACCESS.iter();
        let name = match kinds.find_map(|&kind| index.decoration_numbered(id, kind)) {
            Some(inst) => Some(inst.string(3)?.0),
            None => index.exports.get(&id).cloned(),
        };
        // A decoration group can give one long name to every variable.
        self.budget.spend(name.as_ref().map_or(0, String::len))?;
        Ok(name)
    }

    pub(super) fn declaration(&mut self, inst: Inst) -> Result<Declaration> {
        let (ty, initializer) = if inst.op() == Some(Op::Variable) {
            let pointer = self.ty(inst.word(0)?)?;
            (self.pointee(&pointer)?, inst.operands.get(3))
        } else {
            (self.ty(inst.word(3)?)?, inst.operands.get(4))
        };
        let defined = |id: &Id| {
            !self
                .module()
                .definition(*id)
                .is_ok_and(|inst| inst.op() == Some(Op::Undef))
        };
        let initializer = initializer.copied().filter(defined);
        Ok(Declaration {
            align: self.alignment(inst.word(1)?, &ty)?,
            ty,
            initializer,
        })
    }

    /// The alignment of a variable or a parameter that holds a `ty`.
    pub(super) fn alignment(&mut self, id: Id, ty: &Type) -> Result<u64> {
        let module = self.module();
        let stated = match module.decoration_value(id, Decoration::AlignmentId)? {
            Some(constant) => self.literal(constant)?,
            None => module
                .decoration_value(id, Decoration::Alignment)?
                .unwrap_or(1)
                .into(),
        };
        let limit = limits::ALIGNMENT;
        ensure!(
            stated.is_power_of_two(),
            Malformed,
            "an alignment of {stated} is no power of two"
        );
        ensure!(
            stated <= limit,
            TooLarge,
            "an alignment of {stated} is over the limit of {limit}"
        );
        Ok(stated.max(ty.align))
    }

    /// The variable's address.
    pub(super) fn module_variable(&mut self, inst: Inst) -> Result<Value> {
        let symbol = self.symbol(inst.word(1)?);
        if let Some(builtin) = self.builtin_of(symbol)? {
            return self.builtin_in_memory(builtin, inst);
        }
        // Modules that each define an inline variable must share one.
        let shared = self
            .module()
            .exports
            .get(&symbol.id)
            .and_then(|name| self.program.exported(name));
        match shared.map_or_else(|| self.program.resolve(symbol), Ok) {
            Ok(owner) if owner == symbol => {}
            Ok(owner) => return self.nested(owner.module, |this| this.scalar(owner.id)),
            Err(name) => bail!(Link, "no module defines {name:?}"),
        }
        if let Some(&index) = self.shared.global_indices.get(&symbol) {
            return Ok(self.b.push(ir::Op::Global(index, 0), Ty::Ptr, &[]));
        }

        let declaration = self.declaration(inst)?;
        match space(inst.word(2)?)? {
            Some(Space::Global) => {}
            Some(Space::Local) => return self.local_variable(symbol, &declaration),
            _ => bail!(
                Unsupported,
                "only global, constant and local variables are supported"
            ),
        }
        let read_only = self.is_read_only(inst)?;
        let global = ir::Global {
            host_name: self.host_name(symbol)?.filter(|_| !read_only),
            read_only,
            ..self.initial_value(&declaration)?
        };
        let index = self.shared.globals.len() as u32;
        self.shared.globals.push(global);
        self.shared.global_indices.insert(symbol, index);
        Ok(self.b.push(ir::Op::Global(index, 0), Ty::Ptr, &[]))
    }

    pub(super) fn is_read_only(&self, variable: Inst) -> Result<bool> {
        let [_, id, class] = variable.words()?;
        Ok(class == StorageClass::UniformConstant as u32
            || self.module().has_decoration(id, Decoration::Constant))
    }

    /// A nameless global that holds what a variable starts with.
    pub(super) fn initial_value(&mut self, declaration: &Declaration) -> Result<ir::Global> {
        let mut global = ir::Global {
            size: declaration.ty.size,
            align: declaration.align,
            ..Default::default()
        };
        if let Some(initializer) = declaration.initializer {
            self.initialise(&mut global, 0, &declaration.ty, initializer)?;
        }
        Ok(global)
    }

    /// Writes a constant into a global, piece by piece, so that a large table is never one value.
    fn initialise(&mut self, global: &mut ir::Global, at: u64, ty: &Type, id: Id) -> Result<()> {
        let inst = self.module().definition(id)?;
        match inst.op() {
            Some(Op::ConstantNull | Op::Undef) => self.budget.spend(1),
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                self.nested(self.frame.module, |this| {
                    let constituents = this.module().constituents(inst, 2).into_iter();
                    constituents.zip(0..).try_for_each(|(id, index)| {
                        let member = ty.member(index)?;
                        this.initialise(global, at + member.offset, &member.ty, id)
                    })
                })
            }
            _ => {
                let parts = self.operand(id)?.parts;
                let layout = self.layout(ty)?;
                let fits = parts
                    .iter()
                    .map(|&part| self.b.ty(part))
                    .eq(layout.iter().map(|&(_, ty)| ty));
                ensure!(
                    fits,
                    Malformed,
                    "{inst} has the wrong type for what it initialises"
                );
                let mut scalars = parts.into_iter().zip(layout);
                scalars.try_for_each(|(part, (offset, _))| {
                    self.write_scalar(global, at + offset, part)
                })
            }
        }
    }

    fn write_scalar(&self, global: &mut ir::Global, at: u64, value: Value) -> Result<()> {
        let ir::Def { op, ty, .. } = self.b.function[value];
        let (start, end) = (at as usize, (at + ty.size()) as usize);
        if end > global.bytes.len() {
            self.budget.spend(end - global.bytes.len())?;
            global.bytes.resize(end, 0);
        }
        match op {
            ir::Op::Const(bits) => {
                global.bytes[start..end].copy_from_slice(&bits.to_le_bytes()[..end - start])
            }
            ir::Op::Global(index, offset) if at.is_multiple_of(8) => {
                global.pointers.insert(at, (index, offset));
            }
            _ => bail!(
                Unsupported,
                "its initialiser is neither a number nor an aligned pointer to a global"
            ),
        }
        Ok(())
    }
}
