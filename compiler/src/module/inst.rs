//! One instruction, as a view of its words. Every read is checked.

use std::fmt;

use spirv::Op;

use super::framing::opcode_and_length;
use crate::Result;
use crate::error::{bail, error};

pub type Id = u32;

#[derive(Clone, Copy)]
pub struct Inst<'m> {
    opcode: u32,
    /// Its first word's position in the module.
    pub at: usize,
    pub operands: &'m [u32],
}

impl<'m> Inst<'m> {
    /// The instruction that begins at word `at`.
    pub(crate) fn read(words: &'m [u32], at: usize) -> Result<Self> {
        let (opcode, count) = opcode_and_length(words[at]);
        let inst = |operands| Self {
            opcode,
            at,
            operands,
        };
        match words.get(at + 1..at + count) {
            Some(operands) => Ok(inst(operands)),
            None if count == 0 => bail!(Malformed, "{}: its length is zero", inst(&[])),
            None => bail!(Malformed, "{}: the module ends inside it", inst(&[])),
        }
    }

    /// `None` for an opcode that is newer than our tables, or is none.
    pub fn op(self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    /// Whether it only adds operands to the instruction before it.
    pub(crate) fn is_continuation(self) -> bool {
        use Op::*;
        matches!(
            self.op(),
            Some(
                TypeStructContinuedINTEL
                    | ConstantCompositeContinuedINTEL
                    | SpecConstantCompositeContinuedINTEL
                    | CompositeConstructContinuedINTEL
            )
        )
    }

    pub(crate) fn origin(self) -> Origin {
        Origin {
            opcode: self.opcode,
            at: self.at as u32,
        }
    }

    pub fn end(self) -> usize {
        self.at + 1 + self.operands.len()
    }

    pub fn word(self, index: usize) -> Result<u32> {
        let word = self.operands.get(index).copied();
        word.ok_or_else(|| error!(Malformed, "{self} has too few operands"))
    }

    pub fn words<const N: usize>(self) -> Result<[u32; N]> {
        self.word(N - 1)?;
        Ok(std::array::from_fn(|index| self.operands[index]))
    }

    pub fn rest(self, from: usize) -> &'m [u32] {
        self.operands.get(from..).unwrap_or_default()
    }

    /// The string that begins at an operand, and the index of the operand after it.
    pub fn string(self, from: usize) -> Result<(String, usize)> {
        let bytes = self.rest(from).iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        let next = from + text.len() / 4 + 1;
        if next > self.operands.len() {
            bail!(Malformed, "{self} holds a string with no end");
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), next))
    }

    /// The operation that an `OpSpecConstantOp` holds, given its operands without the opcode.
    pub fn with<'a>(self, opcode: u32, operands: &'a [u32]) -> Inst<'a> {
        Inst {
            opcode,
            at: self.at,
            operands,
        }
    }
}

impl fmt::Display for Inst<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin().fmt(f)
    }
}

/// Enough of an instruction to name it in an error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    opcode: u32,
    at: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Op::from_u32(self.opcode) {
            Some(op) => write!(f, "Op{op:?}")?,
            None => write!(f, "opcode {}", self.opcode)?,
        }
        write!(f, " at byte {:#x}", self.at * 4)
    }
}
