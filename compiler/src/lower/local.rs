//! Variables in local memory, which the work-items of a group share.

use super::Lowerer;
use super::builtin::{group_items, local_index};
use super::global::Declaration;
use crate::Result;
use crate::error::ensure;
use crate::ir::{self, Ty, Value};
use crate::program::Symbol;

/// Bytes that each group writes to its local memory before anything else.
pub struct Initialiser {
    offset: u64,
    /// The global that holds them, as `words` of `word` bytes, `stride` apart.
    global: u32,
    words: u64,
    word: u64,
    stride: u64,
}

impl Lowerer<'_> {
    /// The variable's address.
    pub(super) fn local_variable(&mut self, symbol: Symbol, of: &Declaration) -> Result<Value> {
        let offset = match self.kernel.locals.get(&symbol) {
            Some(&offset) => offset,
            None => self.declare_local(of)?,
        };
        self.kernel.locals.insert(symbol, offset);
        Ok(self.b.push(ir::Op::StaticLocal(offset), Ty::Ptr, &[]))
    }

    fn declare_local(&mut self, declaration: &Declaration) -> Result<u64> {
        let size = declaration.ty.size;
        let offset = self.reserve_local(size, declaration.align)?;
        if declaration.initializer.is_some() {
            let mut global = self.initial_value(declaration)?;
            let word = 1 << (size | 8).trailing_zeros();
            // One word serves for any number of zeros.
            let stride = if global.bytes.is_empty() { 0 } else { word };
            global.size = if stride == 0 { word } else { size };
            global.read_only = true;
            self.kernel.local_initialisers.push(Initialiser {
                offset,
                global: self.shared.globals.len() as u32,
                words: size / word,
                word,
                stride,
            });
            self.shared.globals.push(global);
        }
        Ok(offset)
    }

    /// Gives the offset of new static local memory.
    pub(super) fn reserve_local(&mut self, size: u64, align: u64) -> Result<u64> {
        let offset = self.kernel.local_bytes.next_multiple_of(align);
        let limit = self.target.max_static_local();
        self.kernel.local_bytes = offset + size.max(1);
        ensure!(
            self.kernel.local_bytes <= limit,
            TooLarge,
            "local variables take over {limit} bytes"
        );
        Ok(offset)
    }

    /// The work-items share the copying, and then wait for each other.
    pub(super) fn initialise_locals(&mut self) {
        if self.kernel.local_initialisers.is_empty() {
            return;
        }
        let b = &mut self.b;
        let (first, step) = (local_index(b), group_items(b));
        for initialiser in &self.kernel.local_initialisers {
            let to = b.push(ir::Op::StaticLocal(initialiser.offset), Ty::Ptr, &[]);
            let from = b.push(ir::Op::Global(initialiser.global, 0), Ty::Ptr, &[]);
            let [words, word, stride] = [initialiser.words, initialiser.word, initialiser.stride]
                .map(|number| b.constant(Ty::U64, number));
            let args = [to, word, from, stride, word, first, words, step];
            b.push(ir::Op::Effect("copy_strided"), Ty::Void, &args);
        }
        b.push(ir::Op::Barrier, Ty::Void, &[]);
    }
}
