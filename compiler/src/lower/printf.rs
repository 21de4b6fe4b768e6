//! `printf`. The format is checked against the arguments and written afresh, so that a module can
//! make C's `printf` read nothing that it was not given.

use std::mem;

use super::convert::from_half;
use super::format::{self, Conversion, Piece};
use super::types::Kind;
use super::{Lowerer, Operand, Parts, one};
use crate::error::{bail, ensure};
use crate::ir::{Compare, Op, Ty, Value};
use crate::module::Id;
use crate::{Result, Target};

/// The most arguments that CUDA's `printf` takes.
const MAX_ARGUMENTS: usize = 32;

#[derive(Default)]
struct Line {
    format: Vec<u8>,
    args: Vec<Value>,
}

impl Lowerer<'_> {
    pub(super) fn printf(&mut self, ids: &[Id]) -> Result<Parts> {
        let Some((&format, args)) = ids.split_first() else {
            bail!(Malformed, "it has no format")
        };
        let (format, args) = (self.scalar(format)?, self.operands(args)?);
        match self.constant_string(format)? {
            Some(text) => self.print(&checked(&text, &args)?, &args),
            None => self.print_any_string(format, &args)?,
        }
        Ok(one(self.b.constant(Ty::U32, 0)))
    }

    /// A format that is chosen at run time is still one of the module's constant strings. If it is
    /// none that suits the arguments, nothing is printed.
    fn print_any_string(&mut self, format: Value, args: &[Operand]) -> Result<()> {
        let (module, end, mut found) = (self.module(), self.b.new_block(), false);
        for &id in &module.variables {
            self.budget.spend(64)?;
            let variable = module.definition(id)?;
            let is_string = |kind: &Kind| matches!(kind, Kind::Array(byte, _) if byte.size == 1);
            if !self.is_read_only(variable)?
                || !self
                    .declaration(variable)
                    .is_ok_and(|of| is_string(&of.ty.kind))
            {
                continue;
            }
            let address = self.scalar(id)?;
            if let Some(text) = self.constant_string(address)?
                && let Ok(pieces) = checked(&text, args)
            {
                let is_meant = self.b.compare(Compare::Eq, format, address);
                let otherwise = self.b.branch(is_meant);
                self.print(&pieces, args);
                self.b.jump(end);
                (self.b.block, found) = (otherwise, true);
                self.check()?;
            }
        }
        ensure!(found, Unsupported, "its format is not a constant");
        self.b.jump(end);
        self.b.block = end;
        Ok(())
    }

    fn print(&mut self, pieces: &[Piece], mut args: &[Operand]) {
        let mut line = Line::default();
        for piece in pieces {
            match piece {
                Piece::Text(byte) => line.format.extend(format::escape(byte)),
                Piece::Conversion(conversion) => {
                    let taken;
                    (taken, args) = args.split_at(conversion.arguments());
                    self.convert(&mut line, conversion, taken);
                }
            }
        }
        self.flush(line);
    }

    fn flush(&mut self, line: Line) {
        self.b.print(line.format, &line.args);
    }

    /// The last of `args` is the value, and the others are its width and precision.
    fn convert(&mut self, line: &mut Line, conversion: &Conversion, args: &[Operand]) {
        let (value, sizes) = (&args[args.len() - 1], &args[..args.len() - 1]);
        let mut directive = conversion.directive(true);
        if self.target == Target::Cuda && conversion.letter == b'F' {
            // CUDA's `printf` knows only the small letter.
            directive
                .last_mut()
                .into_iter()
                .for_each(u8::make_ascii_lowercase);
        }
        for (index, &part) in value.parts.iter().enumerate() {
            if line.args.len() + args.len() > MAX_ARGUMENTS {
                self.flush(mem::take(line));
            }
            line.format.extend((index > 0).then_some(b','));
            line.format.extend(&directive);
            for size in sizes {
                line.args.push(self.b.convert(size.parts[0], Ty::U32, true));
            }
            let part = match value.ty.is_half() {
                true => from_half(&mut self.b, part),
                false => part,
            };
            line.args.push(self.promote(part, conversion));
        }
    }

    /// A scalar as the type that the directive reads. One of the wrong kind gives its bits.
    fn promote(&mut self, value: Value, conversion: &Conversion) -> Value {
        let b = &mut self.b;
        let value = match b.ty(value).is_float() {
            true => b.resize(value, Ty::F64),
            false => value,
        };
        let to = conversion.reads();
        if b.ty(value) == to && conversion.narrow.is_none() {
            return value;
        }
        let bits = b.encode(value);
        let narrow = conversion.narrow.filter(|_| to == Ty::U64);
        let bits = b.resize(bits, narrow.unwrap_or(b.ty(bits)));
        let signed = matches!(conversion.letter, b'd' | b'i');
        let bits = b.convert(bits, to.as_integer(), signed);
        b.bitcast(bits, to)
    }

    fn constant_string(&mut self, pointer: Value) -> Result<Option<Vec<u8>>> {
        let Op::Global(index, offset) = self.b.function[pointer].op else {
            return Ok(None);
        };
        let bytes = self.shared.globals[index as usize].bytes.iter();
        let bytes = bytes.skip(offset as usize).copied();
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        self.budget.spend(4 * text.len())?;
        Ok(Some(text))
    }
}

/// The pieces of a format that the arguments are enough for.
fn checked<'a>(format: &'a [u8], mut args: &[Operand]) -> Result<Vec<Piece<'a>>> {
    let pieces = format::parse(format)?;
    for piece in &pieces {
        let Piece::Conversion(conversion) = piece else {
            continue;
        };
        let Some([sizes @ .., value]) = args.split_off(..conversion.arguments()) else {
            bail!(Malformed, "its format wants more arguments")
        };
        value.ty.components()?;
        ensure!(
            (sizes.iter()).all(|size| matches!(size.ty.kind, Kind::Int(_))),
            Malformed,
            "a width or a precision is not an integer"
        );
        ensure!(
            conversion.letter != b's' || matches!(value.ty.kind, Kind::Pointer(..)),
            Malformed,
            "the argument for %s is not a pointer"
        );
    }
    Ok(pieces)
}
