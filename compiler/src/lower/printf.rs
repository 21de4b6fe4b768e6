//! `printf`. The format is checked against the arguments and written afresh, so that a module can
//! make C's `printf` read nothing that it was not given.

use super::{Class, Lowerer, Parts, one};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Op, Ty, Value};
use crate::module::Id;

/// The most arguments that CUDA's `printf` takes.
const MAX_ARGUMENTS: usize = 32;
/// The most digits in a width or a precision.
const MAX_DIGITS: usize = 4;

/// What follows a `%`.
struct Conversion<'a> {
    /// Flags, width and precision.
    shape: &'a [u8],
    /// The width that `h` or `hh` cuts an integer to.
    narrow: Option<Ty>,
    letter: u8,
}

fn take<'a>(text: &mut &'a [u8], set: &[u8], most: usize) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(
        text.iter()
            .take(most)
            .take_while(|byte| set.contains(byte))
            .count(),
    );
    taken
}

fn conversion<'a>(text: &mut &'a [u8]) -> Conversion<'a> {
    const DIGITS: &[u8] = b"0123456789";
    let start = *text;
    take(text, b"-+ #0", 5);
    take(text, DIGITS, MAX_DIGITS);
    if !take(text, b".", 1).is_empty() {
        take(text, DIGITS, MAX_DIGITS);
    }
    let shape = &start[..start.len() - text.len()];
    if !take(text, b"v", 1).is_empty() {
        take(text, DIGITS, 2);
    }
    let narrow = match take(text, b"hljzt", 2) {
        b"hh" => Some(Ty::U8),
        b"h" => Some(Ty::U16),
        _ => None,
    };
    Conversion {
        shape,
        narrow,
        letter: text.split_off_first().copied().unwrap_or(0),
    }
}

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
        let (format, mut args) = (self.constant_string(format)?, args.iter());
        let (mut text, mut line) = (format.as_slice(), Line::default());
        while let Some(&byte) = text.split_off_first() {
            if byte != b'%' {
                line.format.push(byte);
            } else if !take(&mut text, b"%", 1).is_empty() {
                line.format.extend(b"%%");
            } else {
                let Some(&arg) = args.next() else {
                    bail!(Malformed, "its format wants more arguments")
                };
                self.convert_argument(&mut line, &conversion(&mut text), arg)?;
            }
        }
        self.print(line.format, &line.args);
        Ok(one(self.b.constant(Ty::U32, 0)))
    }

    pub(super) fn print(&mut self, format: Vec<u8>, args: &[Value]) {
        self.b.function.formats.push(format);
        self.b.push(
            Op::Print(self.b.function.formats.len() as u32 - 1),
            Ty::Void,
            args,
        );
    }

    fn convert_argument(
        &mut self,
        line: &mut Line,
        conversion: &Conversion,
        arg: Id,
    ) -> Result<()> {
        let Conversion {
            shape,
            narrow,
            letter,
        } = *conversion;
        let (parts, to) = match letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                (self.components(arg, Some(Class::Int))?, Ty::U64)
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                (self.components(arg, Some(Class::Float))?, Ty::F64)
            }
            b'c' => (self.components(arg, Some(Class::Int))?, Ty::U32),
            b's' | b'p' => (one(self.scalar(arg)?), Ty::Ptr),
            _ => bail!(
                Unsupported,
                "its format has a conversion that OpenCL lacks, at {:?}",
                char::from(letter)
            ),
        };
        for (index, part) in parts.into_iter().enumerate() {
            if line.args.len() == MAX_ARGUMENTS {
                let full = std::mem::take(line);
                self.print(full.format, &full.args);
            }
            let separator: &[u8] = if index == 0 { b"%" } else { b",%" };
            let length: &[u8] = if to == Ty::U64 { b"ll" } else { b"" };
            line.format
                .extend([separator, shape, length, &[letter]].concat());
            line.args.push(match to {
                Ty::Ptr => {
                    ensure!(
                        self.b.ty(part) == Ty::Ptr,
                        Malformed,
                        "%{arg} is not a pointer"
                    );
                    part
                }
                Ty::U64 => {
                    let part = self.b.resize(part, narrow.unwrap_or(self.b.ty(part)));
                    self.b.convert(part, to, matches!(letter, b'd' | b'i'))
                }
                _ => self.b.resize(part, to),
            });
        }
        Ok(())
    }

    fn constant_string(&mut self, id: Id) -> Result<Vec<u8>> {
        let pointer = self.scalar(id)?;
        let Op::Global(index, offset) = self.b.function[pointer].op else {
            bail!(Unsupported, "its format is not a constant");
        };
        let bytes = self.shared.globals[index as usize]
            .bytes
            .iter()
            .skip(offset as usize);
        let text: Vec<u8> = bytes.copied().take_while(|&byte| byte != 0).collect();
        self.budget.spend(text.len())?;
        Ok(text)
    }
}
