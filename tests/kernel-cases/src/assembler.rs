//! A small assembler, for a terser language than `spirv-as` reads.
//!
//! A statement ends with its line or a `;`, and lands in the section where it belongs. Opcodes drop
//! their `Op`, and one in lower case is of OpenCL.std. Beyond that:
//!
//! | | |
//! |---|---|
//! | `u32`, `f16x4`, `u8[3]`, `{u8,u64}`, `global*u32` | a type, declared on first use |
//! | `5:u32`, `-1.5:f64`, `true` | a constant |
//! | `(IAdd u32 %a %b)` | an instruction's result |
//! | `@SubgroupId`, `@WorkgroupId.1` | a built-in's value |
//! | `%loop:` | a label |
//! | `Define %f u32 %x=u32` | the start of a function, up to its first label |

use std::collections::HashMap;
use std::sync::LazyLock;

use spirv::{
    BuiltIn, Decoration, ExecutionMode, FPRoundingMode, GroupOperation, LinkageType, Op,
    OpenclStd100Op, StorageClass,
};

use crate::number::Scalar;

const PREAMBLE: &str = r#"Capability 4; Capability 5; Capability 6; Capability 7; Capability 9; Capability 10
    Capability 11; Capability 12; Capability 18; Capability 22; Capability 38; Capability 39
    %std = ExtInstImport "OpenCL.std"; MemoryModel 2 2"#;

macro_rules! names {
    ($($enumeration:ty),+) => {
        LazyLock::new(|| {
            let mut names = HashMap::new();
            $(names.extend((0..7000).filter_map(|n| Some((format!("{:?}", <$enumeration>::from_u32(n)?), n))));)+
            names
        })
    };
}

type Names = LazyLock<HashMap<String, u32>>;
static OPCODES: Names = names!(Op, OpenclStd100Op);
static ENUMERANTS: Names = names!(
    BuiltIn,
    ExecutionMode,
    Decoration,
    FPRoundingMode,
    GroupOperation,
    LinkageType,
    StorageClass
);
static BUILT_INS: Names = names!(BuiltIn);

#[derive(Clone, Copy)]
enum Section {
    Preamble,
    Modes,
    Decorations,
    Globals,
    Functions,
}

#[derive(Default)]
struct Assembler {
    ids: HashMap<String, u32>,
    sections: [Vec<u32>; 5],
    in_function: bool,
}

/// Panics on a mistake in the text.
pub fn assemble(text: &str) -> Vec<u8> {
    let mut assembler = Assembler::default();
    assembler.statements(PREAMBLE);
    assembler.statements(text);
    let header = [
        spirv::MAGIC_NUMBER,
        0x0001_0400,
        0,
        assembler.ids.len() as u32 + 1,
        0,
    ];
    header
        .into_iter()
        .chain(assembler.sections.concat())
        .flat_map(u32::to_le_bytes)
        .collect()
}

/// Makes the first kernel of an assembled module require a sub-group size.
pub fn require_sub_groups(module: &mut Vec<u8>, size: u32) {
    let word = |at: usize| u32::from_le_bytes(module.as_chunks().0[at]);
    let next = |at: usize| at + (word(at) >> 16) as usize;
    let mut starts = std::iter::successors(Some(5), |&at| Some(next(at)));
    let entry = (starts.find(|&at| word(at) as u16 == Op::EntryPoint as u16)).expect("a kernel");
    let heading = 4 << 16 | Op::ExecutionMode as u32;
    let mode = [
        heading,
        word(entry + 2),
        ExecutionMode::SubgroupSize as u32,
        size,
    ];
    let end = 4 * next(entry);
    module.splice(end..end, mode.into_iter().flat_map(u32::to_le_bytes));
}

/// Splits at the `separator`s that no bracket or quotation holds.
fn split(text: &str, separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let pieces = text.split(|c| {
        match c {
            '"' => quoted = !quoted,
            '(' | '{' if !quoted => depth += 1,
            ')' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        depth == 0 && !quoted && separator(c)
    });
    pieces.filter(|piece| !piece.trim().is_empty()).collect()
}

impl Assembler {
    fn statements(&mut self, text: &str) {
        for statement in split(text, |c| c == '\n' || c == ';') {
            match split(statement, char::is_whitespace)[..] {
                [label, ..] if label.ends_with(':') => {
                    self.instruction(label.strip_suffix(':'), "Label", &[]);
                    self.statements(&statement.trim_start()[label.len()..]);
                }
                ["Define", name, result, ref params @ ..] => self.function(name, result, params),
                [result, "=", op, ref operands @ ..] => {
                    self.instruction(Some(result), op, operands)
                }
                [op, ref operands @ ..] => self.instruction(None, op, operands),
                [] => {}
            }
        }
    }

    fn function(&mut self, name: &str, result: &str, params: &[&str]) {
        let params: Vec<_> = params
            .iter()
            .map(|param| param.split_once('=').expect("a parameter"))
            .collect();
        let types: Vec<_> = params.iter().map(|(_, ty)| *ty).collect();
        let signature = format!("%{result}<{}>", types.join(","));
        self.declare(
            &signature,
            &format!("TypeFunction {result} {}", types.join(" ")),
        );
        self.instruction(Some(name), "Function", &[result, "0", &signature]);
        for (name, ty) in params {
            self.instruction(Some(name), "FunctionParameter", &[ty]);
        }
    }

    fn id(&mut self, name: &str) -> u32 {
        let next = self.ids.len() as u32 + 1;
        *self.ids.entry(name.into()).or_insert(next)
    }

    /// Defines something outside functions, the first time that it is named.
    fn declare(&mut self, name: &str, definition: &str) -> u32 {
        if !self.ids.contains_key(name) {
            let (words, in_function) = (
                split(definition, char::is_whitespace),
                std::mem::take(&mut self.in_function),
            );
            self.instruction(Some(name), words[0], &words[1..]);
            self.in_function = in_function;
        }
        self.id(name)
    }

    fn instruction(&mut self, result: Option<&str>, op: &str, operands: &[&str]) {
        let mut opcode = *OPCODES
            .get(op)
            .unwrap_or_else(|| panic!("no instruction {op}"));
        let mut words: Vec<u32> = operands
            .iter()
            .flat_map(|operand| self.operand(operand))
            .collect();
        if op.starts_with(char::is_lowercase) {
            words.splice(1..1, [self.id("%std"), opcode]);
            opcode = Op::ExtInst as u32;
        }
        if let Some(result) = result {
            let untyped = op.starts_with("Type")
                || matches!(op, "Label" | "ExtInstImport" | "DecorationGroup");
            words.insert(usize::from(!untyped), self.id(result));
        }
        self.in_function |= op == "Function";
        let section = match op {
            "Capability" | "ExtInstImport" | "MemoryModel" | "EntryPoint" => Section::Preamble,
            "ExecutionMode" | "Name" => Section::Modes,
            _ if op.contains("Decorat") => Section::Decorations,
            _ if self.in_function => Section::Functions,
            _ => Section::Globals,
        };
        self.in_function &= op != "FunctionEnd";
        self.sections[section as usize].push((words.len() as u32 + 1) << 16 | opcode);
        self.sections[section as usize].extend(words);
    }

    fn operand(&mut self, text: &str) -> Vec<u32> {
        if let Some(string) = text.strip_prefix('"') {
            let mut bytes = string.as_bytes()[..string.len() - 1].to_vec();
            bytes.resize(bytes.len() / 4 * 4 + 4, 0);
            return bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word))
                .collect();
        }
        vec![if let Ok(number) = text.parse() {
            number
        } else if let Some(&enumerant) = ENUMERANTS.get(text) {
            enumerant
        } else if text.starts_with('%') && !text.ends_with(']') {
            self.id(text)
        } else if let Some(inner) = text.strip_prefix('(') {
            let name = format!("%nested{}", self.ids.len());
            let id = self.id(&name);
            self.statements(&format!("{name} = {}", &inner[..inner.len() - 1]));
            id
        } else if let Some(builtin) = text.strip_prefix('@') {
            self.builtin(builtin)
        } else {
            self.declare(text, &definition(text))
        }]
    }

    fn builtin(&mut self, text: &str) -> u32 {
        let (name, ty, value) = match text.split_once('.') {
            Some((name, d)) => (
                name,
                "u64x3",
                format!("(CompositeExtract u64 (Load u64x3 %{name}) {d})"),
            ),
            None => {
                let ty = match text {
                    "GlobalLinearId" | "LocalInvocationIndex" => "u64",
                    _ if text.ends_with("Mask") => "u32x4",
                    _ => "u32",
                };
                (text, ty, format!("(Load {ty} %{text})"))
            }
        };
        if !self.ids.contains_key(&format!("%{name}")) {
            self.declare(&format!("%{name}"), &format!("Variable input*{ty} Input"));
            self.statements(&format!("Decorate %{name} BuiltIn {}", BUILT_INS[name]));
        }
        self.operand(&value)[0]
    }
}

/// The instruction that defines a type or a constant.
fn definition(text: &str) -> String {
    let spaces = [
        ("global", "CrossWorkgroup"),
        ("constant", "UniformConstant"),
        ("local", "Workgroup"),
        ("private", "Function"),
        ("generic", "Generic"),
        ("input", "Input"),
    ];
    let pointer = spaces
        .iter()
        .find_map(|(space, class)| Some((class, text.strip_prefix(space)?.strip_prefix('*')?)));
    match text {
        "void" => "TypeVoid".into(),
        "bool" => "TypeBool".into(),
        "true" => "ConstantTrue bool".into(),
        "false" => "ConstantFalse bool".into(),
        _ if let Some((class, pointee)) = pointer => format!("TypePointer {class} {pointee}"),
        _ if let Some((value, name)) = text.split_once(':') => {
            let scalar = Scalar::named(name);
            let bits = match scalar {
                Scalar::Float(_) => scalar.encode(value.parse().expect("a float")),
                _ => value.parse::<i128>().expect("an integer") as u64 & scalar.mask(),
            };
            let high = if scalar.bits() == 64 {
                (bits >> 32).to_string()
            } else {
                String::new()
            };
            format!("Constant {name} {} {high}", bits as u32)
        }
        _ if let Some((element, length)) = text
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once('[')) =>
        {
            format!("TypeArray {element} {length}:u64")
        }
        _ if text.starts_with('{') => format!(
            "TypeStruct {}",
            split(&text[1..text.len() - 1], |c| c == ',').join(" ")
        ),
        _ if let Some((element, count)) = text.split_once('x') => {
            format!("TypeVector {element} {count}")
        }
        _ => match Scalar::named(text) {
            Scalar::Int(bits) => format!("TypeInt {bits} 0"),
            Scalar::Float(bits) => format!("TypeFloat {bits}"),
        },
    }
}

/// A module whose kernel `main` has this body, and takes a pointer `%out`.
pub fn kernel(declarations: &str, body: &str) -> Vec<u8> {
    assemble(&format!(
        "EntryPoint 6 %main \"main\"; {declarations}
        Define %main void %out=global*u32; %start: {body}; Return; FunctionEnd"
    ))
}

/// The declaration of a constant string.
pub fn string(name: &str, text: &str) -> String {
    let (ty, bytes) = (
        format!("u8[{}]", text.len() + 1),
        text.bytes().map(|byte| format!("{byte}:u8 ")),
    );
    format!(
        "{name} = Variable constant*{ty} UniformConstant (ConstantComposite {ty} {}0:u8)\n",
        bytes.collect::<String>()
    )
}
