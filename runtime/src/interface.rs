//! What a SPIR-V module says of its kernels' parameters and its specialisation constants.

use std::collections::{HashMap, HashSet};
use std::fmt;

use ferrule_compiler::framing::{self, Inst};
use spirv::{AccessQualifier, Decoration, ExecutionModel, FunctionParameterAttribute, Op};
use spirv::{Dim, StorageClass};

use crate::Access;
use crate::element::{Scalar, Type};

/// Starts the string in which `llvm-spirv` keeps the qualifiers of a kernel's parameters.
const QUALIFIERS: &str = "kernel_arg_type_qual.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Value(Type),
    Pointer {
        element: Type,
        alignment: usize,
        is_const: bool,
    },
    Local(Type),
    Image(ImageKind, Access),
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageKind {
    pub dimensions: u32,
    pub is_array: bool,
}

/// It leaves out whatever has a type that no Rust argument could match, such as a pipe.
#[derive(Debug, Default)]
pub struct Interface {
    pub kernels: HashMap<String, Vec<Parameter>>,
    pub constants: HashMap<u32, Type>,
}

impl Interface {
    /// Reads as far as the module makes sense. What is wrong with it is for the build to say.
    pub fn of(module: &[u8]) -> Self {
        let (words, mut reader) = (
            framing::words(module).unwrap_or_default(),
            Reader::default(),
        );
        for inst in framing::instructions(&words).map_while(Result::ok) {
            reader.read(inst);
        }
        let kernels = reader.entry_points.iter().filter_map(|(name, function)| {
            Some((name.clone(), reader.signature(name, *function)?))
        });
        Self {
            kernels: kernels.collect(),
            constants: reader.constants,
        }
    }
}

type Id = u32;

#[derive(Clone, Copy)]
enum Declared {
    /// With its alignment.
    Data(Type, usize),
    Pointer(StorageClass, Id),
    Opaque(Parameter),
}

#[derive(Default)]
struct Reader {
    entry_points: Vec<(String, Id)>,
    qualifiers: HashMap<String, String>,
    types: HashMap<Id, Declared>,
    lengths: HashMap<Id, u32>,
    packed: HashSet<Id>,
    attributes: HashSet<(Id, FunctionParameterAttribute)>,
    spec_ids: HashMap<Id, u32>,
    constants: HashMap<u32, Type>,
    function: Id,
    /// Each function's parameters, as their types and ids.
    parameters: HashMap<Id, Vec<(Id, Id)>>,
}

impl Reader {
    fn read(&mut self, inst: Inst<'_>) -> Option<()> {
        match (inst.op()?, inst.operands) {
            (Op::EntryPoint, &[model, function, ..]) if model == ExecutionModel::Kernel as u32 => {
                self.entry_points.push((inst.string(2).ok()?.0, function));
            }
            (Op::String, _) => {
                let text = inst.string(1).ok()?.0;
                let (kernel, list) = text.strip_prefix(QUALIFIERS)?.rsplit_once('.')?;
                self.qualifiers.insert(kernel.into(), list.into());
            }
            (Op::Decorate, &[id, what, ref rest @ ..]) => match (Decoration::from_u32(what)?, rest)
            {
                (Decoration::CPacked, _) => _ = self.packed.insert(id),
                (Decoration::SpecId, &[number]) => _ = self.spec_ids.insert(id, number),
                (Decoration::FuncParamAttr, &[attribute]) => {
                    let attribute = FunctionParameterAttribute::from_u32(attribute)?;
                    self.attributes.insert((id, attribute));
                }
                _ => {}
            },
            (Op::Constant, &[_, id, low] | &[_, id, low, 0]) => _ = self.lengths.insert(id, low),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[ty, id, ..]) => {
                let (ty, _) = self.data(ty)?;
                self.constants.insert(*self.spec_ids.get(&id)?, ty);
            }
            (Op::Function, &[_, id, ..]) => self.function = id,
            (Op::FunctionParameter, &[ty, id]) => {
                (self.parameters.entry(self.function).or_default()).push((ty, id));
            }
            (op, &[id, ref operands @ ..]) => {
                let declared = self.declare(op, id, operands)?;
                self.types.insert(id, declared);
            }
            _ => {}
        }
        Some(())
    }

    fn declare(&self, op: Op, id: Id, operands: &[u32]) -> Option<Declared> {
        let data = |scalar, size, alignment| Declared::Data(Type { scalar, size }, alignment);
        let number = |kind: fn(usize) -> Scalar, bits: u32| {
            let size = Some(bits as usize / 8).filter(|size| size.is_power_of_two())?;
            Some(data(Some(kind(size)), size, size))
        };
        match (op, operands) {
            (Op::TypeBool | Op::TypeVoid, _) => number(Scalar::Integer, 8),
            (Op::TypeInt, &[bits, ..]) => number(Scalar::Integer, bits),
            (Op::TypeFloat, &[bits, ..]) => number(Scalar::Float, bits),
            (Op::TypeVector, &[element, count @ 2..=16]) => {
                let (element, _) = self.data(element)?;
                let size = element
                    .size
                    .checked_mul(count.next_power_of_two() as usize)?;
                Some(data(element.scalar, size, size))
            }
            (Op::TypeArray, &[element, length]) => {
                let (element, alignment) = self.data(element)?;
                let size = element
                    .size
                    .checked_mul(*self.lengths.get(&length)? as usize)?;
                Some(data(element.scalar, size, alignment))
            }
            (Op::TypeStruct, members) => {
                let (mut size, mut strictest) = (0_usize, 1);
                for &member in members {
                    let (member, natural) = self.data(member)?;
                    let alignment = if self.packed.contains(&id) {
                        1
                    } else {
                        natural
                    };
                    size = (size.checked_next_multiple_of(alignment)?).checked_add(member.size)?;
                    strictest = strictest.max(alignment);
                }
                Some(data(
                    None,
                    size.checked_next_multiple_of(strictest)?,
                    strictest,
                ))
            }
            (Op::TypePointer, &[class, pointee]) => {
                Some(Declared::Pointer(StorageClass::from_u32(class)?, pointee))
            }
            (Op::TypeSampler, _) => Some(Declared::Opaque(Parameter::Sampler)),
            (Op::TypeImage, &[_, dim, _, arrayed, _, _, _, access]) => {
                let axes = [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D].map(|dim| dim as u32);
                let kind = ImageKind {
                    dimensions: 1 + axes.iter().position(|&known| known == dim)? as u32,
                    is_array: arrayed != 0,
                };
                let access = match AccessQualifier::from_u32(access)? {
                    AccessQualifier::ReadOnly => Access::Read,
                    AccessQualifier::WriteOnly => Access::Write,
                    AccessQualifier::ReadWrite => Access::ReadWrite,
                };
                Some(Declared::Opaque(Parameter::Image(kind, access)))
            }
            _ => None,
        }
    }

    /// A type as it lies in memory, and its alignment.
    fn data(&self, id: Id) -> Option<(Type, usize)> {
        match *self.types.get(&id)? {
            Declared::Data(ty, alignment) => Some((ty, alignment)),
            Declared::Pointer(..) => Some((Type::of::<u64>(), size_of::<u64>())),
            Declared::Opaque(_) => None,
        }
    }

    fn signature(&self, name: &str, function: Id) -> Option<Vec<Parameter>> {
        let qualifiers = self.qualifiers.get(name).map_or("", String::as_str);
        let mut qualifiers = qualifiers.split(',');
        let parameters = self.parameters.get(&function).into_iter().flatten();
        parameters
            .map(|&(ty, id)| self.parameter(ty, id, qualifiers.next().unwrap_or_default()))
            .collect()
    }

    fn parameter(&self, ty: Id, id: Id, qualifiers: &str) -> Option<Parameter> {
        let has = |attribute| self.attributes.contains(&(id, attribute));
        let (class, pointee) = match *self.types.get(&ty)? {
            Declared::Data(ty, _) => return Some(Parameter::Value(ty)),
            Declared::Opaque(parameter) => return Some(parameter),
            Declared::Pointer(class, pointee) => (class, pointee),
        };
        let (element, alignment) = self.data(pointee)?;
        Some(match class {
            _ if has(FunctionParameterAttribute::ByVal) => Parameter::Value(element),
            StorageClass::Workgroup => Parameter::Local(element),
            _ => Parameter::Pointer {
                element,
                alignment,
                is_const: class == StorageClass::UniformConstant
                    || has(FunctionParameterAttribute::NoWrite)
                    || qualifiers.split(' ').any(|word| word == "const"),
            },
        })
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(ty) => ty.fmt(f),
            Self::Pointer { element, .. } => write!(f, "a buffer of {element}"),
            Self::Local(element) => write!(f, "local memory of {element}"),
            Self::Image(kind, _) => {
                let array = if kind.is_array { " array" } else { "" };
                write!(f, "a {}D image{array}", kind.dimensions)
            }
            Self::Sampler => f.write_str("a sampler"),
        }
    }
}
