//! The OpenCL.std instructions that take a vector as a whole, or its bits as they are.

use spirv::{FPRoundingMode as Rounding, OpenclStd100Op as Std};

use super::Class::Float;
use super::arithmetic::{dot, sign_bit};
use super::composite::pick;
use super::convert::{from_half, round_float, rounding};
use super::types::Type;
use super::{Lowerer, Parts, one};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Access, Binary, Builder, Compare, Ty, Value};
use crate::module::Id;

fn first<const N: usize>(ids: &[Id]) -> Result<[Id; N]> {
    match ids.first_chunk() {
        Some(ids) => Ok(*ids),
        None => bail!(Malformed, "it has too few operands"),
    }
}

impl Lowerer<'_> {
    /// The first `N` operands, which must be equally long.
    pub(super) fn vectors<const N: usize>(&mut self, ids: &[Id]) -> Result<[Parts; N]> {
        let mut vectors = std::array::from_fn(|_| Parts::new());
        for (vector, id) in vectors.iter_mut().zip(first::<N>(ids)?) {
            *vector = self.vector(id)?;
        }
        let even = vectors
            .iter()
            .all(|vector| vector.len() == vectors[0].len());
        ensure!(even, Malformed, "its operands differ in length");
        Ok(vectors)
    }

    pub(super) fn opencl_vector(
        &mut self,
        op: Std,
        ty: &Type,
        ids: &[Id],
    ) -> Result<Option<Parts>> {
        use Std::*;
        Ok(Some(match op {
            length | fast_length | distance | fast_distance | normalize | fast_normalize
            | cross => {
                let parts = self.geometry(op, ids)?;
                self.narrow(ty, parts)
            }
            select | bitselect => {
                let [x, y, masks] = self.vectors(ids)?;
                let b = &mut self.b;
                let choose = |at: usize| {
                    let second = match op {
                        bitselect => return select_bits(b, x[at], y[at], masks[at]),
                        _ if masks.len() > 1 => sign_bit(b, masks[at]),
                        _ => b.compare_with(Compare::Ne, masks[at], 0),
                    };
                    b.select(second, y[at], x[at])
                };
                (0..x.len()).map(choose).collect()
            }
            shuffle | shuffle2 => {
                let (source, masks) = if op == shuffle {
                    first(ids).and_then(|[x, masks]| Ok((self.vector(x)?, masks)))?
                } else {
                    (
                        self.vectors::<2>(ids)?.into_iter().flatten().collect(),
                        first::<3>(ids)?[2],
                    )
                };
                let masks = self.vector(masks)?;
                let choose = |mask| {
                    let index = self
                        .b
                        .binary_with(Binary::And, mask, source.len() as u64 - 1);
                    pick(&mut self.b, &source, index)
                };
                masks.into_iter().map(choose).collect()
            }
            vloadn | vload_half | vload_halfn | vloada_halfn => {
                let (to, count) = ty.components()?;
                let stored = if op == vloadn { to } else { Ty::U16 };
                let addresses = self.elements(first(ids)?, stored, count, op == vloada_halfn)?;
                let load = |address| {
                    let value = self.b.load(stored, address, Access::aligned(stored.size()));
                    if op == vloadn {
                        return value;
                    }
                    let float = from_half(&mut self.b, value);
                    self.b.resize(float, to)
                };
                addresses.into_iter().map(load).collect()
            }
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r
            | vstorea_halfn | vstorea_halfn_r => {
                self.store_vector(op, ids)?;
                Parts::new()
            }
            _ => return Ok(None),
        }))
    }

    /// The addresses of a vector load or store. A `padded` vector of three takes four places.
    fn elements(
        &mut self,
        [index, array]: [Id; 2],
        ty: Ty,
        count: usize,
        padded: bool,
    ) -> Result<Parts> {
        let (index, array) = (self.integer(index, Ty::U64)?, self.scalar(array)?);
        let places = if padded {
            count.next_power_of_two()
        } else {
            count
        };
        let start = self.b.element(array, index, places as u64 * ty.size());
        Ok((0..count as u64)
            .map(|at| self.b.offset_by(start, at * ty.size()))
            .collect())
    }

    fn store_vector(&mut self, op: Std, ids: &[Id]) -> Result<()> {
        let [data, index, array] = first(ids)?;
        let parts = if op == Std::vstoren {
            self.vector(data)?
        } else {
            let mode = ids
                .get(3)
                .map_or(Ok(Rounding::RTE), |&mode| rounding(mode))?;
            let floats = self.components(data, Some(Float))?;
            floats
                .into_iter()
                .map(|x| round_float(&mut self.b, x, Ty::U16, mode))
                .collect()
        };
        let (ty, padded) = (
            self.b.ty(parts[0]),
            matches!(op, Std::vstorea_halfn | Std::vstorea_halfn_r),
        );
        for (address, part) in self
            .elements([index, array], ty, parts.len(), padded)?
            .into_iter()
            .zip(parts)
        {
            self.b.store(address, part, Access::aligned(ty.size()));
        }
        Ok(())
    }

    fn geometry(&mut self, op: Std, ids: &[Id]) -> Result<Parts> {
        use Std::*;
        let [x] = first(ids)?;
        let mut x = self.components(x, Some(Float))?;
        if matches!(op, distance | fast_distance | cross) {
            let y = self.components(first::<2>(ids)?[1], Some(Float))?;
            ensure!(
                x.len() == y.len(),
                Malformed,
                "its operands differ in length"
            );
            if op == cross {
                ensure!(
                    matches!(x.len(), 3 | 4),
                    Malformed,
                    "it needs three or four components"
                );
                return Ok(cross_product(&mut self.b, &x, &y));
            }
            x = x
                .into_iter()
                .zip(y)
                .map(|(x, y)| self.b.binary(Binary::Sub, x, y))
                .collect();
        }
        let b = &mut self.b;
        Ok(match op {
            normalize | fast_normalize => unit_vector(b, &x),
            fast_length | fast_distance => one(plain_length(b, &x)),
            _ => {
                let start = b.call("fabs", &[x[0]]);
                one(x[1..]
                    .iter()
                    .fold(start, |so_far, &x| b.call("hypot", &[so_far, x])))
            }
        })
    }
}

fn select_bits(b: &mut Builder, x: Value, y: Value, mask: Value) -> Value {
    let bits = [x, y, mask].map(|operand| b.encode(operand));
    let chosen = b.call("bitselect", &bits);
    b.decode(chosen, b.ty(x))
}

fn plain_length(b: &mut Builder, x: &[Value]) -> Value {
    let square = dot(b, x, x);
    b.call("sqrt", &[square])
}

/// Scales by the largest component first, so that no square overflows or vanishes.
fn unit_vector(b: &mut Builder, x: &[Value]) -> Parts {
    let zero = b.float(b.ty(x[0]), 0.0);
    let largest = x
        .iter()
        .fold(zero, |so_far, &x| b.call("maxmag", &[so_far, x]));
    let scaled: Parts = x
        .iter()
        .map(|&x| b.call("scale_down", &[x, largest]))
        .collect();
    let length = plain_length(b, &scaled);
    let null = b.compare(Compare::Eq, length, zero);
    let divide = |x| {
        let quotient = b.binary(Binary::Div, x, length);
        b.select(null, x, quotient)
    };
    scaled.into_iter().map(divide).collect()
}

fn cross_product(b: &mut Builder, x: &[Value], y: &[Value]) -> Parts {
    let component = |at: usize| {
        if at == 3 {
            return b.float(b.ty(x[0]), 0.0);
        }
        let (next, last) = ((at + 1) % 3, (at + 2) % 3);
        let (plus, minus) = (
            b.binary(Binary::Mul, x[next], y[last]),
            b.binary(Binary::Mul, x[last], y[next]),
        );
        b.binary(Binary::Sub, plus, minus)
    };
    (0..x.len()).map(component).collect()
}
