//! Image instructions, as calls of the functions in `library.cl`.
//!
//! An image is a pointer to an [`Image`], and a sampled image is such a pointer and a [`Sampler`].

use spirv::Op;

use super::types::{Axes, Kind, Type};
use super::{Class, Lowerer, Parts, one};
use crate::error::{bail, ensure, error};
use crate::ir::{Access, Binary, Ty, Value};
use crate::module::{Id, Inst};
use crate::{Image, Result, Sampler};

impl Lowerer<'_> {
    pub(super) fn image(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        Ok(Some(match op {
            Op::SampledImage => self.concatenate(&inst.words::<4>()?[2..])?,
            Op::Image => one(self.image_operand(inst.word(2)?)?.0[0]),
            Op::ConvertHandleToSamplerINTEL => one(self.integer(inst.word(2)?, Ty::U64)?),
            Op::ConvertHandleToImageINTEL | Op::ConvertHandleToSampledImageINTEL => {
                let handle = self.integer(inst.word(2)?, Ty::U64)?;
                let mut parts = one(self.b.bitcast(handle, Ty::Ptr));
                if op == Op::ConvertHandleToSampledImageINTEL {
                    parts.push(self.image_field(parts[0], Image::SAMPLER, Ty::U64));
                }
                parts
            }
            Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => self.read(ty, inst)?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (image, axes) = self.image_operand(inst.word(2)?)?;
                let (scalar, _) = ty.components()?;
                let size = |axis| self.image_field(image[0], Image::SIZE + 4 * axis as u64, scalar);
                axes.of_coordinates().map(size).collect()
            }
            Op::ImageQueryFormat | Op::ImageQueryOrder => {
                let (image, _) = self.image_operand(inst.word(2)?)?;
                let field = match op {
                    Op::ImageQueryFormat => Image::CHANNEL_TYPE,
                    _ => Image::CHANNEL_ORDER,
                };
                one(self.image_field(image[0], field, ty.components()?.0))
            }
            Op::ImageQueryLevels => one(self.b.constant(ty.components()?.0, 1)),
            _ => return Ok(None),
        }))
    }

    pub(super) fn write_image(&mut self, inst: Inst) -> Result<()> {
        let [image, coordinates, colour] = inst.words()?;
        let (image, axes) = self.image_operand(image)?;
        let ([x, y, z], _) = self.coordinates(coordinates, axes)?;
        let as_floats = self.operand(colour)?.ty.class() == Some(Class::Float);
        let mut args = vec![
            image[0],
            self.b.constant(Ty::U32, as_floats.into()),
            x,
            y,
            z,
        ];
        let (channels, zero) = (self.components(colour, None)?, self.b.constant(Ty::U32, 0));
        for index in 0..4 {
            args.push(match channels.get(index) {
                Some(&channel) if as_floats => {
                    let float = self.b.convert(channel, Ty::F32, false);
                    self.b.bitcast(float, Ty::U32)
                }
                Some(&channel) => self.widen_channel(image[0], channel),
                None => zero,
            });
        }
        self.call_library("write", &args).map(drop)
    }

    /// An image has one level, so the operands that choose one are ignored.
    fn read(&mut self, ty: &Type, inst: Inst) -> Result<Parts> {
        let (image, axes) = self.image_operand(inst.word(2)?)?;
        let (mut place, are_floats) = self.coordinates(inst.word(3)?, axes)?;
        let ((scalar, count), as_floats) = (ty.components()?, ty.class() == Some(Class::Float));
        let mut args = vec![image[0], self.b.constant(Ty::U32, as_floats.into())];
        let colour = if let Some(&sampler) = image.get(1) {
            let mut sampler = self.b.resize(sampler, Ty::U32);
            if !are_floats {
                sampler = self
                    .b
                    .binary_with(Binary::And, sampler, !Sampler::FILTERING);
                place = place.map(|whole| self.b.convert(whole, Ty::F32, true));
            }
            args.extend(place);
            args.extend([sampler, self.b.constant(Ty::U32, axes.count as u64)]);
            self.call_library("sample", &args)?
        } else {
            args.extend(place);
            self.call_library("read", &args)?
        };
        let convert = |bits| match as_floats {
            true => {
                let float = self.b.bitcast(bits, Ty::F32);
                let wanted = if ty.is_half() { Ty::F32 } else { scalar };
                self.b.convert(float, wanted, false)
            }
            false => self.b.resize(bits, scalar),
        };
        let channels = colour.into_iter().take(count).map(convert).collect();
        Ok(self.narrow(ty, channels))
    }

    /// Its scalars, of which a sampled image has two, and its axes.
    fn image_operand(&mut self, id: Id) -> Result<(Parts, Axes)> {
        let operand = self.operand(id)?;
        let image = match &operand.ty.kind {
            Kind::Struct(members) if members.len() == 2 => &members[0].ty,
            _ => &operand.ty,
        };
        match image.kind {
            Kind::Image(Some(axes)) => Ok((operand.parts, axes)),
            Kind::Image(None) => bail!(
                Unsupported,
                "cubemaps and images with several samples are not supported"
            ),
            _ => bail!(Malformed, "%{id} is not an image"),
        }
    }

    /// Along the pixels, the rows and the slices, and whether they are floats.
    fn coordinates(&mut self, id: Id, axes: Axes) -> Result<([Value; 3], bool)> {
        let given = self.components(id, None)?;
        ensure!(
            given.len() >= axes.of_coordinates().count(),
            Malformed,
            "%{id} has too few coordinates"
        );
        let are_floats = self.b.ty(given[0]).is_float();
        let ty = if are_floats { Ty::F32 } else { Ty::U32 };
        let mut place = [self.b.constant(ty, 0); 3];
        for (axis, coordinate) in axes.of_coordinates().zip(given) {
            place[axis] = self.b.convert(coordinate, ty, true);
        }
        Ok((place, are_floats))
    }

    /// SPIR-V's integers have no sign, so a narrow one takes that of the image's channels.
    fn widen_channel(&mut self, image: Value, channel: Value) -> Value {
        /// A bit for each of SPIR-V's channel types that has a sign.
        const SIGNED: u64 = 0b11_1000_0011;
        let [signed, unsigned] = [true, false].map(|it| self.b.convert(channel, Ty::U32, it));
        let channel_type = self.image_field(image, Image::CHANNEL_TYPE, Ty::U32);
        let types = self.b.constant(Ty::U32, SIGNED);
        let shifted = self.b.binary(Binary::Shr, types, channel_type);
        let bit = self.b.binary_with(Binary::And, shifted, 1);
        let is_signed = self.b.decode(bit, Ty::Bool);
        self.b.select(is_signed, signed, unsigned)
    }

    fn image_field(&mut self, image: Value, offset: u64, ty: Ty) -> Value {
        let address = self.b.offset_by(image, offset);
        let field = self.b.load(Ty::U32, address, Access::aligned(4));
        self.b.resize(field, ty)
    }

    fn call_library(&mut self, action: &str, scalars: &[Value]) -> Result<Parts> {
        let name = format!("__ferrule_{action}_image");
        let function = (self.program.exported(&name))
            .ok_or_else(|| error!(Link, "no module defines {name:?}"))?;
        let (mut scalars, mut args) = (scalars.iter().copied(), Vec::new());
        for ty in self.signature(function)?.params {
            let parts = scalars.by_ref().take(ty.scalars as usize).collect();
            args.push(self.typed(ty, parts)?);
        }
        self.inline(function, args)
    }
}
