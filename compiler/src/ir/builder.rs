//! Appends operations to a function, checking their types and folding constants.

use rustc_hash::FxHashMap;

use super::{
    Access, Binary, Block, BlockId, Builtin, Compare, Def, Exit, Function, Op, Ty, Value, Variable,
    fold,
};
use crate::module::Origin;

pub struct Builder {
    pub function: Function,
    /// The block that operations are appended to.
    pub block: BlockId,
    pub origin: Origin,
    /// Set by an operation whose operands have the wrong types. The function is then worthless.
    pub ill_typed: bool,
    invariants: FxHashMap<(Op, Ty), Value>,
}

impl Builder {
    pub fn new(mut function: Function) -> Self {
        if function.blocks.is_empty() {
            function.blocks.push(Block::default());
        }
        Self {
            function,
            block: 0,
            origin: Origin::default(),
            ill_typed: false,
            invariants: FxHashMap::default(),
        }
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function[value].ty
    }

    pub fn require(&mut self, well_typed: bool) {
        self.ill_typed |= !well_typed;
    }

    fn define(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let (args, origin) = (args.into(), self.origin);
        self.function.defs.push(Def {
            ty,
            op,
            args,
            origin,
        });
        Value(self.function.defs.len() as u32 - 1)
    }

    pub fn push(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        if op.is_invariant() {
            let known = self.invariants.get(&(op, ty)).copied();
            let value = known.unwrap_or_else(|| self.define(op, ty, args));
            self.invariants.insert((op, ty), value);
            return value;
        }
        if op.synchronises() {
            let next = self.new_block();
            self.jump(next);
            self.block = next;
        }
        let value = self.define(op, ty, args);
        self.function.blocks[self.block].body.push(value);
        value
    }

    pub fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        self.function.blocks.len() - 1
    }

    pub fn param(&mut self, block: BlockId, ty: Ty) -> Value {
        let value = self.define(Op::Param, ty, &[]);
        self.function.blocks[block].params.push(value);
        value
    }

    pub fn end(&mut self, exit: Exit) {
        self.function.blocks[self.block].exit = exit;
    }

    /// As [`Self::end`], but a branch on a constant becomes a jump.
    pub fn end_folded(&mut self, mut exit: Exit) {
        if let Exit::Branch(condition, edges) = &exit
            && let Some(holds) = self.function.constant(*condition)
        {
            exit = Exit::Jump(edges[usize::from(holds == 0)].clone());
        }
        self.end(exit);
    }

    pub fn variable(&mut self, size: u64, align: u64) -> Value {
        let index = self.function.variables.len() as u32;
        self.function.variables.push(Variable { size, align });
        self.push(Op::Variable(index), Ty::Ptr, &[])
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        self.push(Op::Const(bits & ty.mask()), ty, &[])
    }

    pub fn float(&mut self, ty: Ty, number: f64) -> Value {
        let bits = if ty == Ty::F32 {
            (number as f32).to_bits().into()
        } else {
            number.to_bits()
        };
        self.constant(ty, bits)
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.push(Op::Builtin(builtin), builtin.ty(), &[])
    }

    /// Gives the subroutine one more parameter.
    pub fn parameter(&mut self, ty: Ty) -> Value {
        let index = self.function.params.len() as u32;
        self.function.params.push(ty);
        self.push(Op::Parameter(index), ty, &[])
    }

    pub fn jump(&mut self, to: BlockId) {
        self.end(Exit::Jump(to.into()));
    }

    /// Goes on in a new block if `condition` holds. Returns the block for when it does not.
    pub fn branch(&mut self, condition: Value) -> BlockId {
        let [then, otherwise] = [self.new_block(), self.new_block()];
        self.end(Exit::Branch(condition, [then.into(), otherwise.into()]));
        self.block = then;
        otherwise
    }

    /// Builds a pure operation afresh, so that it folds if its operands have become constants.
    pub fn rebuild(&mut self, def: &Def, args: &[Value]) -> Option<Value> {
        Some(match (def.op, args) {
            (Op::Binary(op), &[a, b]) => self.binary(op, a, b),
            (Op::Compare(op), &[a, b]) => self.compare(op, a, b),
            (Op::Convert { signed }, &[a]) => self.convert(a, def.ty, signed),
            (Op::Bitcast, &[a]) => self.bitcast(a, def.ty),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Op::Offset, &[pointer, bytes]) => self.offset(pointer, bytes),
            _ => return None,
        })
    }

    /// Any operation again, on other operands.
    pub fn copy(&mut self, def: &Def, args: &[Value]) -> Value {
        (self.rebuild(def, args)).unwrap_or_else(|| self.push(def.op, def.ty, args))
    }

    /// The bits of a constant that is no float.
    fn known(&self, value: Value) -> Option<u64> {
        self.function
            .constant(value)
            .filter(|_| !self.ty(value).is_float())
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use Binary::*;
        let ty = self.ty(a);
        let applies = match op {
            Add | Sub | Mul | Div => ty.is_float(),
            And | Or | Xor => ty == Ty::Bool,
            _ => false,
        };
        self.require(ty == self.ty(b) && (applies || ty.is_integer()));
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => self.constant(ty, fold::binary(op, ty, a, b)),
            (_, Some(b)) if fold::is_identity(op, ty, b) => a,
            _ => self.push(Op::Binary(op), ty, &[a, b]),
        }
    }

    /// An integer operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.binary_with(Binary::Xor, a, u64::MAX)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let signed = matches!(op, Compare::SignedLt | Compare::SignedLe);
        self.require(ty == self.ty(b) && (ty.is_integer() || !signed));
        if let (Compare::Eq, Op::Global(left, 0), Op::Global(right, 0)) =
            (op, self.function[a].op, self.function[b].op)
        {
            return self.constant(Ty::Bool, (left == right).into());
        }
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => self.constant(Ty::Bool, fold::compare(op, ty, a, b).into()),
            _ => self.push(Op::Compare(op), Ty::Bool, &[a, b]),
        }
    }

    pub fn compare_with(&mut self, op: Compare, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.require(self.ty(condition) == Ty::Bool && self.ty(a) == self.ty(b));
        match self.known(condition) {
            Some(0) => b,
            Some(_) => a,
            None => self.push(Op::Select, self.ty(a), &[condition, a, b]),
        }
    }

    pub fn convert(&mut self, value: Value, to: Ty, signed: bool) -> Value {
        let from = self.ty(value);
        let whole = from.is_integer() || from == Ty::Bool;
        self.require(whole && to.is_integer() || (whole || from.is_float()) && to.is_float());
        match self.known(value).filter(|_| to.is_integer()) {
            _ if from == to => value,
            Some(bits) if signed => self.constant(to, from.sign_extend(bits) as u64),
            Some(bits) => self.constant(to, bits),
            None if let Some(narrow) = self.widened_from(value, to) => narrow,
            None => self.push(Op::Convert { signed }, to, &[value]),
        }
    }

    /// The integer of type `ty` that `value` extends, if it does.
    fn widened_from(&self, value: Value, ty: Ty) -> Option<Value> {
        let def = &self.function[value];
        let widens = matches!(def.op, Op::Convert { .. }) && def.ty.size() > ty.size();
        let whole = def.ty.is_integer() && ty.is_integer();
        (widens && whole && self.ty(def.args[0]) == ty).then(|| def.args[0])
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn resize(&mut self, value: Value, to: Ty) -> Value {
        self.convert(value, to, false)
    }

    pub fn bitcast(&mut self, value: Value, to: Ty) -> Value {
        let from = self.ty(value);
        self.require(from.bits() == to.bits());
        match self.function[value].op {
            _ if from == to => value,
            Op::Const(bits) => self.constant(to, bits),
            Op::Bitcast => self.bitcast(self.function[value].args[0], to),
            _ if from.is_integer() || to.is_integer() => self.push(Op::Bitcast, to, &[value]),
            _ => {
                let bits = self.push(Op::Bitcast, from.as_integer(), &[value]);
                self.push(Op::Bitcast, to, &[bits])
            }
        }
    }

    /// Any scalar as the integer of its size. [`Self::decode`] undoes it.
    pub fn encode(&mut self, value: Value) -> Value {
        match self.ty(value) {
            Ty::Bool => self.resize(value, Ty::U8),
            ty => self.bitcast(value, ty.as_integer()),
        }
    }

    pub fn decode(&mut self, bits: Value, ty: Ty) -> Value {
        match ty {
            Ty::Bool => self.compare_with(Compare::Ne, bits, 0),
            _ => self.bitcast(bits, ty),
        }
    }

    /// One scalar from narrower ones, lowest first.
    pub fn join(&mut self, pieces: &[Value], ty: Ty) -> Value {
        let mut whole = self.constant(ty.as_integer(), 0);
        for (index, &piece) in pieces.iter().enumerate() {
            let bits = self.encode(piece);
            let wide = self.resize(bits, ty.as_integer());
            let placed = self.binary_with(Binary::Shl, wide, index as u64 * self.ty(bits).bits());
            whole = self.binary(Binary::Or, placed, whole);
        }
        self.decode(whole, ty)
    }

    /// The narrower scalars that make up one, lowest first.
    pub fn split(&mut self, whole: Value, ty: Ty) -> Vec<Value> {
        let bits = self.encode(whole);
        let count = self.ty(bits).size() / ty.size();
        let piece = |index| {
            let shifted = self.binary_with(Binary::Shr, bits, index * ty.size() * 8);
            let narrow = self.resize(shifted, ty.as_integer());
            self.decode(narrow, ty)
        };
        (0..count).map(piece).collect()
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.require(self.ty(pointer) == Ty::Ptr && self.ty(bytes) == Ty::U64);
        match (self.function[pointer].op, self.known(bytes)) {
            (_, Some(0)) => pointer,
            (Op::Global(global, at), Some(bytes)) => {
                self.push(Op::Global(global, at.wrapping_add(bytes)), Ty::Ptr, &[])
            }
            _ => self.push(Op::Offset, Ty::Ptr, &[pointer, bytes]),
        }
    }

    pub fn offset_by(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Ty::U64, bytes);
        self.offset(pointer, bytes)
    }

    /// The address of an array's element. The index is signed.
    pub fn element(&mut self, array: Value, index: Value, stride: u64) -> Value {
        let index = self.convert(index, Ty::U64, true);
        let bytes = self.binary_with(Binary::Mul, index, stride);
        self.offset(array, bytes)
    }

    pub fn load(&mut self, ty: Ty, address: Value, access: Access) -> Value {
        self.require(self.ty(address) == Ty::Ptr);
        let stored = if ty == Ty::Bool { Ty::U8 } else { ty };
        let value = self.push(Op::Load(access), stored, &[address]);
        self.decode(value, ty)
    }

    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.require(self.ty(address) == Ty::Ptr);
        let stored = if self.ty(value) == Ty::Bool {
            self.encode(value)
        } else {
            value
        };
        self.push(Op::Store(access), Ty::Void, &[address, stored]);
    }

    /// What an [`Op::Atomic`] with these operands leaves where `old` was.
    pub fn updated(&mut self, name: &'static str, old: Value, operands: &[Value]) -> Value {
        match (name, operands) {
            (_, []) => old,
            ("store" | "exchange", &[new]) => new,
            (_, &[expected, new]) => {
                let matches = self.compare(Compare::Eq, old, expected);
                self.select(matches, new, old)
            }
            _ => self.call(name, &[old, operands[0]]),
        }
    }

    pub fn print(&mut self, format: Vec<u8>, args: &[Value]) -> Value {
        let index = self.function.formats.len() as u32;
        self.function.formats.push(format);
        self.push(Op::Print(index), Ty::Void, args)
    }

    /// A library function whose arguments and result all have one type.
    pub fn call(&mut self, name: &'static str, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        self.require(args.iter().all(|&arg| self.ty(arg) == ty));
        self.call_as(name, ty, args)
    }

    /// A library function of any types, which are the caller's to check.
    pub fn call_as(&mut self, name: &'static str, ty: Ty, args: &[Value]) -> Value {
        self.push(Op::Call(name), ty, args)
    }
}
