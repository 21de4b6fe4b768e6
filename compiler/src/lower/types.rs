//! SPIR-V's types, laid out as OpenCL C lays them out.

use std::rc::Rc;

use spirv::{Decoration, Dim, Op, StorageClass};

use super::Lowerer;
use crate::error::{bail, ensure};
use crate::ir::{Space, Ty};
use crate::module::{Id, Inst};
use crate::program::Symbol;
use crate::{Result, limits};

pub struct Type {
    pub kind: Kind,
    pub size: u64,
    pub align: u64,
    /// How many scalars a value of it has.
    pub scalars: u64,
    /// The nodes of its tree with arrays written out, which is what it costs to walk.
    weight: u64,
    depth: usize,
}

pub enum Kind {
    Void,
    Bool,
    Int(Ty),
    /// An integer of this many bits, which no machine has. Its scalars are its [`pieces`].
    OddInt(u32),
    Float(Ty),
    Half,
    /// `None` is the generic space, or no pointee. A pointee is read only when it is needed, as it
    /// may be opaque, or hold this pointer.
    Pointer(Option<Space>, Option<Symbol>),
    Vector(Rc<Type>, u64),
    Array(Rc<Type>, u64),
    Struct(Vec<Member>),
    /// `None` is a kind that no instruction can use.
    Image(Option<Axes>),
    Sampler,
    Event,
}

#[derive(Clone, Copy)]
pub struct Axes {
    /// Those that are filtered, from 1 to 3.
    pub count: usize,
    pub has_layers: bool,
}

impl Axes {
    /// Whether each coordinate counts pixels (0), rows (1) or slices (2).
    pub fn of_coordinates(self) -> impl Iterator<Item = usize> {
        (0..self.count).chain(self.has_layers.then_some(2))
    }

    fn of(image: Inst) -> Result<Option<Self>> {
        let [_, _, dimension, _, layers, samples] = image.words()?;
        let count = match Dim::from_u32(dimension) {
            Some(Dim::Dim1D | Dim::DimBuffer) => 1,
            Some(Dim::Dim2D) => 2,
            Some(Dim::Dim3D) if layers == 0 => 3,
            _ => return Ok(None),
        };
        let has_layers = layers != 0;
        Ok((samples == 0).then_some(Self { count, has_layers }))
    }
}

#[derive(Clone)]
pub struct Member {
    pub ty: Rc<Type>,
    pub offset: u64,
    pub first_scalar: u64,
}

impl Type {
    fn leaf(kind: Kind) -> Self {
        let mut ty = Self {
            kind,
            size: 0,
            align: 1,
            scalars: 0,
            weight: 1,
            depth: 0,
        };
        if let Some(scalar) = ty.scalar() {
            (ty.size, ty.align, ty.scalars) = (scalar.size(), scalar.size(), 1);
        }
        ty
    }

    /// LLVM gives it the room of the next wider integer.
    fn odd_integer(bits: u32) -> Self {
        let size = u64::from(bits.div_ceil(8).next_power_of_two());
        Self {
            size,
            align: size.min(8),
            scalars: pieces(bits).count() as u64,
            ..Self::leaf(Kind::OddInt(bits))
        }
    }

    fn repeated(element: Rc<Type>, count: u64, vector: bool) -> Self {
        let slots = if vector {
            count.next_power_of_two()
        } else {
            count
        };
        let size = element.size.saturating_mul(slots);
        Self {
            size,
            align: if vector { size } else { element.align },
            scalars: element.scalars.saturating_mul(count),
            weight: element.weight.saturating_mul(count).saturating_add(1),
            depth: element.depth + 1,
            kind: if vector {
                Kind::Vector(element, count)
            } else {
                Kind::Array(element, count)
            },
        }
    }

    fn structure(types: Vec<Rc<Type>>, packed: bool) -> Self {
        let mut whole = Self::leaf(Kind::Void);
        let mut members = Vec::new();
        for ty in types {
            let align = if packed { 1 } else { ty.align };
            let (offset, first_scalar) = (whole.size.next_multiple_of(align), whole.scalars);
            whole.size = offset + ty.size;
            whole.align = whole.align.max(align);
            whole.scalars += ty.scalars;
            whole.weight = whole.weight.saturating_add(ty.weight);
            whole.depth = whole.depth.max(ty.depth + 1);
            members.push(Member {
                ty,
                offset,
                first_scalar,
            });
        }
        Self {
            size: whole.size.next_multiple_of(whole.align),
            kind: Kind::Struct(members),
            ..whole
        }
    }

    pub fn scalar(&self) -> Option<Ty> {
        match self.kind {
            Kind::Bool => Some(Ty::Bool),
            Kind::Int(ty) | Kind::Float(ty) => Some(ty),
            Kind::Half => Some(Ty::U16),
            Kind::Pointer(..) | Kind::Image(_) => Some(Ty::Ptr),
            Kind::Sampler | Kind::Event => Some(Ty::U64),
            Kind::Void | Kind::OddInt(_) => None,
            Kind::Vector(..) | Kind::Array(..) | Kind::Struct(_) => None,
        }
    }

    /// The width of a scalar integer.
    pub fn integer_bits(&self) -> Option<u32> {
        match self.kind {
            Kind::Int(ty) => Some(ty.bits() as u32),
            Kind::OddInt(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn require_usual_width(&self) -> Result<()> {
        match self.kind {
            Kind::OddInt(bits) => bail!(Unsupported, "it cannot take an integer of {bits} bits"),
            _ => Ok(()),
        }
    }

    /// A vector's element, or else itself.
    pub fn element(&self) -> &Type {
        match &self.kind {
            Kind::Vector(element, _) => element,
            _ => self,
        }
    }

    pub fn is_half(&self) -> bool {
        matches!(self.element().kind, Kind::Half)
    }

    /// The type and the number of a scalar's or a vector's components.
    pub fn components(&self) -> Result<(Ty, usize)> {
        self.require_usual_width()?;
        match self.element().scalar() {
            Some(ty) => Ok((ty, self.scalars as usize)),
            None => bail!(Malformed, "it needs a scalar or a vector"),
        }
    }

    pub fn member(&self, index: u64) -> Result<Member> {
        match &self.kind {
            Kind::Vector(ty, count) | Kind::Array(ty, count) if index < *count => Ok(Member {
                ty: ty.clone(),
                offset: index * ty.size,
                first_scalar: index * ty.scalars,
            }),
            Kind::Struct(members) if index < members.len() as u64 => {
                Ok(members[index as usize].clone())
            }
            _ => bail!(Malformed, "the type has no member {index}"),
        }
    }

    fn lay_out(&self, at: u64, scalars: &mut Vec<(u64, Ty)>) {
        match &self.kind {
            Kind::Vector(ty, count) | Kind::Array(ty, count) => {
                (0..*count).for_each(|index| ty.lay_out(at + index * ty.size, scalars));
            }
            Kind::Struct(members) => {
                members
                    .iter()
                    .for_each(|member| member.ty.lay_out(at + member.offset, scalars));
            }
            Kind::OddInt(bits) => scalars.extend(pieces(*bits).map(|(from, ty)| (at + from, ty))),
            _ => scalars.extend(self.scalar().map(|ty| (at, ty))),
        }
    }
}

/// The offsets and types that cover the bytes of an odd integer, and not the padding after them.
pub fn pieces(bits: u32) -> impl Iterator<Item = (u64, Ty)> {
    let (mut at, bytes) = (0, u64::from(bits.div_ceil(8)));
    std::iter::from_fn(move || {
        let ty = Ty::integer(1 << (bytes - at).min(8).checked_ilog2()?)?;
        at += ty.size();
        Some((at - ty.size(), ty))
    })
}

/// `None` is the generic space.
pub fn space(storage_class: u32) -> Result<Option<Space>> {
    use StorageClass::*;
    Ok(match StorageClass::from_u32(storage_class) {
        Some(Generic) => None,
        Some(Function | Private | Input) => Some(Space::Private),
        Some(Workgroup) => Some(Space::Local),
        Some(CrossWorkgroup | UniformConstant | CodeSectionINTEL) => Some(Space::Global),
        Some(DeviceOnlyALTERA | HostOnlyALTERA) => Some(Space::Global),
        _ => bail!(
            Unsupported,
            "storage class {storage_class} is not supported"
        ),
    })
}

impl Lowerer<'_> {
    pub(super) fn ty(&mut self, id: Id) -> Result<Rc<Type>> {
        self.type_of(self.symbol(id))
    }

    pub(super) fn names_type(&self, id: Id) -> bool {
        let op = self.module().definition(id).ok().and_then(Inst::op);
        op.is_some_and(|op| format!("{op:?}").starts_with("Type"))
    }

    pub(super) fn pointee(&mut self, pointer: &Type) -> Result<Rc<Type>> {
        match pointer.kind {
            Kind::Pointer(_, Some(pointee)) => self.type_of(pointee),
            Kind::Pointer(_, None) => {
                bail!(Unsupported, "an untyped pointer is not supported here")
            }
            _ => bail!(Malformed, "it needs a pointer"),
        }
    }

    /// The offset and type of each scalar in a value.
    pub(super) fn layout(&self, ty: &Type) -> Result<Vec<(u64, Ty)>> {
        let limit = limits::VALUE_SCALARS;
        ensure!(
            ty.weight <= limit as u64,
            TooLarge,
            "a value has over {limit} parts"
        );
        self.budget.spend(4 * ty.weight as usize)?;
        let mut scalars = Vec::with_capacity(ty.scalars as usize);
        ty.lay_out(0, &mut scalars);
        Ok(scalars)
    }

    fn type_of(&mut self, symbol: Symbol) -> Result<Rc<Type>> {
        if let Some(ty) = self.shared.types.get(&symbol) {
            return Ok(ty.clone());
        }
        let inst = self.program.module(symbol.module).definition(symbol.id)?;
        let ty = self.nested(symbol.module, |this| this.read_type(inst));
        let ty = Rc::new(ty.map_err(|error| error.within(inst))?);
        let (bytes, nesting) = (limits::OBJECT_BYTES, limits::NESTING);
        ensure!(
            ty.size <= bytes,
            TooLarge,
            "{inst}: the type has over {bytes} bytes"
        );
        ensure!(
            ty.depth <= nesting,
            TooLarge,
            "{inst}: types nest more than {nesting} deep"
        );
        self.shared.types.insert(symbol, ty.clone());
        Ok(ty)
    }

    fn read_type(&mut self, inst: Inst) -> Result<Type> {
        Ok(Type::leaf(match inst.op() {
            Some(Op::TypeVoid) => Kind::Void,
            Some(Op::TypeBool) => Kind::Bool,
            Some(Op::TypeInt) => match inst.word(1)? {
                8 => Kind::Int(Ty::U8),
                16 => Kind::Int(Ty::U16),
                32 => Kind::Int(Ty::U32),
                64 => Kind::Int(Ty::U64),
                bits @ 1..=limits::INTEGER_BITS => return Ok(Type::odd_integer(bits)),
                bits => bail!(Unsupported, "integers of {bits} bits are not supported"),
            },
            Some(Op::TypeFloat) => match inst.rest(1) {
                [16] => Kind::Half,
                [32] => Kind::Float(Ty::F32),
                [64] => Kind::Float(Ty::F64),
                _ => bail!(Unsupported, "only half, float and double are supported"),
            },
            Some(Op::TypePointer) => {
                Kind::Pointer(space(inst.word(1)?)?, Some(self.symbol(inst.word(2)?)))
            }
            Some(Op::TypeUntypedPointerKHR) => Kind::Pointer(space(inst.word(1)?)?, None),
            Some(Op::TypeImage) => Kind::Image(Axes::of(inst)?),
            Some(Op::TypeSampledImage) => {
                let members = vec![self.ty(inst.word(1)?)?, Rc::new(Type::leaf(Kind::Sampler))];
                return Ok(Type::structure(members, false));
            }
            Some(Op::TypeSampler) => Kind::Sampler,
            Some(Op::TypeEvent) => Kind::Event,
            Some(Op::TypeVector) => {
                let (element, count) = (self.ty(inst.word(1)?)?, inst.word(2)?);
                element.require_usual_width()?;
                ensure!(
                    element.scalar().is_some(),
                    Malformed,
                    "its element is not a scalar"
                );
                ensure!(
                    matches!(count, 2..=4 | 8 | 16),
                    Unsupported,
                    "a vector has {count} elements"
                );
                return Ok(Type::repeated(element, count.into(), true));
            }
            Some(Op::TypeArray) => {
                let (element, count) = (self.ty(inst.word(1)?)?, self.literal(inst.word(2)?)?);
                return Ok(Type::repeated(element, count, false));
            }
            Some(Op::TypeStruct) => {
                let packed = self
                    .module()
                    .has_decoration(inst.word(0)?, Decoration::CPacked);
                let members = self.module().constituents(inst, 1);
                let members = members.into_iter().map(|id| self.ty(id));
                return Ok(Type::structure(members.collect::<Result<_>>()?, packed));
            }
            _ => bail!(Unsupported, "this is not a supported type"),
        }))
    }
}
