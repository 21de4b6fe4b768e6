//! Collectives that every work-item reaches. Groups end in a sub-group that is not full.

use std::ops::Range;

use crate::number::Scalar;
use crate::sheet::{Expected, Sheet};
use crate::{Arg, Device, Launch, Shape};

const GROUP: usize = 150;

/// The items that share a work-group with `item`, and a stretch of `width` in it.
fn party(item: usize, width: usize) -> Range<usize> {
    let (group, first) = (item / GROUP * GROUP, item % GROUP / width * width);
    group + first..group + GROUP.min(first + width)
}

pub fn group_reductions(device: &dyn Device) {
    type Combine = fn(i128, i128) -> i128;
    let (add, mul, min, max): (Combine, Combine, Combine, Combine) =
        (i128::wrapping_add, i128::wrapping_mul, i128::min, i128::max);
    let mut s = Sheet::shaped(Shape::line(2, GROUP));
    s.code("%odd = BitwiseOr u16 (UConvert u16 %a) 1:u16; %wide = SConvert u64 %a; %byte = UConvert u8 %a; %real = ConvertSToF f64 %a");
    s.code("%small = ConvertSToF f32 %byte; %tiny = ConvertUToF f16 (BitwiseAnd u8 %byte 7:u8); %rare = ULessThan bool %byte 9:u8");
    type Value = fn(u64) -> i128;
    let (signed, byte, rare): (Value, Value, Value) = (
        |a| (a as i32).into(),
        |a| (a as i8).into(),
        |a| ((a as u8) < 9).into(),
    );
    let cases: [(&str, &str, Value, Combine, Option<i128>); 13] = [
        ("IAdd u64", "%wide", signed, add, Some(0)),
        ("IMulKHR u16", "%odd", |a| (a | 1).into(), mul, Some(1)),
        ("UMin u32", "%a", i128::from, min, Some(-1)),
        ("UMax u32", "%a", i128::from, max, Some(0)),
        ("SMin u8", "%byte", byte, min, Some(127)),
        ("SMax u64", "%wide", signed, max, Some(i64::MIN.into())),
        ("BitwiseXorKHR u32", "%a", i128::from, |x, y| x ^ y, Some(0)),
        (
            "BitwiseAndKHR u32",
            "%a",
            i128::from,
            |x, y| x & y,
            Some(-1),
        ),
        ("LogicalOrKHR bool", "%rare", rare, max, Some(0)),
        ("FAdd f32", "%small", byte, add, Some(0)),
        ("FAdd f16", "%tiny", |a| (a & 7).into(), add, Some(0)),
        ("FMin f64", "%real", signed, min, None),
        ("FMax f32", "%small", byte, max, None),
    ];
    let rows = s.rows.clone();
    for (scope, width) in [(2, GROUP), (3, device.sub_group_size())] {
        for (op, operand, value, combine, identity) in cases {
            let over = |items: Range<usize>| {
                let total = items
                    .map(|item| value(rows[item][0]))
                    .reduce(combine)
                    .or(identity);
                if op.starts_with('F') {
                    Expected::from(total.map(|sum| sum as f64))
                } else {
                    total.into()
                }
            };
            s.by_item(&format!("Group{op} {scope}:u32 Reduce {operand}"), |item| {
                over(party(item, width))
            });
            s.by_item(
                &format!("Group{op} {scope}:u32 InclusiveScan {operand}"),
                |item| over(party(item, width).start..item + 1),
            );
            s.by_item(
                &format!("Group{op} {scope}:u32 ExclusiveScan {operand}"),
                |item| over(party(item, width).start..item),
            );
        }
        s.by_item(&format!("GroupAny bool {scope}:u32 %rare"), |item| {
            party(item, width).any(|other| rare(rows[other][0]) == 1)
        });
        s.by_item(
            &format!("GroupAll bool {scope}:u32 (LogicalNot bool %rare)"),
            |item| party(item, width).all(|other| rare(rows[other][0]) == 0),
        );
        let source = if scope == 2 { 133 } else { 5 };
        s.by_item(
            &format!("GroupBroadcast u64 {scope}:u32 %wide {source}:u32"),
            |item| signed(rows[party(item, width).start + source][0]),
        );
    }
    s.check(device);
}

pub fn sub_group_exchanges(device: &dyn Device) {
    let (mut s, width) = (
        Sheet::shaped(Shape::line(2, GROUP)),
        device.sub_group_size(),
    );
    let rows = s.rows.clone();
    let (lane, lanes) = (
        |item: usize| item % GROUP % width,
        |item| party(item, width),
    );
    let fetch = |item: usize, from: usize, column: usize| {
        lanes(item).nth(from).map(|other| rows[other][column])
    };
    s.by_item(
        "SubgroupShuffleINTEL u32 %a (BitwiseAnd u32 %b 15:u32)",
        |item| fetch(item, rows[item][1] as usize & 15, 0),
    );
    s.by_item(
        "SubgroupShuffleXorINTEL f64 (ConvertUToF f64 %a) 5:u32",
        |item| fetch(item, lane(item) ^ 5, 0).map(|a| a as f64),
    );
    s.by_item("SubgroupShuffleDownINTEL u32 %a %b 3:u32", |item| {
        fetch(
            item,
            (lane(item) + 3) % width,
            usize::from(lane(item) + 3 >= width),
        )
    });
    s.by_item("SubgroupShuffleUpINTEL u32 %a %b 3:u32", |item| {
        fetch(
            item,
            (lane(item) + width - 3) % width,
            usize::from(lane(item) >= 3),
        )
    });
    s.by_item(
        "GroupNonUniformShuffleUp u8 3:u32 (UConvert u8 %a) 2:u32",
        |item| fetch(item, lane(item).wrapping_sub(2), 0),
    );
    s.by_item("GroupNonUniformShuffleDown u32 3:u32 %a 2:u32", |item| {
        fetch(item, lane(item) + 2, 0)
    });
    s.by_item(
        "GroupNonUniformRotateKHR u32 3:u32 %a 3:u32 4:u32",
        |item| fetch(item, lane(item) & !3 | (lane(item) + 3) & 3, 0),
    );
    s.by_item("GroupNonUniformBroadcast u32 3:u32 %c 7:u32", |item| {
        fetch(item, 7, 2)
    });
    s.by_item("GroupNonUniformBroadcastFirst u32 3:u32 %c", |item| {
        fetch(item, 0, 2)
    });
    s.by_item("GroupNonUniformElect bool 3:u32", |item| lane(item) == 0);
    s.by_item(
        "GroupNonUniformAllEqual bool 3:u32 (UDiv u64 %i 100:u64)",
        |item| lanes(item).all(|other| other / 100 == item / 100),
    );
    s.by_item(
        "GroupNonUniformIAdd u32 3:u32 ClusteredReduce %a 4:u32",
        |item| party(item, 4).map(|other| rows[other][0]).sum::<u64>(),
    );

    s.code("%votes = GroupNonUniformBallot u32x4 3:u32 (ULessThan bool %a %b)");
    let votes = |item| {
        lanes(item)
            .filter(|&other| rows[other][0] < rows[other][1])
            .fold(0u64, |mask, other| mask | 1 << lane(other))
    };
    let below = |item| (1u64 << lane(item)) - 1;
    s.by_item("CompositeExtract u64 (Bitcast u64x2 %votes) 0", votes);
    s.by_item("GroupNonUniformInverseBallot bool 3:u32 %votes", |item| {
        rows[item][0] < rows[item][1]
    });
    s.by_item(
        "GroupNonUniformBallotBitExtract bool 3:u32 %votes 6:u32",
        |item| votes(item) >> 6 & 1,
    );
    s.by_item(
        "GroupNonUniformBallotBitCount u32 3:u32 Reduce %votes",
        |item| votes(item).count_ones(),
    );
    s.by_item(
        "GroupNonUniformBallotBitCount u32 3:u32 ExclusiveScan %votes",
        |item| (votes(item) & below(item)).count_ones(),
    );
    s.by_item("GroupNonUniformBallotFindLSB u32 3:u32 %votes", |item| {
        votes(item).trailing_zeros()
    });
    s.by_item("GroupNonUniformBallotFindMSB u32 3:u32 %votes", |item| {
        votes(item).checked_ilog2()
    });
    s.by_item(
        "CompositeExtract u64 (Bitcast u64x2 @SubgroupLeMask) 0",
        |item| below(item) << 1 | 1,
    );
    s.by_item(
        "CompositeExtract u64 (Bitcast u64x2 @SubgroupGeMask) 0",
        |item| !below(item) & Scalar::Int(lanes(item).len() as u32).mask(),
    );
    let words = rows.concat();
    s.by_item(
        "CompositeExtract u64 (SubgroupBlockReadINTEL u64x2 %rows) 1",
        |item| words[width + lane(item)],
    );

    // A sub-group barrier, in control flow that only some sub-groups take.
    s.declarations = format!("%tile = Variable local*u32[{GROUP}] Workgroup");
    s.code(
        "Branch %before; %before: BranchConditional (IEqual bool @SubgroupId 1:u32) %swap %after
        %swap: Store (AccessChain local*u32 %tile @LocalInvocationId.0) %a; ControlBarrier 3:u32 3:u32 272:u32
        %theirs = Load u32 (AccessChain local*u32 %tile (BitwiseXor u64 @LocalInvocationId.0 9:u64)); Branch %after
        %after: %got = Phi u32 %a %before %theirs %swap",
    );
    s.by_item("CopyObject u32 %got", |item| {
        fetch(
            item,
            lane(item) ^ if item % GROUP / width == 1 { 9 } else { 0 },
            0,
        )
    });
    s.check(device);
}

/// A device on which every kernel requires one sub-group size.
struct Requiring<'a>(&'a dyn Device, usize);

impl Device for Requiring<'_> {
    fn sub_group_size(&self) -> usize {
        self.1
    }

    fn sub_group_sizes(&self) -> Vec<usize> {
        vec![self.1]
    }

    fn run(&self, launch: &Launch, args: &mut [Arg]) {
        let mut launch = launch.clone();
        crate::assembler::require_sub_groups(&mut launch.modules[0], self.1 as u32);
        self.0.run(&launch, args);
    }
}

/// The other cases again, with parts of a warp and with what is wider than one.
pub fn required_sub_group_sizes(device: &dyn Device) {
    let offered = device.sub_group_sizes();
    assert!(offered.contains(&4) && offered.contains(&8), "{offered:?}");
    let smallest = if offered.contains(&16) { 8 } else { 4 };
    for size in [smallest, 16, 64]
        .into_iter()
        .filter(|size| offered.contains(size))
    {
        let device = Requiring(device, size);
        sub_group_exchanges(&device);
        super::flow::votes_with_seed(&device, size as u64);
        if size != 16 {
            super::built_ins(&device);
        }
    }
}
