//! Control flow: seeded random programs, against interpreters of their own.

mod exits;
mod graphs;
mod structured;

use fastrand::Rng;

use crate::sheet::Sheet;
use crate::{Device, Shape};
pub use exits::loops_with_many_exits;
pub use graphs::{light_branches, natural_loops};
pub(super) use structured::votes_with_seed;
pub use structured::{barriers_in_flow, collectives_under_divergence};

/// How many programs each case tries. `FLOW_SEEDS` asks for more.
pub(super) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("FLOW_SEEDS").map_or(6, |count| count.parse().expect("a number"))
}

pub fn switches(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 45));
    s.code(
        "Branch %top; %top: Switch (BitwiseAnd u32 %a 7:u32) %other 1 %one 2 %two 5 %two 6 %end
        %two: %carried = Phi u32 20:u32 %top %b %one; Branch %end
        %one: Branch %two
        %other: Switch (ShiftLeftLogical u64 (UConvert u64 (BitwiseAnd u32 %a 7:u32)) 32:u64) %end 0 3 %high 0 9 %never
        %never: Unreachable
        %high: Branch %end
        %end: %result = Phi u32 60:u32 %top %carried %two 0:u32 %other 30:u32 %high",
    );
    s.bits("CopyObject u32 %result", |[a, b, _]| {
        [0, b, 20, 30, 0, 20, 60, 0][a as usize % 8]
    });
    s.check(device);
}

/// The CPU turns these branches into selects, although two of them lead to one block.
pub fn shared_arms(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 45));
    s.code(
        "BranchConditional (IEqual bool (BitwiseAnd u32 %a 3:u32) 0:u32) %shared %second
        %second: %twice = IAdd u32 %b %b; BranchConditional (ULessThan bool %twice %c) %own %third
        %third: BranchConditional (IEqual bool (BitwiseAnd u32 %c 1:u32) 0:u32) %shared %end
        %own: Branch %end
        %shared: %mixed = IMul u32 (BitwiseXor u32 %a %b) 3:u32; Branch %end
        %end: %result = Phi u32 %mixed %shared %twice %own %c %third",
    );
    s.bits("CopyObject u32 %result", |row| {
        let [a, b, c] = row.map(|value| value as u32);
        match b.wrapping_mul(2) {
            twice if a % 4 != 0 && twice < c => twice,
            _ if a % 4 != 0 && c % 2 == 1 => c,
            _ => (a ^ b).wrapping_mul(3),
        }
    });
    s.check(device);
}

/// This has a race, which only the CPU promises to settle, so it is not among `each_case!`.
pub fn stores_before_lanes_meet(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(3, 16));
    s.declarations = "%tile = Variable local*u32[16] Workgroup".into();
    s.code(
        "%me = CopyObject u64 @LocalInvocationId.0
        BranchConditional (UGreaterThan bool %me 7:u64) %store %met
        %store: Store (AccessChain local*u32 %tile %me) %a; Branch %met
        %met: %theirs = Load u32 (AccessChain local*u32 %tile (BitwiseOr u64 %me 8:u64))",
    );
    let rows = s.rows.clone();
    s.by_item("CopyObject u32 %theirs", |item| rows[item | 8][0]);
    s.check(device);
}

/// Work-items leave a loop one by one, meet, and part again on their way back into it. `%use` then
/// reads what each computed before they met. It is here for how the CPU runs a group.
pub fn reentered_loop(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.code(
        "Branch %top; %top: Branch %loop
        %loop: %round = Phi u32 0:u32 %top %next %loop %next %part %next %use
        %sum = Phi u32 0:u32 %top %sum %loop %sum %part %more %use
        %next = IAdd u32 %round 1:u32; %mine = IMul u32 %b %next
        BranchConditional (ULessThan bool %next (BitwiseAnd u32 %a 3:u32)) %loop %met
        %met: BranchConditional (GroupAny bool 2:u32 (ULessThan bool %next 4:u32)) %part %end
        %part: BranchConditional (ULessThan bool %a %c) %use %loop
        %use: %more = IAdd u32 %sum %mine; Branch %loop
        %end:",
    );
    s.bits("CopyObject u32 %sum", |[a, b, c]| {
        let first = (a & 3).max(1);
        if a < c { b * (3 * first + 3) } else { 0 }
    });
    s.check(device);
}

/// A work-item leaves with what a loop's last iteration began with, while others go round.
pub fn loop_left_with_old_values(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 45));
    s.code(
        "%first = ConvertUToF f32 (BitwiseAnd u32 %b 255:u32); Branch %top; %top: Branch %loop
        %loop: %round = Phi u32 0:u32 %top %next %loop; %x = Phi f32 %first %top %more %loop
        %next = IAdd u32 %round 1:u32; %more = FAdd f32 (FAdd f32 %x %x) (FAdd f32 %x %x)
        BranchConditional (ULessThan bool %round (BitwiseAnd u32 %a 7:u32)) %loop %end
        %end:",
    );
    s.bits("IAdd u32 (ConvertFToU u32 %x) %round", |[a, b, _]| {
        ((b & 255) << (2 * (a & 7))) + (a & 7)
    });
    s.check(device);
}

pub fn unstructured_flow(device: &dyn Device) {
    seeds().for_each(|seed| tangle::<9>(device, seed));
}

/// Kernels that are too long to compile as one function. They are slow to build, so there are few.
pub fn huge_kernels(device: &dyn Device) {
    for seed in seeds().step_by(6) {
        tangle::<90>(device, seed);
        structured::long_program(device, seed);
    }
}

/// Any block may go to any other, so most of these graphs are irreducible. `x` and `y` differ
/// between work-items and trade places; `u` does not, until they part ways.
fn tangle<const BLOCKS: usize>(device: &dyn Device, seed: u64) {
    const STEPS: u32 = 40;
    let mut random = Rng::with_seed(seed);
    let onward = |random: &mut Rng, from: usize| {
        if random.u8(..4) == 0 {
            random.usize(..BLOCKS)
        } else {
            random.usize(from + 1..=BLOCKS.min(from + 3))
        }
    };
    let blocks: Vec<_> = (0..BLOCKS)
        .map(|id| {
            (
                random.u8(..3) == 0,
                onward(&mut random, id),
                onward(&mut random, id),
            )
        })
        .collect();

    let mut s = Sheet::shaped(Shape::line(5, 37));
    s.code("Branch %first; %first: %group = UConvert u32 @WorkgroupId.0; Branch %b0");
    for id in 0..=BLOCKS {
        s.code(&format!("%b{id}:"));
        for (name, first, source) in [
            ("x", "%a", "y"),
            ("y", "%b", "mixed"),
            ("u", "%group", "stirred"),
            ("n", "0:u32", "count"),
        ] {
            let from = (0..BLOCKS)
                .filter(|&from| blocks[from].1 == id || blocks[from].2 == id || id == from + 1);
            let incoming: String = from
                .map(|from| format!(" %{source}{from} %b{from}"))
                .collect();
            let start = if id == 0 {
                format!("{first} %first")
            } else {
                String::new()
            };
            s.code(&format!("%{name}{id} = Phi u32 {start}{incoming}"));
        }
        let Some(&(varies, one, other)) = blocks.get(id) else {
            break;
        };
        let decider = if varies { "mixed" } else { "stirred" };
        s.code(&format!(
                "%mixed{id} = IAdd u32 (IMul u32 %x{id} 31:u32) %u{id}; %stirred{id} = IAdd u32 (IMul u32 %u{id} 77:u32) {id}:u32
                %count{id} = IAdd u32 %n{id} 1:u32; %way{id} = UMod u32 %{decider}{id} 3:u32
                Switch (Select u32 (ULessThan bool %n{id} {STEPS}:u32) %way{id} 2:u32) %b{} 0 %b{one} 1 %b{other}",
                id + 1
            ));
    }
    let rows = s.rows.clone();
    s.by_item(
        &format!("BitwiseXor u32 (IAdd u32 %x{BLOCKS} %u{BLOCKS}) %y{BLOCKS}"),
        |item| {
            let (mut x, mut y, mut u, mut id, mut n) = (
                rows[item][0] as u32,
                rows[item][1] as u32,
                item as u32 / 37,
                0,
                0,
            );
            while let Some(&(varies, one, other)) = blocks.get(id) {
                (x, y, u) = (
                    y,
                    x.wrapping_mul(31).wrapping_add(u),
                    u.wrapping_mul(77).wrapping_add(id as u32),
                );
                id = [one, other, id + 1][if n < STEPS {
                    (if varies { y } else { u }) as usize % 3
                } else {
                    2
                }];
                n += 1;
            }
            x.wrapping_add(u) ^ y
        },
    );
    s.check(device);
}

/// Work-items go back to one header both alone, and together after a barrier.
pub fn loops_that_share_a_header(device: &dyn Device) {
    const GROUP: usize = 70;
    let mut s = Sheet::shaped(Shape::line(2, GROUP));
    s.declarations = format!("%tile = Variable local*u32[{GROUP}] Workgroup");
    s.code(&format!(
        "%me = CopyObject u64 @LocalInvocationId.0; Branch %top; %top: Branch %header
        %header: %x = Phi u32 %a %top %more %header %theirs %met; %round = Phi u32 0:u32 %top %round %header %next %met
        %more = IAdd u32 %x 1:u32; BranchConditional (INotEqual bool (UMod u32 %more 5:u32) 0:u32) %header %met
        %met: Store (AccessChain local*u32 %tile %me) %more; ControlBarrier 2:u32 2:u32 272:u32
        %found = Load u32 (AccessChain local*u32 %tile (ISub u64 {}:u64 %me)); ControlBarrier 2:u32 2:u32 272:u32
        %theirs = UDiv u32 %found 3:u32; %next = IAdd u32 %round 1:u32
        BranchConditional (ULessThan bool %next 3:u32) %header %end; %end:",
        GROUP - 1
    ));
    let rows = s.rows.clone();
    s.by_item("CopyObject u32 %theirs", |item| {
        let mirror = item / GROUP * GROUP + GROUP - 1 - item % GROUP;
        (0..3).fold(rows[mirror][0], |x, _| (x + 1).next_multiple_of(5) / 3)
    });
    s.check(device);
}

/// Each sub-group passes another number of its own barriers, and some pass none.
pub fn uneven_sub_group_barriers(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 256));
    s.code(
        "%rounds = UMod u32 @SubgroupId 3:u32; Branch %top; %top: Branch %header
        %header: %x = Phi u32 %a %top %more %body; %round = Phi u32 0:u32 %top %next %body
        BranchConditional (ULessThan bool %round %rounds) %body %end
        %body: ControlBarrier 3:u32 3:u32 272:u32
        %more = IAdd u32 %x 5:u32; %next = IAdd u32 %round 1:u32; Branch %header; %end:",
    );
    s.bits("ISub u32 %x (IMul u32 %rounds 5:u32)", |[a, _, _]| a);
    s.check(device);
}

/// No work-item enters the loop, whose body would read far outside any memory.
pub fn loops_that_never_run(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(1, 64));
    s.code(
        "%last = ISub u32 (UConvert u32 @NumWorkgroups.0) 2:u32; Branch %top; %top: Branch %header
        %header: %x = Phi u32 %a %top %more %body; %axis = Phi u32 %last %top %next %body
        BranchConditional (SGreaterThan bool %axis 0:u32) %body %end
        %body: %far = PtrAccessChain global*u64 (Bitcast global*u64 %out) (UConvert u64 %axis)
        %more = UDiv u32 %x (UConvert u32 (Load u64 %far)); %next = ISub u32 %axis 1:u32
        Branch %header; %end:",
    );
    s.bits("CopyObject u32 %x", |[a, _, _]| a);
    s.check(device);
}

/// A chain of tests that is deeper than any compiler lets selections nest. Some cases fall through.
pub fn long_switches(device: &dyn Device) {
    const CASES: u64 = 150;
    let mut s = Sheet::shaped(Shape::line(5, 64));
    s.variables = "%sum = Variable private*u32 Function 0:u32".into();
    let targets: String = (0..CASES)
        .map(|case| format!(" {case} %case{case}"))
        .collect();
    s.code(&format!(
        "Switch (UMod u32 %a {}:u32) %case{CASES}{targets}",
        CASES + 9
    ));
    for case in 0..CASES {
        let next = if case % 3 == 0 { case + 1 } else { CASES };
        s.code(&format!("%case{case}: Store %sum (IAdd u32 (Load u32 %sum) (IMul u32 %b {case}:u32)); Branch %case{next}"));
    }
    s.code(&format!("%case{CASES}:"));
    s.bits("Load u32 %sum", |[a, b, _]| match a % (CASES + 9) {
        CASES.. => 0,
        case if case % 3 == 0 => b * (2 * case + 1),
        case => b * case,
    });
    s.check(device);
}

/// Some drivers used to end a shader's loops after 65,535 rounds.
pub fn long_loops(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(1, 4));
    s.code(
        "Branch %top; %top: %rounds = IAdd u32 (BitwiseAnd u32 %b 255:u32) 200000:u32; Branch %loop
        %loop: %x = Phi u32 %a %top %y %loop; %round = Phi u32 0:u32 %top %next %loop
        %y = BitwiseXor u32 (IMul u32 %x 5:u32) %round; %next = IAdd u32 %round 1:u32
        BranchConditional (ULessThan bool %next %rounds) %loop %end; %end:",
    );
    s.bits("CopyObject u32 %y", |[a, b, _]| {
        (0..200_000 + (b as u32 & 255)).fold(a as u32, |x, round| x.wrapping_mul(5) ^ round)
    });
    s.check(device);
}

/// The CPU divides small operands as doubles, so these lie on both sides of its limits.
pub fn divisions_in_loops(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.code(
        "%wide = BitwiseOr u64 (ShiftLeftLogical u64 (UConvert u64 %a) 32:u64) (UConvert u64 %b); Branch %top
        %top: Branch %loop; %loop: %sum = Phi u64 0:u64 %top %more %loop; %round = Phi u64 0:u64 %top %next %loop
        %x = ShiftRightLogical u64 %wide %round; %y = IAdd u64 (ShiftRightLogical u64 (UConvert u64 %c) (UMod u64 %round 33:u64)) 2:u64
        %low = UConvert u32 %x; %by = BitwiseOr u32 (UConvert u32 (BitwiseAnd u64 %y 1023:u64)) 2:u32
        %narrow = IAdd u32 (IAdd u32 (UDiv u32 %low %by) (UMod u32 %low %by)) (IMul u32 (SDiv u32 %low %by) (SRem u32 %low %by))
        %long = IAdd u64 (IAdd u64 (UDiv u64 %x %y) (UMod u64 %x %y)) (IMul u64 (SDiv u64 %x %y) (SRem u64 %x %y))
        %more = IAdd u64 (IMul u64 %sum 3:u64) (IAdd u64 %long (UConvert u64 %narrow)); %next = IAdd u64 %round 1:u64
        BranchConditional (ULessThan bool %next 64:u64) %loop %end; %end:",
    );
    s.bits("CopyObject u64 %more", |[a, b, c]| {
        let term = |x: u64, y: u64, signed: i64| {
            let product = (signed / y as i64).wrapping_mul(signed % y as i64);
            (x / y + x % y).wrapping_add(product as u64)
        };
        (0..64).fold(0u64, |sum, round| {
            let (x, y) = ((a << 32 | b) >> round, (c >> (round % 33)) + 2);
            let narrow = term(x & 0xFFFF_FFFF, y & 1023 | 2, (x as i32).into()) & 0xFFFF_FFFF;
            (sum.wrapping_mul(3).wrapping_add(narrow)).wrapping_add(term(x, y, x as i64))
        })
    });
    s.check(device);
}
