//! Graphs of short blocks, as an optimiser leaves them: two branches may share an arm, both sides of
//! one may lead to the same block, and a loop is tested at its end, on either side of the branch.

use fastrand::Rng;

use super::seeds;
use crate::sheet::Sheet;
use crate::{Device, Shape};

/// More than one mask has lanes for.
const GROUP: u32 = 83;
/// How often a work-item may go back.
const TURNS: u32 = 12;

/// One work-item. `x` and `y` are its own, `u` is the same for all until they part ways, and `at`
/// counts from its id. All are private variables but `word`, which is in local memory.
struct Item {
    inputs: [u32; 3],
    x: u32,
    y: u32,
    u: u32,
    at: u32,
    word: u32,
}

/// Code in which `#` stands for the block's number, and its model.
type Statement = (&'static str, fn(&mut Item, u32));
type Test = (&'static str, fn(&Item, u32) -> bool);

/// The first two are all that `light_branches` does.
const STATEMENTS: [Statement; 9] = [
    ("Store %y (IAdd u32 %b #:u32)", |it, id| {
        it.y = it.inputs[1].wrapping_add(id)
    }),
    (
        "Store %x (IAdd u32 (IMul u32 (Load u32 %x) 31:u32) (Load u32 %y))",
        |it, _| it.x = it.x.wrapping_mul(31).wrapping_add(it.y),
    ),
    ("Store %y (Load u32 %x)", |it, _| it.y = it.x),
    ("Store %y (Load u32 %u)", |it, _| it.y = it.u),
    ("Store %y (Load u32 %at)", |it, _| it.y = it.at),
    ("Store %at (IAdd u32 (Load u32 %at) 5:u32)", |it, _| {
        it.at = it.at.wrapping_add(5)
    }),
    ("Store %at (IAdd u32 %me (Load u32 %u))", |it, _| {
        it.at = it.inputs[2].wrapping_add(it.u)
    }),
    (
        "Store %u (IAdd u32 (IMul u32 (Load u32 %u) 77:u32) 1:u32)",
        |it, _| it.u = it.u.wrapping_mul(77).wrapping_add(1),
    ),
    (
        "Store %y (Load u32 %word); Store %word (Load u32 %x)",
        |it, _| it.y = std::mem::replace(&mut it.word, it.x),
    ),
];

/// The first is the only one of `light_branches`.
const TESTS: [Test; 4] = [
    (
        "INotEqual bool (BitwiseAnd u32 (ShiftRightLogical u32 %a (UMod u32 #:u32 32:u32)) 1:u32) 0:u32",
        |it, id| it.inputs[0] >> (id % 32) & 1 == 1,
    ),
    (
        "INotEqual bool (UMod u32 (Load u32 %x) 3:u32) 0:u32",
        |it, _| it.x % 3 != 0,
    ),
    (
        "INotEqual bool (UMod u32 (Load u32 %u) 3:u32) 0:u32",
        |it, _| it.u % 3 != 0,
    ),
    ("ULessThan bool (Load u32 %at) 60:u32", |it, _| it.at < 60),
];

struct Block {
    body: Vec<Statement>,
    /// Where to go if a test holds, and whether the branch has that side second.
    branch: Option<(Test, usize, bool)>,
    otherwise: usize,
}

/// Branches around little or no arithmetic, which the CPU turns into selects.
pub fn light_branches(device: &dyn Device) {
    const BLOCKS: usize = 60;
    for mut random in seeds().map(Rng::with_seed) {
        let block = |id: usize| {
            let onward = [(); 2].map(|()| BLOCKS.min(id + 1 + usize::from(random.u8(..3) == 0)));
            let statement = [None, Some(0), Some(0), Some(1)][random.usize(..4)];
            Block {
                body: Vec::from_iter(statement.map(|at| STATEMENTS[at])),
                branch: random.bool().then_some((TESTS[0], onward[0], false)),
                otherwise: onward[1],
            }
        };
        check(device, &Vec::from_iter((0..BLOCKS).map(block)));
    }
}

/// Loops with one entry, which the CPU can run under masks.
pub fn natural_loops(device: &dyn Device) {
    const BLOCKS: usize = 12;
    for mut random in seeds().map(Rng::with_seed) {
        let header = |id: usize| {
            let reach = [0, 0, 1, 2, 5][random.usize(..5)];
            (random.u8(..3) == 0).then_some(id.saturating_sub(reach))
        };
        let headers = Vec::from_iter((0..BLOCKS).map(header));
        let skips_a_header = |from: usize, to: usize| {
            let mut later = headers.iter().skip(to).flatten();
            later.any(|header| (from + 1..to).contains(header))
        };
        let block = |id: usize| {
            let onward = Some(random.usize(id + 1..=BLOCKS.min(id + 4)))
                .filter(|&to| !skips_a_header(id, to) && random.bool());
            let (test, is_second) = (TESTS[random.usize(..TESTS.len())], random.bool());
            Block {
                body: (0..random.u8(..5))
                    .map(|_| STATEMENTS[random.usize(..STATEMENTS.len())])
                    .collect(),
                branch: headers[id].or(onward).map(|to| (test, to, is_second)),
                otherwise: id + 1,
            }
        };
        check(device, &Vec::from_iter((0..BLOCKS).map(block)));
    }
}

fn check(device: &dyn Device, blocks: &[Block]) {
    let mut s = Sheet::shaped(Shape::line(2, GROUP as usize));
    s.declarations = format!("%words = Variable local*u32[{GROUP}] Workgroup");
    s.variables = (["x", "y", "u", "at", "turns"].iter())
        .map(|name| format!("%{name} = Variable private*u32 Function\n"))
        .collect();
    s.code(
        "%me = UConvert u32 @LocalInvocationId.0; %word = AccessChain local*u32 %words %me; Store %word %b
        Store %x %a; Store %y %b; Store %u (UConvert u32 @WorkgroupId.0); Store %at %me; Store %turns 0:u32
        Branch %b0",
    );
    for (id, block) in blocks.iter().enumerate() {
        s.code(&code(id, block).replace('#', &id.to_string()));
    }
    s.code(&format!("%b{}:", blocks.len()));
    let result = ["y", "u", "at", "word"]
        .iter()
        .fold("Load u32 %x".into(), |sum, name| {
            format!("IAdd u32 (IMul u32 ({sum}) 7:u32) (Load u32 %{name})")
        });
    let rows = s.rows.clone();
    s.by_item(&result, |item| {
        let [a, b, _] = rows[item].map(|input| input as u32);
        run(blocks, [a, b, item as u32 % GROUP], item as u32 / GROUP)
    });
    s.check(device);
}

fn code(id: usize, block: &Block) -> String {
    let mut lines = vec!["%b#:".to_owned()];
    lines.extend(block.body.iter().map(|&(code, _)| code.into()));
    let otherwise = block.otherwise;
    let Some(((test, _), to, is_second)) = block.branch else {
        return format!("{}\nBranch %b{otherwise}", lines.join("\n"));
    };
    let mut test = test.to_owned();
    if to <= id {
        lines.push("Store %turns (IAdd u32 (Load u32 %turns) 1:u32)".into());
        test = format!("LogicalAnd bool ({test}) (ULessThan bool (Load u32 %turns) {TURNS}:u32)");
    }
    lines.push(match is_second {
        false => format!("BranchConditional ({test}) %b{to} %b{otherwise}"),
        true => format!("BranchConditional (LogicalNot bool ({test})) %b{otherwise} %b{to}"),
    });
    lines.join("\n")
}

/// `inputs` ends with the local id.
fn run(blocks: &[Block], inputs: [u32; 3], group: u32) -> u32 {
    let [x, y, at] = inputs;
    let mut it = Item {
        inputs,
        x,
        y,
        u: group,
        at,
        word: y,
    };
    let (mut id, mut turns) = (0, 0);
    while let Some(block) = blocks.get(id) {
        (block.body.iter()).for_each(|(_, model)| model(&mut it, id as u32));
        let taken = block.branch.filter(|&((_, holds), to, _)| {
            turns += u32::from(to <= id);
            holds(&it, id as u32) && (to > id || turns < TURNS)
        });
        id = taken.map_or(block.otherwise, |(_, to, _)| to);
    }
    let mix = |sum: u32, part| sum.wrapping_mul(7).wrapping_add(part);
    [it.y, it.u, it.at, it.word].into_iter().fold(it.x, mix)
}
