//! Builds a module's index in one pass.

use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, Decoration, ExecutionModel, FunctionParameterAttribute, MemoryModel, Op,
};

use super::framing::{self, HEADER_WORDS};
use super::{ASSERT_FAIL, Function, Id, Index, Inst};
use crate::error::{bail, ensure};
use crate::{Result, limits};

/// More kinds of decoration than any group has, which keeps applying a group linear.
const GROUP_DECORATIONS: usize = 32;

pub fn parse(bytes: &[u8]) -> Result<Index> {
    let words = checked_words(bytes)?;
    let mut parser = Parser::default();
    for inst in framing::instructions(&words) {
        let taken = inst.and_then(|inst| parser.take(inst));
        taken.map_err(|error| parser.locate(error))?;
    }
    parser.finish(words)
}

/// The words of a module whose size and version are supported.
fn checked_words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (length, limit) = (bytes.len(), limits::MODULE_BYTES);
    ensure!(
        length <= limit,
        TooLarge,
        "the module has {length} bytes, and the limit is {limit}"
    );
    let words = framing::words(bytes)?;
    ensure!(
        words.len() >= HEADER_WORDS,
        Malformed,
        "the module is cut short, at {length} bytes"
    );
    let [_, major, minor, _] = words[1].to_be_bytes();
    ensure!(
        major == 1 && minor <= 6,
        Unsupported,
        "SPIR-V {major}.{minor} is not supported"
    );
    Ok(words)
}

#[derive(Default)]
struct Parser {
    index: Index,
    has_memory_model: bool,
    /// The function that has begun and not ended.
    open: Option<(Id, Function)>,
    /// The kinds of decoration on each id, in case it turns out to be a group.
    kinds: FxHashMap<Id, Vec<u32>>,
}

impl Parser {
    fn take(&mut self, inst: Inst) -> Result<()> {
        match (inst.op(), &mut self.open) {
            (Some(Op::Function), Some(_)) => bail!(Malformed, "{inst} is inside a function"),
            (Some(Op::FunctionCall), Some((_, function))) => {
                function.calls.push((inst.word(2)?, inst.at));
            }
            (Some(Op::FunctionEnd), Some((_, function))) => {
                function.body.end = inst.at;
                self.index.functions.extend(self.open.take());
            }
            (Some(op), None) => self.declare(op, inst)?,
            _ => {}
        }
        Ok(())
    }

    fn declare(&mut self, op: Op, inst: Inst) -> Result<()> {
        let result = match op {
            Op::MemoryModel => return self.memory_model(inst),
            Op::EntryPoint => return self.entry_point(inst),
            Op::Decorate | Op::DecorateId | Op::DecorateString => return self.decorate(inst),
            Op::GroupDecorate => return self.apply_group(inst),
            Op::ExecutionMode | Op::ExecutionModeId => {
                let modes = self.index.modes.entry(inst.word(0)?).or_default();
                modes.push(inst.at);
                return Ok(());
            }
            Op::Function => {
                let body = inst.end()..inst.end();
                self.open = Some((
                    inst.word(1)?,
                    Function {
                        body,
                        calls: Vec::new(),
                    },
                ));
                1
            }
            Op::Variable | Op::UntypedVariableKHR => {
                self.index.variables.push(inst.word(1)?);
                1
            }
            Op::Constant | Op::ConstantComposite | Op::Undef => 1,
            Op::ExtInstImport => 0,
            Op::ConstantFunctionPointerINTEL => {
                self.index.addressed.push(inst.word(2)?);
                1
            }
            Op::Name => {
                if inst.string(1).is_ok_and(|(name, _)| name == ASSERT_FAIL) {
                    self.index.assert_fail = Some(inst.word(0)?);
                }
                return Ok(());
            }
            _ if op == Op::TypeForwardPointer || inst.is_continuation() => return Ok(()),
            // Even unsupported types and constants are indexed, so that an error can name them.
            _ => match format!("{op:?}") {
                name if name.starts_with("Type") => 0,
                name if name.contains("Constant") => 1,
                _ => return Ok(()),
            },
        };
        let id = inst.word(result)?;
        let earlier = self.index.definitions.insert(id, inst.at);
        ensure!(
            earlier.is_none(),
            Malformed,
            "{inst} defines %{id} a second time"
        );
        Ok(())
    }

    fn memory_model(&mut self, inst: Inst) -> Result<()> {
        let [addressing, memory] = inst.words()?;
        let opencl = memory == MemoryModel::OpenCL as u32;
        ensure!(
            opencl,
            Shader,
            "{inst}: this is a shader, not the OpenCL flavour of SPIR-V"
        );
        let wide = addressing == AddressingModel::Physical64 as u32;
        ensure!(
            wide,
            Unsupported,
            "{inst}: only Physical64 addressing is supported"
        );
        self.has_memory_model = true;
        Ok(())
    }

    fn entry_point(&mut self, inst: Inst) -> Result<()> {
        let [model, function] = inst.words()?;
        let (name, _) = inst.string(2)?;
        let kernel = model == ExecutionModel::Kernel as u32;
        ensure!(
            kernel,
            Shader,
            "{inst}: {name:?} is a shader, not an OpenCL kernel"
        );
        self.index.kernels.push((name, function));
        Ok(())
    }

    fn decorate(&mut self, inst: Inst) -> Result<()> {
        let [id, kind] = inst.words()?;
        match Decoration::from_u32(kind) {
            Some(Decoration::LinkageAttributes) => {
                let (name, next) = inst.string(2)?;
                self.index.link(id, name, inst.word(next)?);
            }
            // A parameter may have several attributes, of which only this one changes its meaning.
            Some(Decoration::FuncParamAttr)
                if inst.word(2)? != FunctionParameterAttribute::ByVal as u32 => {}
            _ => {
                if self.index.decorations.insert((id, kind), inst.at).is_none() {
                    self.kinds.entry(id).or_default().push(kind);
                }
            }
        }
        Ok(())
    }

    fn apply_group(&mut self, inst: Inst) -> Result<()> {
        let group = inst.word(0)?;
        let kinds = self.kinds.get(&group).map_or(&[][..], Vec::as_slice);
        let few = kinds.len() <= GROUP_DECORATIONS;
        ensure!(
            few,
            TooLarge,
            "{inst}: the group has over {GROUP_DECORATIONS} decorations"
        );
        for &kind in kinds {
            let at = self.index.decorations[&(group, kind)];
            let targets = inst.rest(1).iter().map(|&target| ((target, kind), at));
            self.index.decorations.extend(targets);
        }
        Ok(())
    }

    /// Names the kernel that was being read, if one was.
    fn locate(&self, error: crate::Error) -> crate::Error {
        let open = self.open.as_ref().map(|(id, _)| *id);
        match self.index.kernels.iter().find(|(_, id)| Some(*id) == open) {
            Some((name, _)) => error.within(format_args!("kernel {name:?}")),
            None => error,
        }
    }

    fn finish(self, words: Vec<u32>) -> Result<Index> {
        if self.open.is_some() {
            let error = crate::error::error!(Malformed, "the module ends before OpFunctionEnd");
            return Err(self.locate(error));
        }
        ensure!(
            self.has_memory_model,
            Malformed,
            "the module has no OpMemoryModel"
        );
        for (name, id) in &self.index.kernels {
            let defined = self.index.functions.contains_key(id);
            ensure!(
                defined,
                Malformed,
                "kernel {name:?}: OpEntryPoint names no function"
            );
        }
        Ok(Index {
            words,
            ..self.index
        })
    }
}
