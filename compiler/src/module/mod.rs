//! A module's words, and an index into them.
//!
//! Parsing checks the framing and finds the definitions. An instruction's meaning is checked when
//! a kernel needs it, so what no kernel reaches cannot make a module fail.

pub mod framing;
mod inst;
mod parse;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, LinkageType, Op};

pub(crate) use inst::{Id, Inst, Origin};

use crate::Result;
use crate::error::error;

/// What a failed `assert` calls.
pub(crate) const ASSERT_FAIL: &str = "__devicelib_assert_fail";

/// A parsed module of the OpenCL flavour. It is cheap to clone.
#[derive(Clone)]
pub struct Module(pub(crate) Arc<Index>);

impl Module {
    /// Reads SPIR-V 1.0 to 1.6, in either byte order. A shader is refused with
    /// [`ErrorKind::Shader`](crate::ErrorKind::Shader).
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse::parse(bytes).map(|index| Self(Arc::new(index)))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} words)", self.0.words.len())
    }
}

/// Instructions are held as their positions in `words`.
#[derive(Default)]
pub(crate) struct Index {
    words: Vec<u32>,
    /// All that is defined outside functions, and the functions themselves.
    definitions: FxHashMap<Id, usize>,
    decorations: FxHashMap<(Id, u32), usize>,
    modes: FxHashMap<Id, Vec<usize>>,
    pub functions: FxHashMap<Id, Function>,
    pub kernels: Vec<(String, Id)>,
    pub variables: Vec<Id>,
    /// The functions whose addresses are taken.
    pub addressed: Vec<Id>,
    /// [`ASSERT_FAIL`]. DPC++ may have linked a body to it, which then keeps only its `OpName`.
    pub assert_fail: Option<Id>,
    pub imports: FxHashMap<Id, String>,
    pub exports: FxHashMap<Id, String>,
}

pub(crate) struct Function {
    /// The words between `OpFunction` and `OpFunctionEnd`.
    body: Range<usize>,
    /// Each callee, with the position of the call.
    pub calls: Vec<(Id, usize)>,
}

impl Index {
    pub fn at(&self, position: usize) -> Inst<'_> {
        Inst::read(&self.words, position).expect("the parser has read this instruction")
    }

    pub fn has_images(&self) -> bool {
        (self.definitions.values()).any(|&at| self.at(at).op() == Some(Op::TypeImage))
    }

    /// The operands of an instruction from `first` on, with those of the instructions that continue
    /// it. One instruction holds too few words for a long composite.
    pub fn constituents(&self, inst: Inst, first: usize) -> Vec<Id> {
        let next = |inst: &Inst| {
            let next = (inst.end() < self.words.len()).then(|| self.at(inst.end()))?;
            next.is_continuation().then_some(next)
        };
        // An `OpSpecConstantOp` holds an instruction that is not in the module as it stands.
        let continuations = std::iter::successors(next(&self.at(inst.at)), next);
        let more = continuations.flat_map(|inst| inst.operands);
        inst.rest(first).iter().chain(more).copied().collect()
    }

    pub fn definition(&self, id: Id) -> Result<Inst<'_>> {
        let position = self.definitions.get(&id);
        let position = position.ok_or_else(|| error!(Malformed, "%{id} is not defined here"))?;
        Ok(self.at(*position))
    }

    /// The `OpDecorate` that gives `id` a decoration. Its own operands begin at index 2.
    fn decoration(&self, id: Id, decoration: Decoration) -> Option<Inst<'_>> {
        self.decoration_numbered(id, decoration as u32)
    }

    pub fn decoration_numbered(&self, id: Id, decoration: u32) -> Option<Inst<'_>> {
        self.decorations
            .get(&(id, decoration))
            .map(|&at| self.at(at))
    }

    pub fn has_decoration(&self, id: Id, decoration: Decoration) -> bool {
        self.decoration(id, decoration).is_some()
    }

    /// Whether a pointer parameter stands for a copy of its pointee.
    pub fn is_by_value(&self, parameter: Id) -> bool {
        // The parser keeps no attribute but `ByVal`.
        self.has_decoration(parameter, Decoration::FuncParamAttr)
    }

    /// The first operand of a decoration.
    pub fn decoration_value(&self, id: Id, decoration: Decoration) -> Result<Option<u32>> {
        self.decoration(id, decoration)
            .map(|inst| inst.word(2))
            .transpose()
    }

    pub fn execution_modes(&self, function: Id) -> impl Iterator<Item = Inst<'_>> {
        let positions = self.modes.get(&function).into_iter().flatten();
        positions.map(|&at| self.at(at))
    }

    pub fn function(&self, id: Id) -> Result<&Function> {
        let function = self.functions.get(&id);
        function.ok_or_else(|| error!(Malformed, "%{id} is not a function"))
    }

    /// A function's parameters and blocks.
    pub fn body(&self, function: &Function) -> impl Iterator<Item = Inst<'_>> + Clone + use<'_> {
        let end = function.body.end;
        let read = move |at| (at < end).then(|| self.at(at));
        std::iter::successors(read(function.body.start), move |inst| read(inst.end()))
    }

    /// A function's `OpFunctionParameter`s.
    pub fn parameters(&self, function: Id) -> Result<impl Iterator<Item = Inst<'_>> + use<'_>> {
        let body = self.body(self.function(function)?);
        let heading = body.take_while(|inst| inst.op() != Some(Op::Label));
        Ok(heading.filter(|inst| inst.op() == Some(Op::FunctionParameter)))
    }

    fn link(&mut self, id: Id, name: String, linkage: u32) {
        if name == ASSERT_FAIL {
            self.assert_fail = Some(id);
        }
        let table = match LinkageType::from_u32(linkage) {
            Some(LinkageType::Import) => &mut self.imports,
            _ => &mut self.exports,
        };
        table.insert(id, name);
    }
}
