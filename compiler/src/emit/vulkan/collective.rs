//! Turns the collectives of a kernel's sub-groups into those of the device's, which may be wider.
//! A narrower sub-group is an aligned part of the device's.

use super::{Context, inputs};
use crate::Result;
use crate::ir::{Binary, Builtin, Collective, Function, Op, Ty};
use crate::passes::{Rewritten, rewrite};

pub fn widen(function: &mut Function, context: &mut Context) -> Result<()> {
    let [width, native] = [
        context.kernel.sub_group_size,
        context.profile.sub_group_size,
    ]
    .map(u64::from);
    if width == native {
        return Ok(());
    }
    rewrite(function, context.budget, |b, _, def| {
        let Op::Collective { kind, convergent } = def.op else {
            return Ok(Rewritten::Kept);
        };
        let item = b.call_as(inputs::ITEM, Ty::U32, &[]);
        let first = b.binary_with(Binary::And, item, native - width);
        let shift = b.resize(first, Ty::U64);
        Ok(Rewritten::Into(match kind {
            Collective::Barrier | Collective::ReduceClusters(_) => return Ok(Rewritten::Kept),
            Collective::Ballot => {
                let all = b.copy(def, &def.args);
                let shifted = b.binary(Binary::Shr, all, shift);
                b.binary_with(Binary::And, shifted, (1 << width) - 1)
            }
            Collective::Shuffle => {
                let from = b.binary(Binary::Or, first, def.args[1]);
                b.copy(def, &[def.args[0], from])
            }
            Collective::Reduce(name) => {
                let (kind, size) = (Collective::ReduceClusters(name), b.constant(Ty::U32, width));
                b.push(
                    Op::Collective { kind, convergent },
                    def.ty,
                    &[def.args[0], def.args[1], size],
                )
            }
            Collective::InclusiveScan(name) | Collective::ExclusiveScan(name) => {
                let lane = b.builtin(Builtin::Lane);
                let count = b.binary_with(
                    Binary::Add,
                    lane,
                    (kind == Collective::InclusiveScan(name)).into(),
                );
                let lanes = context.call(b, "low_bits", &[count])?;
                let wanted = b.binary(Binary::Shl, lanes, shift);
                context.call(
                    b,
                    &format!("gather_{name}_{}", def.ty),
                    &[def.args[0], def.args[1], wanted],
                )?
            }
        }))
    })
}
