//! Counted loops that work-items leave at different times, by `break`, `continue` and `return`.
//! Each has a value `x` of its own, and `u`, which is the same for all until they part ways.

use fastrand::Rng;

use super::seeds;
use crate::sheet::Sheet;
use crate::{Device, Shape};

/// More than one mask has lanes for.
const GROUP: u32 = 83;
const COMPARISONS: [&str; 6] = [
    "ULessThan",
    "UGreaterThan",
    "SLessThanEqual",
    "SGreaterThanEqual",
    "IEqual",
    "INotEqual",
];

#[derive(Clone, Copy)]
enum Test {
    Uniform,
    Data,
    /// One of the comparisons, of the innermost counter and a limit, both plus a bias that may wrap.
    Index(usize, u32, u32),
}

enum Step {
    Stir,
    StirUniform,
    /// Reads a table at the innermost counter.
    Read,
    /// Reads it at `x`, and adds some floats.
    Gather,
    /// Trades `x` with the work-item's own word of memory.
    Swap,
    If(Test, Vec<Step>, Vec<Step>),
    /// Whether it counts from the local id, its stride, and its body. It ends at the group's size.
    /// After an even stride the counter is used, and otherwise the next loop may follow at once.
    Loop(bool, u32, Vec<Step>),
    Leave(Test, Jump),
}

/// Loops are numbered from the outermost.
#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Break(usize),
    Continue(usize),
    Return,
}

fn generate(random: &mut Rng, depth: u32, loops: usize) -> Vec<Step> {
    let step = |random: &mut Rng| {
        let bias = [0, 40u32.wrapping_neg(), (1 << 31) - 40][random.usize(..3)];
        let index = Test::Index(random.usize(..COMPARISONS.len()), bias, random.u32(..GROUP));
        let test = [Test::Uniform, Test::Data, index][random.usize(..3)];
        match random.u8(..14) {
            0..3 if depth > 0 => Step::If(
                test,
                generate(random, depth - 1, loops),
                generate(random, depth - 1, loops),
            ),
            3..6 if depth > 0 => Step::Loop(
                random.bool(),
                random.u32(11..40),
                generate(random, depth - 1, loops + 1),
            ),
            0 | 6 if loops > 0 => Step::Leave(test, Jump::Break(random.usize(..loops))),
            1 | 7 if loops > 0 => Step::Leave(test, Jump::Continue(random.usize(..loops))),
            8 if random.u8(..4) == 0 => Step::Leave(test, Jump::Return),
            2 | 9 => Step::StirUniform,
            3 | 10 => Step::Read,
            11 => Step::Gather,
            12 => Step::Swap,
            _ => Step::Stir,
        }
    };
    (0..=depth.max(1)).map(|_| step(random)).collect()
}

struct Writer<'a> {
    sheet: &'a mut Sheet,
    names: usize,
    loops: Vec<String>,
}

impl Writer<'_> {
    fn counter(&self) -> String {
        (self.loops.last()).map_or("%me".into(), |name| format!("{name}at"))
    }

    fn test(&self, test: Test) -> String {
        match test {
            Test::Uniform => "(IEqual bool (UMod u32 (Load u32 %u) 3:u32) 0:u32)".into(),
            Test::Data => "(IEqual bool (UMod u32 (Load u32 %x) 5:u32) 0:u32)".into(),
            Test::Index(comparison, bias, limit) => {
                let (comparison, limit) = (COMPARISONS[comparison], limit.wrapping_add(bias));
                format!(
                    "({comparison} bool (IAdd u32 {} {bias}:u32) {limit}:u32)",
                    self.counter()
                )
            }
        }
    }

    fn steps(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.step(step));
    }

    fn step(&mut self, step: &Step) {
        self.names += 1;
        let n = format!("%s{}", self.names);
        let stir =
            |with: &str| format!("Store %x (IAdd u32 (IMul u32 (Load u32 %x) 31:u32) {with})");
        let read = |at: &str| format!("(Load u32 (AccessChain local*u32 %table {at}))");
        let code = match step {
            Step::Stir => stir("(Load u32 %u)"),
            Step::StirUniform => "Store %u (IAdd u32 (IMul u32 (Load u32 %u) 77:u32) 1:u32)".into(),
            Step::Read => stir(&read(&self.counter())),
            Step::Gather => {
                let float = format!(
                    "{n} = ConvertUToF f32 {}",
                    read(&format!("(UMod u32 (Load u32 %x) {GROUP}:u32)"))
                );
                format!(
                    "{float}; {}",
                    stir(&format!(
                        "(ConvertFToU u32 (FAdd f32 (FAdd f32 {n} {n}) {n}))"
                    ))
                )
            }
            Step::Swap => format!("{n} = Load u32 %word; Store %word (Load u32 %x); Store %x {n}"),
            Step::If(test, then, otherwise) => {
                self.sheet.code(&format!(
                    "BranchConditional {} {n}then {n}else; {n}then:",
                    self.test(*test)
                ));
                self.steps(then);
                // Both arms work out the same index, as LLVM has them do.
                let index = format!(
                    "Store %index (IAdd u32 (IMul u32 {} 3:u32) 1:u32)",
                    self.counter()
                );
                self.sheet
                    .code(&format!("{index}; Branch {n}join; {n}else:"));
                self.steps(otherwise);
                format!(
                    "{index}; Branch {n}join; {n}join: {}",
                    stir("(Load u32 %index)")
                )
            }
            Step::Loop(is_from_id, stride, body) => {
                let start = if *is_from_id { "%me" } else { "0:u32" };
                self.sheet.code(&format!(
                    "Branch {n}entry; {n}entry: Branch {n}head; {n}head: {n}at = Phi u32 {start} {n}entry {n}next {n}latch
                    BranchConditional (ULessThan bool {n}at {GROUP}:u32) {n}body {n}exit; {n}body:"
                ));
                self.loops.push(n.clone());
                self.steps(body);
                self.loops.pop();
                let result = match stride % 2 {
                    0 => stir(&format!("{n}at")),
                    _ => String::new(),
                };
                format!(
                    "Branch {n}latch; {n}latch: {n}next = IAdd u32 {n}at {stride}:u32; Branch {n}head; {n}exit: {result}"
                )
            }
            Step::Leave(test, jump) => {
                let target = match *jump {
                    Jump::Break(level) => format!("{}exit", self.loops[level]),
                    Jump::Continue(level) => format!("{}latch", self.loops[level]),
                    Jump::Return => "%end".into(),
                };
                format!(
                    "BranchConditional {} {target} {n}stay; {n}stay:",
                    self.test(*test)
                )
            }
        };
        self.sheet.code(&code);
    }
}

/// One work-item.
struct Model {
    id: u32,
    x: u32,
    u: u32,
    word: u32,
}

impl Model {
    fn holds(&self, test: Test, counter: u32) -> bool {
        match test {
            Test::Uniform => self.u.is_multiple_of(3),
            Test::Data => self.x.is_multiple_of(5),
            Test::Index(comparison, bias, limit) => {
                let [a, b] = [counter, limit].map(|side| side.wrapping_add(bias));
                [
                    a < b,
                    a > b,
                    a as i32 <= b as i32,
                    a as i32 >= b as i32,
                    a == b,
                    a != b,
                ][comparison]
            }
        }
    }

    fn stir(&mut self, with: u32) {
        self.x = self.x.wrapping_mul(31).wrapping_add(with);
    }

    fn run(&mut self, steps: &[Step], loops: usize, counter: u32) -> Result<(), Jump> {
        for step in steps {
            match step {
                Step::Stir => self.stir(self.u),
                Step::StirUniform => self.u = self.u.wrapping_mul(77).wrapping_add(1),
                Step::Read => self.stir(counter * counter),
                Step::Gather => self.stir(3 * (self.x % GROUP).pow(2)),
                Step::Swap => std::mem::swap(&mut self.x, &mut self.word),
                Step::If(test, then, otherwise) => {
                    let holds = self.holds(*test, counter);
                    self.run(if holds { then } else { otherwise }, loops, counter)?;
                    self.stir(3 * counter + 1);
                }
                Step::Loop(is_from_id, stride, body) => {
                    let mut at = if *is_from_id { self.id } else { 0 };
                    while at < GROUP {
                        match self.run(body, loops + 1, at) {
                            Err(jump) if jump == Jump::Break(loops) => break,
                            Err(jump) if jump != Jump::Continue(loops) => return Err(jump),
                            _ => at += stride,
                        }
                    }
                    if stride % 2 == 0 {
                        self.stir(at);
                    }
                }
                Step::Leave(test, jump) if self.holds(*test, counter) => return Err(*jump),
                Step::Leave(..) => {}
            }
        }
        Ok(())
    }
}

/// It is here for how the CPU runs a group.
pub fn loops_with_many_exits(device: &dyn Device) {
    for seed in 0..2 * seeds().end {
        let steps = generate(&mut Rng::with_seed(seed), 3, 0);
        let mut sheet = Sheet::shaped(Shape::line(3, GROUP as usize));
        sheet.declarations = format!(
            "%table = Variable local*u32[{GROUP}] Workgroup; %words = Variable local*u32[{GROUP}] Workgroup"
        );
        sheet.variables = "%x = Variable private*u32 Function; %u = Variable private*u32 Function
 %index = Variable private*u32 Function"
            .into();
        // A kernel that asks about sub-groups has other lane groups.
        let zero = ["0:u32", "(ShiftRightLogical u32 @SubgroupId 8:u32)"][seed as usize % 2];
        sheet.code(&format!(
            "%me = UConvert u32 @LocalInvocationId.0; %word = AccessChain local*u32 %words %me; Store %word %b
            Store %x %a; Store %u (IAdd u32 (UConvert u32 @WorkgroupId.0) {zero})
            Store (AccessChain local*u32 %table %me) (IMul u32 %me %me); ControlBarrier 2:u32 2:u32 272:u32"
        ));
        let mut writer = Writer {
            sheet: &mut sheet,
            names: 0,
            loops: Vec::new(),
        };
        writer.steps(&steps);
        sheet.code("Branch %end; %end:");

        let rows = sheet.rows.clone();
        let result = format!(
            "BitwiseXor u32 (IAdd u32 (Load u32 %x) (Load u32 %u)) (IAdd u32 (Load u32 %word) {seed}:u32)"
        );
        sheet.by_item(&result, |item| {
            let (id, u) = (item as u32 % GROUP, item as u32 / GROUP);
            let [x, word, _] = rows[item].map(|input| input as u32);
            let mut model = Model { id, x, u, word };
            let _returned_early = model.run(&steps, 0, id);
            model.x.wrapping_add(model.u) ^ model.word.wrapping_add(seed as u32)
        });
        sheet.check(device);
    }
}
