//! The functions that DPC++ leaves as imports for the device to supply.

use spirv::OpenclStd100Op as Std;

use super::convert::{from_bfloat, to_bfloat};
use super::types::Type;
use super::{Class, Lowerer, Parts, one};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Access, Binary, Exit, Op, Ty};
use crate::module::Id;

#[derive(Clone, Copy)]
enum Import {
    /// One of C's functions that OpenCL.std has too.
    Standard(Std),
    /// A rounding function whose result is an integer.
    RoundToInteger(&'static str),
    Divide,
    Copy,
    Fill,
    Compare,
    AssertFail,
    ToBfloat,
    FromBfloat,
}

impl Import {
    fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("__devicelib_")?;
        Some(match name {
            "memcpy" => Self::Copy,
            "memset" => Self::Fill,
            "memcmp" => Self::Compare,
            "assert_fail" => Self::AssertFail,
            "ConvertFToBF16INTEL" => Self::ToBfloat,
            "ConvertBF16ToFINTEL" => Self::FromBfloat,
            "abs" | "labs" | "llabs" => Self::Standard(Std::s_abs),
            "div" | "ldiv" | "lldiv" => Self::Divide,
            // The types come from the call, so `sinf` is `sin`.
            _ => {
                return Self::mathematical(name)
                    .or_else(|| Self::mathematical(name.strip_suffix('f')?));
            }
        })
    }

    fn mathematical(name: &str) -> Option<Self> {
        Some(match name {
            "scalbn" => Self::Standard(Std::ldexp),
            "nearbyint" => Self::Standard(Std::rint),
            "lrint" | "llrint" => Self::RoundToInteger("rint"),
            "lround" | "llround" => Self::RoundToInteger("round"),
            _ => {
                let mut all = (0..=Std::trunc as u32).filter_map(Std::from_u32);
                Self::Standard(all.find(|op| format!("{op:?}") == name)?)
            }
        })
    }
}

impl Lowerer<'_> {
    pub(super) fn device_library(&mut self, name: &str, ty: &Type, ids: &[Id]) -> Result<Parts> {
        let Some(import) = Import::named(name) else {
            bail!(Link, "no module defines {name:?}")
        };
        self.budget.spend(256)?;
        self.import(import, ty, ids)
            .map_err(|error| error.within(name))
    }

    fn import(&mut self, import: Import, ty: &Type, ids: &[Id]) -> Result<Parts> {
        if let Import::Standard(op) = import {
            return self.opencl(op, ty, ids);
        }
        let args = self.concatenate(ids)?;
        let types: Vec<Ty> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let bytewise = Access::aligned(1);
        Ok(match (import, &types[..]) {
            (Import::RoundToInteger(name), _) => self.map(ty, ids, Class::Float, |b, [x]| {
                let whole = b.call(name, &[x]);
                b.call_as("to_long", Ty::U64, &[whole])
            })?,
            // The struct is returned through a first argument.
            (Import::Divide, &[Ty::Ptr, integer, _]) => {
                for (op, at) in [(Binary::SignedDiv, 0), (Binary::SignedRem, integer.size())] {
                    let (result, address) = (
                        self.b.binary(op, args[1], args[2]),
                        self.b.offset_by(args[0], at),
                    );
                    self.b
                        .store(address, result, Access::aligned(integer.size()));
                }
                Parts::new()
            }
            (Import::Copy, [Ty::Ptr, Ty::Ptr, Ty::U64]) => {
                self.b.push(Op::Copy(bytewise), Ty::Void, &args);
                one(args[0])
            }
            (Import::Fill, [Ty::Ptr, Ty::U32, Ty::U64]) => {
                let byte = self.b.resize(args[1], Ty::U8);
                self.b
                    .push(Op::Fill(bytewise), Ty::Void, &[args[0], byte, args[2]]);
                one(args[0])
            }
            (Import::Compare, [Ty::Ptr, Ty::Ptr, Ty::U64]) => {
                one(self.b.push(Op::Effect("compare_bytes"), Ty::U32, &args))
            }
            (Import::AssertFail, [Ty::Ptr, Ty::Ptr, Ty::U32, Ty::Ptr, ids @ ..]) => {
                ensure!(
                    ids == [Ty::U64; 6],
                    Malformed,
                    "it needs a global and a local id"
                );
                self.b.push(Op::Effect("assert_fail"), Ty::Void, &args);
                self.b.end(Exit::Trap);
                self.b.block = self.b.new_block();
                Parts::new()
            }
            (Import::ToBfloat, [Ty::Ptr]) => {
                let float = self.b.load(Ty::F32, args[0], Access::aligned(4));
                one(to_bfloat(&mut self.b, float))
            }
            (Import::FromBfloat, [Ty::Ptr]) => {
                let bits = self.b.load(Ty::U16, args[0], Access::aligned(2));
                one(from_bfloat(&mut self.b, bits))
            }
            _ => bail!(Malformed, "it has the wrong arguments"),
        })
    }
}
