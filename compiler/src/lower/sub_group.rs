//! Votes, ballots, shuffles and block accesses within a sub-group.

use spirv::{BuiltIn, GroupOperation, Op};

use super::builtin::{all_lanes, lane_mask, mask_to_vector};
use super::types::Type;
use super::{Class, Lowerer, Parts, one};
use crate::Result;
use crate::error::{bail, ensure};
use crate::ir::{Access, Binary, Builtin, Collective, Compare, Ty, Value};
use crate::module::{Id, Inst};

impl Lowerer<'_> {
    pub(super) fn sub_group(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Option<Parts>> {
        let core = Op::GroupNonUniformElect as u32..=Op::GroupNonUniformShuffleDown as u32;
        if core.contains(&(op as u32)) || op == Op::GroupNonUniformRotateKHR {
            self.require_sub_group(inst.word(2)?)?;
            return self.non_uniform(op, ty, inst).map(Some);
        }
        Ok(Some(match op {
            Op::SubgroupShuffleINTEL => self.shuffle_by(None, inst.word(2)?, inst.word(3)?)?,
            Op::SubgroupShuffleXorINTEL => {
                self.shuffle_by(Some(Binary::Xor), inst.word(2)?, inst.word(3)?)?
            }
            Op::SubgroupShuffleDownINTEL => {
                self.shuffle_across(Binary::Add, inst.word(2)?, inst.word(3)?, inst.word(4)?)?
            }
            Op::SubgroupShuffleUpINTEL => {
                self.shuffle_across(Binary::Sub, inst.word(3)?, inst.word(2)?, inst.word(4)?)?
            }
            Op::SubgroupBlockReadINTEL => {
                let (scalar, count) = ty.components()?;
                let addresses = self
                    .block_addresses(inst.word(2)?, scalar, count)?
                    .into_iter();
                addresses
                    .map(|address| self.b.load(scalar, address, Access::aligned(scalar.size())))
                    .collect()
            }
            _ => return Ok(None),
        }))
    }

    fn non_uniform(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Parts> {
        Ok(match op {
            Op::GroupNonUniformElect => {
                let (first, lane) = (self.first_active_lane(), self.b.builtin(Builtin::Lane));
                one(self.b.compare(Compare::Eq, first, lane))
            }
            Op::GroupNonUniformBallot => {
                let holds = self.scalar(inst.word(3)?)?;
                let mask = self.ballot(holds);
                mask_to_vector(&mut self.b, mask)
            }
            Op::GroupNonUniformAny => {
                let holds = self.scalar(inst.word(3)?)?;
                let mask = self.ballot(holds);
                one(self.b.compare_with(Compare::Ne, mask, 0))
            }
            Op::GroupNonUniformAll => {
                let holds = self.scalar(inst.word(3)?)?;
                one(self.all(holds))
            }
            Op::GroupNonUniformAllEqual => {
                let (mine, first) = (
                    self.components(inst.word(3)?, None)?,
                    self.first_active_lane(),
                );
                let mut same = self.b.constant(Ty::Bool, 1);
                for (theirs, mine) in self.shuffle(&mine, first, false).into_iter().zip(mine) {
                    let equal = self.b.compare(Compare::Eq, theirs, mine);
                    same = self.b.binary(Binary::And, equal, same);
                }
                one(self.all(same))
            }
            Op::GroupNonUniformBroadcastFirst => {
                let (parts, first) = (self.vector(inst.word(3)?)?, self.first_active_lane());
                self.shuffle(&parts, first, false)
            }
            Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => {
                self.shuffle_by(None, inst.word(3)?, inst.word(4)?)?
            }
            Op::GroupNonUniformShuffleXor => {
                self.shuffle_by(Some(Binary::Xor), inst.word(3)?, inst.word(4)?)?
            }
            Op::GroupNonUniformShuffleUp => {
                self.shuffle_by(Some(Binary::Sub), inst.word(3)?, inst.word(4)?)?
            }
            Op::GroupNonUniformShuffleDown => {
                self.shuffle_by(Some(Binary::Add), inst.word(3)?, inst.word(4)?)?
            }
            Op::GroupNonUniformRotateKHR => self.rotate(inst)?,
            _ => self.inspect_ballot(op, ty, inst).map(one)?,
        })
    }

    fn inspect_ballot(&mut self, op: Op, ty: &Type, inst: Inst) -> Result<Value> {
        let counts = op == Op::GroupNonUniformBallotBitCount;
        let words = self.components(inst.word(3 + usize::from(counts))?, Some(Class::Int))?;
        ensure!(words.len() == 4, Malformed, "a ballot has four components");
        let mask = self.b.join(&words[..2], Ty::U64);
        let considered = match (op, GroupOperation::from_u32(inst.word(3)?)) {
            (Op::GroupNonUniformInverseBallot, _) => {
                lane_mask(&mut self.b, BuiltIn::SubgroupEqMask)
            }
            (Op::GroupNonUniformBallotBitExtract, _) => {
                let (bit, index) = (
                    self.b.constant(Ty::U64, 1),
                    self.integer(inst.word(4)?, Ty::U64)?,
                );
                self.b.binary(Binary::Shl, bit, index)
            }
            _ if !counts => all_lanes(&mut self.b),
            (_, Some(GroupOperation::Reduce)) => all_lanes(&mut self.b),
            (_, Some(GroupOperation::InclusiveScan)) => {
                lane_mask(&mut self.b, BuiltIn::SubgroupLeMask)
            }
            (_, Some(GroupOperation::ExclusiveScan)) => {
                lane_mask(&mut self.b, BuiltIn::SubgroupLtMask)
            }
            _ => bail!(Malformed, "it cannot count with this group operation"),
        };
        let mask = self.b.binary(Binary::And, mask, considered);
        let number = match op {
            Op::GroupNonUniformBallotBitCount => self.b.call("popcount", &[mask]),
            Op::GroupNonUniformBallotFindLSB => self.b.call("ctz", &[mask]),
            Op::GroupNonUniformBallotFindMSB => {
                let zeros = self.b.call("clz", &[mask]);
                self.b.binary_with(Binary::Xor, zeros, 63)
            }
            _ => return Ok(self.b.compare_with(Compare::Ne, mask, 0)),
        };
        Ok(self.b.resize(number, ty.components()?.0))
    }

    fn ballot(&mut self, holds: Value) -> Value {
        self.b.require(self.b.ty(holds) == Ty::Bool);
        self.collective(Collective::Ballot, false, Ty::U64, &[holds])
    }

    fn all(&mut self, holds: Value) -> Value {
        let fails = self.b.not(holds);
        let mask = self.ballot(fails);
        self.b.compare_with(Compare::Eq, mask, 0)
    }

    fn first_active_lane(&mut self) -> Value {
        let here = self.b.constant(Ty::Bool, 1);
        let active = self.ballot(here);
        let first = self.b.call("ctz", &[active]);
        self.b.resize(first, Ty::U32)
    }

    /// Reads from `lane` modulo the sub-group's full size.
    pub(super) fn shuffle(&mut self, parts: &[Value], lane: Value, convergent: bool) -> Parts {
        let lane = self
            .b
            .binary_with(Binary::And, lane, u64::from(self.kernel.sub_group_size) - 1);
        let fetch = |&part: &Value| {
            let bits = self.b.encode(part);
            let fetched = self.collective(
                Collective::Shuffle,
                convergent,
                self.b.ty(bits),
                &[bits, lane],
            );
            self.b.decode(fetched, self.b.ty(part))
        };
        parts.iter().map(fetch).collect()
    }

    /// The lane that `operand` names, or that it gives when applied to this one.
    fn source_lane(&mut self, relation: Option<Binary>, operand: Id) -> Result<Value> {
        let operand = self.integer(operand, Ty::U32)?;
        let lane = self.b.builtin(Builtin::Lane);
        Ok(relation.map_or(operand, |op| self.b.binary(op, lane, operand)))
    }

    fn shuffle_by(&mut self, relation: Option<Binary>, value: Id, operand: Id) -> Result<Parts> {
        let (parts, lane) = (self.vector(value)?, self.source_lane(relation, operand)?);
        Ok(self.shuffle(&parts, lane, false))
    }

    /// Reads `inner` within the sub-group's size, and `outer` past either end.
    fn shuffle_across(
        &mut self,
        direction: Binary,
        inner: Id,
        outer: Id,
        distance: Id,
    ) -> Result<Parts> {
        let [near, far] = self.vectors(&[inner, outer])?;
        let lane = self.source_lane(Some(direction), distance)?;
        let fetched = self.shuffle(&near, lane, false);
        if near == far {
            return Ok(fetched);
        }
        let inside = self
            .b
            .compare_with(Compare::Lt, lane, self.kernel.sub_group_size.into());
        let pairs = fetched.into_iter().zip(self.shuffle(&far, lane, false));
        Ok(pairs
            .map(|(near, far)| self.b.select(inside, near, far))
            .collect())
    }

    fn rotate(&mut self, inst: Inst) -> Result<Parts> {
        let parts = self.vector(inst.word(3)?)?;
        let mut source = self.source_lane(Some(Binary::Add), inst.word(4)?)?;
        if let Some(&cluster) = inst.operands.get(5) {
            let (size, lane) = (self.cluster_size(cluster)?, self.b.builtin(Builtin::Lane));
            let within = self.b.binary_with(Binary::Sub, size, 1);
            source = self.b.call("bitselect", &[lane, source, within]);
        }
        Ok(self.shuffle(&parts, source, false))
    }

    fn block_addresses(&mut self, pointer: Id, ty: Ty, count: usize) -> Result<Parts> {
        let (start, lane) = (self.scalar(pointer)?, self.b.builtin(Builtin::Lane));
        let first = self.b.element(start, lane, ty.size());
        let row = u64::from(self.kernel.sub_group_size) * ty.size();
        Ok((0..count as u64)
            .map(|index| self.b.offset_by(first, index * row))
            .collect())
    }

    pub(super) fn block_write(&mut self, inst: Inst) -> Result<()> {
        let parts = self.vector(inst.word(1)?)?;
        let ty = self.b.ty(parts[0]);
        for (address, part) in self
            .block_addresses(inst.word(0)?, ty, parts.len())?
            .into_iter()
            .zip(parts)
        {
            self.b.store(address, part, Access::aligned(ty.size()));
        }
        Ok(())
    }
}
