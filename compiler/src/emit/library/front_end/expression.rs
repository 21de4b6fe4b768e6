//! Expressions. Both sides of `?:`, `&&` and `||` are always evaluated.

use super::tokens::is_number;
use super::types::{Type, Typed};
use super::{PREFIX, Parser};
use crate::Result;
use crate::error::{bail, error};
use crate::ir::{Access, Binary, Compare, Ty};

/// The binary operators, from those that bind most loosely.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Clone, Copy)]
pub enum Operand {
    Value(Typed),
    /// What can be assigned to, with its address as the value.
    Place(Typed),
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Typed> {
        let mut value = self.assignment()?;
        while self.tokens.accept(",") {
            value = self.assignment()?;
        }
        Ok(value)
    }

    pub(super) fn assignment(&mut self) -> Result<Typed> {
        let left = self.unary()?;
        let operator = (self.tokens.peek(0).strip_suffix('='))
            .filter(|operator| !["=", "!", "<", ">"].contains(operator));
        if let Some(operator) = operator {
            self.tokens.take();
            let right = self.assignment()?;
            return self.assign(left, operator, right);
        }
        let left = self.read(left);
        let value = self.binaries(left, 0)?;
        if !self.tokens.accept("?") {
            return Ok(value);
        }
        let (condition, then) = (value.to(&mut self.b, Type::BOOL), self.expression()?);
        self.tokens.expect(":")?;
        let otherwise = self.assignment()?;
        let ty = then.ty.common(otherwise.ty);
        let [then, otherwise] = [then, otherwise].map(|side| side.to(&mut self.b, ty).value);
        let value = self.b.select(condition.value, then, otherwise);
        Ok(Typed { ty, value })
    }

    /// `operator` is empty for a plain assignment.
    pub(super) fn assign(&mut self, to: Operand, operator: &str, mut new: Typed) -> Result<Typed> {
        let Operand::Place(place) = to else {
            bail!(Unsupported, "it assigns to a value");
        };
        if !operator.is_empty() {
            let old = self.read(to);
            new = self.binary(operator, old, new)?;
        }
        let new = new.to(&mut self.b, place.ty);
        (self.b).store(
            place.value,
            new.value,
            Access::aligned(place.ty.ir().size()),
        );
        Ok(new)
    }

    fn read(&mut self, operand: Operand) -> Typed {
        match operand {
            Operand::Value(value) => value,
            Operand::Place(Typed { ty, value }) => {
                let value = self.b.load(ty.ir(), value, Access::aligned(ty.ir().size()));
                Typed { ty, value }
            }
        }
    }

    fn unary_value(&mut self) -> Result<Typed> {
        self.unary().map(|operand| self.read(operand))
    }

    /// Applies to `left` the operators that follow it, as long as they have at least this precedence.
    fn binaries(&mut self, mut left: Typed, least: usize) -> Result<Typed> {
        while let Some(level) = (PRECEDENCE.iter())
            .position(|operators| operators.contains(&self.tokens.peek(0)))
            .filter(|&level| level >= least)
        {
            let (operator, right) = (self.tokens.take(), self.unary_value()?);
            let right = self.binaries(right, level + 1)?;
            left = self.binary(operator, left, right)?;
        }
        Ok(left)
    }

    fn binary(&mut self, operator: &str, left: Typed, right: Typed) -> Result<Typed> {
        let ty = match (operator, left.ty) {
            ("+" | "-", Type::Pointer(pointee)) => {
                let mut index = right.to(&mut self.b, Type::U64);
                if operator == "-" {
                    index = self.negate(index);
                }
                let value = self.b.element(left.value, index.value, pointee.ty.size());
                return Ok(Typed { value, ..left });
            }
            ("&&" | "||", _) => Type::BOOL,
            ("&" | "|" | "^" | "==" | "!=", Type::BOOL) if right.ty == Type::BOOL => Type::BOOL,
            ("<<" | ">>", _) => left.ty.promoted(),
            _ => left.ty.common(right.ty),
        };
        let [left, right] = [left, right].map(|side| side.to(&mut self.b, ty));
        let (x, y, signed) = (left.value, right.value, ty.scalar().signed);
        let by_sign = |of_signed, of_unsigned| if signed { of_signed } else { of_unsigned };
        let op = match operator {
            "+" => Binary::Add,
            "-" => Binary::Sub,
            "*" => Binary::Mul,
            "/" => by_sign(Binary::SignedDiv, Binary::Div),
            "%" => by_sign(Binary::SignedRem, Binary::Rem),
            "&" | "&&" => Binary::And,
            "|" | "||" => Binary::Or,
            "^" => Binary::Xor,
            "<<" => Binary::Shl,
            ">>" => by_sign(Binary::SignedShr, Binary::Shr),
            _ => return Ok(self.compare(operator, left, right)),
        };
        let known =
            (left.number(&self.b).zip(right.number(&self.b))).filter(|_| ty.ir().is_float());
        let value = match (op, known) {
            (Binary::Add, Some((x, y))) => self.b.float(ty.ir(), x + y),
            (Binary::Sub, Some((x, y))) => self.b.float(ty.ir(), x - y),
            (Binary::Mul, Some((x, y))) => self.b.float(ty.ir(), x * y),
            (Binary::Div, Some((x, y))) => self.b.float(ty.ir(), x / y),
            (Binary::Div, None) if ty.ir().is_float() => {
                self.library.divide(&mut self.b, x, y, self.budget)?
            }
            _ => self.b.binary(op, x, y),
        };
        Ok(Typed { ty, value })
    }

    fn compare(&mut self, operator: &str, left: Typed, right: Typed) -> Typed {
        let op = match (operator, left.ty.scalar().signed) {
            ("==", _) => Compare::Eq,
            ("!=", _) => Compare::Ne,
            ("<" | ">", true) => Compare::SignedLt,
            ("<" | ">", false) => Compare::Lt,
            (_, true) => Compare::SignedLe,
            (_, false) => Compare::Le,
        };
        let (x, y) = if operator.starts_with('>') {
            (right, left)
        } else {
            (left, right)
        };
        Typed {
            ty: Type::BOOL,
            value: self.b.compare(op, x.value, y.value),
        }
    }

    fn negate(&mut self, x: Typed) -> Typed {
        let x = x.to(&mut self.b, x.ty.promoted());
        let value = match (x.ty.ir(), x.number(&self.b)) {
            (ty @ (Ty::F32 | Ty::F64), Some(number)) => self.b.float(ty, -number),
            (Ty::F32 | Ty::F64, None) => self.b.call("native_negate", &[x.value]),
            (ty, _) => {
                let zero = self.b.constant(ty, 0);
                self.b.binary(Binary::Sub, zero, x.value)
            }
        };
        Typed { value, ..x }
    }

    fn unary(&mut self) -> Result<Operand> {
        let token = self.tokens.take();
        Ok(Operand::Value(match token {
            "-" => self.unary_value().map(|x| self.negate(x))?,
            "+" => self.unary_value()?,
            "!" | "~" => {
                let x = self.unary_value()?;
                let ty = if token == "!" {
                    Type::BOOL
                } else {
                    x.ty.promoted()
                };
                let x = x.to(&mut self.b, ty);
                let value = self.b.not(x.value);
                Typed { ty, value }
            }
            "++" | "--" => self.unary().and_then(|place| self.step(place, token))?,
            "*" => return self.unary_value().and_then(dereference),
            "&" => match self.unary()? {
                Operand::Place(Typed { ty, value }) => Typed {
                    ty: ty.pointer(),
                    value,
                },
                Operand::Value(_) => bail!(Unsupported, "it takes the address of a value"),
            },
            "(" if let Some(ty) = self.type_name() => {
                let ty = self.with_star(ty);
                self.tokens.expect(")")?;
                self.unary_value()?.to(&mut self.b, ty)
            }
            _ => {
                return self
                    .primary(token)
                    .and_then(|operand| self.postfix(operand));
            }
        }))
    }

    fn step(&mut self, place: Operand, operator: &str) -> Result<Typed> {
        let (ty, value) = (Type::INT, self.b.constant(Ty::U32, 1));
        self.assign(place, &operator[1..], Typed { ty, value })
    }

    fn postfix(&mut self, operand: Operand) -> Result<Operand> {
        let token = self.tokens.peek(0);
        if !["[", "++", "--"].contains(&token) {
            return Ok(operand);
        }
        self.tokens.take();
        let before = self.read(operand);
        if token != "[" {
            return self.step(operand, token).map(|_| Operand::Value(before));
        }
        let index = self.expression()?;
        self.tokens.expect("]")?;
        self.binary("+", before, index).and_then(dereference)
    }

    fn primary(&mut self, token: &str) -> Result<Operand> {
        let unknown = || error!(Unsupported, "{token:?} means nothing here");
        Ok(Operand::Value(match token {
            "(" => {
                let value = self.expression()?;
                self.tokens.expect(")")?;
                value
            }
            _ if is_number(token) => Typed::literal(&mut self.b, token).ok_or_else(unknown)?,
            _ if let Some(name) = token.strip_prefix(PREFIX) => self.call(name)?,
            _ => {
                let found = self.scope.iter().rfind(|(name, _)| *name == token);
                return Ok(Operand::Place(found.ok_or_else(unknown)?.1));
            }
        }))
    }

    fn call(&mut self, name: &str) -> Result<Typed> {
        let routine = self.library.routine(name, self.budget)?;
        let mut args = Vec::new();
        self.tokens.expect("(")?;
        for &ty in &routine.params {
            if !args.is_empty() {
                self.tokens.expect(",")?;
            }
            args.push(self.assignment()?.to(&mut self.b, ty).value);
        }
        self.tokens.expect(")")?;
        let value = routine.run(&mut self.b, &args);
        Ok(Typed {
            ty: routine.result,
            value: value.unwrap_or_else(|| self.b.constant(Ty::Void, 0)),
        })
    }
}

fn dereference(Typed { ty, value }: Typed) -> Result<Operand> {
    let Type::Pointer(pointee) = ty else {
        bail!(Unsupported, "it follows what is no pointer");
    };
    let ty = Type::Scalar(pointee);
    Ok(Operand::Place(Typed { ty, value }))
}
