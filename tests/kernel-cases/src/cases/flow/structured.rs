//! Nested branches and loops with barriers and collectives inside, on one value `x` per work-item.

use fastrand::Rng;

use super::seeds;
use crate::sheet::Sheet;
use crate::{Device, Shape};

const GROUP: usize = 75;

/// What a branch or a loop's length depends on.
#[derive(Clone, Copy, PartialEq)]
enum Decider {
    Group,
    /// The group too, but mixed with the local id so that it appears to vary.
    Disguised,
    SubGroup,
    Item,
}

enum Step {
    Stir(u32),
    /// Trades `x` across the group, through local memory.
    Trade,
    GroupSum,
    SubGroupScan,
    /// A ballot and a scan among the active lanes.
    Vote,
    If(Decider, u32, Vec<Step>, Vec<Step>),
    Loop(Decider, u32, Vec<Step>),
}

/// `freedom` is the loosest decider on the way here: it says who is sure to arrive together.
fn generate(random: &mut Rng, depth: u32, freedom: Decider, votes: bool) -> Vec<Step> {
    let step = |random: &mut Rng| {
        let decider = [
            Decider::Group,
            Decider::Disguised,
            Decider::SubGroup,
            Decider::Item,
        ][random.usize(..4)];
        let inner = if decider as u8 > freedom as u8 {
            decider
        } else {
            freedom
        };
        let (salt, whole_group) = (
            random.u32(..100),
            matches!(freedom, Decider::Group | Decider::Disguised),
        );
        match random.u8(..9) {
            0 | 1 if depth > 0 => Step::If(
                decider,
                salt,
                generate(random, depth - 1, inner, votes),
                generate(random, depth - 1, inner, votes),
            ),
            2 | 3 if depth > 0 => {
                Step::Loop(decider, salt, generate(random, depth - 1, inner, votes))
            }
            4 if whole_group => Step::Trade,
            5 if whole_group => Step::GroupSum,
            6 if freedom != Decider::Item => Step::SubGroupScan,
            1 | 7 | 8 if votes => Step::Vote,
            _ => Step::Stir(salt),
        }
    };
    (0..random.u32(depth..=depth + 1))
        .map(|_| step(random))
        .collect()
}

struct Writer<'a> {
    sheet: &'a mut Sheet,
    names: usize,
}

impl Writer<'_> {
    /// Gives the name of `x` after the steps.
    fn steps(&mut self, steps: &[Step], x: &str) -> String {
        steps.iter().fold(x.into(), |x, step| self.step(step, &x))
    }

    fn step(&mut self, step: &Step, x: &str) -> String {
        self.names += 1;
        let n = format!("%s{}", self.names);
        let decision = |decider, salt| {
            let source = match decider {
                Decider::Group => "%group",
                Decider::Disguised => "(UDiv u32 (UConvert u32 %i) 75:u32)",
                Decider::SubGroup => "(IAdd u32 %group @SubgroupId)",
                Decider::Item => x,
            };
            format!("(UMod u32 (IAdd u32 {source} {salt}:u32) 3:u32)")
        };
        let barrier = "ControlBarrier 2:u32 2:u32 272:u32";
        let code = match step {
            Step::Stir(salt) => format!("{n} = IAdd u32 (IMul u32 {x} 31:u32) (IAdd u32 %b {salt}:u32)"),
            Step::Trade => format!("Store %mine {x}; {barrier}; {n} = IAdd u32 (Load u32 %mirror) %c; {barrier}"),
            Step::GroupSum => format!("{n} = IAdd u32 {x} (GroupIAdd u32 2:u32 Reduce {x})"),
            Step::SubGroupScan => format!("{n} = GroupIAdd u32 3:u32 InclusiveScan {x}"),
            Step::Vote => format!(
                "{n}votes = GroupNonUniformBallotBitCount u32 3:u32 Reduce (GroupNonUniformBallot u32x4 3:u32 (ULessThan bool {x} %c))
                {n} = IAdd u32 {n}votes (GroupNonUniformIAdd u32 3:u32 InclusiveScan {x})"
            ),
            Step::If(decider, salt, then, otherwise) => {
                self.sheet.code(&format!("BranchConditional (INotEqual bool {} 0:u32) {n}then {n}else", decision(*decider, salt)));
                let [then, otherwise] = [("then", then), ("else", otherwise)].map(|(arm, steps)| {
                    self.sheet.code(&format!("{n}{arm}:"));
                    let x = self.steps(steps, x);
                    self.sheet.code(&format!("Branch {n}{arm}end; {n}{arm}end: Branch {n}join"));
                    format!("{x} {n}{arm}end")
                });
                format!("{n}join: {n} = Phi u32 {then} {otherwise}")
            }
            Step::Loop(decider, salt, body) => {
                self.sheet.code(&format!(
                    "Branch {n}entry; {n}entry: {n}length = CopyObject u32 {}; Branch {n}head
                    {n}head: {n} = Phi u32 {x} {n}entry {n}next {n}latch; {n}round = Phi u32 0:u32 {n}entry {n}later {n}latch
                    BranchConditional (ULessThanEqual bool {n}round {n}length) {n}body {n}exit; {n}body:",
                    decision(*decider, salt)
                ));
                let x = self.steps(body, &n);
                format!("Branch {n}latch; {n}latch: {n}next = IAdd u32 {x} {n}round; {n}later = IAdd u32 {n}round 1:u32; Branch {n}head; {n}exit:")
            }
        };
        self.sheet.code(&code);
        n
    }
}

/// One work-group, with every item in step.
struct Model<'a> {
    group: u32,
    width: usize,
    rows: &'a [[u64; 3]],
    x: Vec<u32>,
}

impl Model<'_> {
    fn decide(&self, decider: Decider, salt: u32) -> Vec<u32> {
        let source = |item: usize| match decider {
            Decider::Group | Decider::Disguised => self.group,
            Decider::SubGroup => self.group + (item / self.width) as u32,
            Decider::Item => self.x[item],
        };
        (0..GROUP)
            .map(|item| source(item).wrapping_add(salt) % 3)
            .collect()
    }

    fn run(&mut self, steps: &[Step], active: &[usize]) {
        let among = |keep: &dyn Fn(usize) -> bool| -> Vec<usize> {
            active.iter().copied().filter(|&item| keep(item)).collect()
        };
        for step in steps {
            match step {
                Step::If(decider, salt, then, otherwise) => {
                    let decision = self.decide(*decider, *salt);
                    self.run(then, &among(&|item| decision[item] != 0));
                    self.run(otherwise, &among(&|item| decision[item] == 0));
                }
                Step::Loop(decider, salt, body) => {
                    let length = self.decide(*decider, *salt);
                    for round in 0..3 {
                        let staying = among(&|item| round <= length[item]);
                        self.run(body, &staying);
                        staying
                            .iter()
                            .for_each(|&item| self.x[item] = self.x[item].wrapping_add(round));
                    }
                }
                _ => {
                    let results: Vec<u64> = active
                        .iter()
                        .map(|&item| self.result(step, item, active))
                        .collect();
                    active
                        .iter()
                        .zip(results)
                        .for_each(|(&item, x)| self.x[item] = x as u32);
                }
            }
        }
    }

    fn result(&self, step: &Step, item: usize, active: &[usize]) -> u64 {
        let (x, [_, b, c]) = (|item: usize| u64::from(self.x[item]), self.rows[item]);
        let peers = || {
            active
                .iter()
                .copied()
                .filter(|peer| peer / self.width == item / self.width)
        };
        let scan = || peers().filter(|&peer| peer <= item).map(x).sum::<u64>();
        match step {
            Step::Stir(salt) => x(item) * 31 + b + u64::from(*salt),
            Step::Trade => x(GROUP - 1 - item) + c,
            Step::GroupSum => x(item) + (0..GROUP).map(x).sum::<u64>(),
            Step::SubGroupScan => scan(),
            _ => scan() + peers().filter(|&peer| x(peer) < self.rows[peer][2]).count() as u64,
        }
    }
}

/// `length` is the number of programs that are run one after another.
fn check(device: &dyn Device, seed: u64, votes: bool, length: usize) {
    let mut random = Rng::with_seed(seed);
    let programs = (0..length).map(|_| generate(&mut random, 3, Decider::Group, votes));
    let steps: Vec<_> = programs.flatten().collect();
    let mut sheet = Sheet::shaped(Shape::line(3, GROUP));
    sheet.declarations = format!("%tile = Variable local*u32[{GROUP}] Workgroup");
    sheet.code("%group = UConvert u32 @WorkgroupId.0; %mine = AccessChain local*u32 %tile @LocalInvocationId.0");
    sheet.code(&format!(
        "%mirror = AccessChain local*u32 %tile (ISub u64 {}:u64 @LocalInvocationId.0)",
        GROUP - 1
    ));
    let x = Writer {
        sheet: &mut sheet,
        names: 0,
    }
    .steps(&steps, "%a");

    let mut expected = Vec::new();
    for (rows, group) in sheet.rows.chunks(GROUP).zip(0..) {
        let mut model = Model {
            group,
            width: device.sub_group_size(),
            rows,
            x: rows.iter().map(|row| row[0] as u32).collect(),
        };
        model.run(&steps, &Vec::from_iter(0..GROUP));
        expected.extend(model.x);
    }
    sheet.by_item(&format!("IAdd u32 {x} {seed}:u32"), |item| {
        expected[item].wrapping_add(seed as u32)
    });
    sheet.check(device);
}

pub fn barriers_in_flow(device: &dyn Device) {
    seeds().for_each(|seed| check(device, seed, false, 1));
}

/// Lanes that part ways must all be back for the next collective after their ways join.
pub fn collectives_under_divergence(device: &dyn Device) {
    seeds().for_each(|seed| votes_with_seed(device, seed));
}

pub(in crate::cases) fn votes_with_seed(device: &dyn Device, seed: u64) {
    check(device, seed, true, 1);
}

/// Long enough to be cut into pieces between its barriers.
pub(super) fn long_program(device: &dyn Device, seed: u64) {
    check(device, seed, false, 8);
}
