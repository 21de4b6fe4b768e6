//! Variables: their initial values, and those that never reach memory.

use fastrand::Rng;

use crate::sheet::Sheet;
use crate::{Device, Shape};

/// One instruction holds 65,535 words, so a longer composite goes on in the next.
pub fn continued_composites(device: &dyn Device) {
    const LENGTH: u64 = 65536;
    let entry = |at: u64| at * at % 251;
    let entries = |range: std::ops::Range<u64>| {
        range
            .map(|at| format!(" {}:u8", entry(at)))
            .collect::<String>()
    };
    let mut s = Sheet::shaped(Shape::line(2, 40));
    // Whatever they name is declared first, as nothing may come between the parts.
    s.declarations = format!(
        "%named = ConstantComposite u8[251]{}; %named_too = ConstantComposite {{u16,u32,u64}} 1:u16 2:u32 3:u64
        %entries = ConstantComposite u8[{LENGTH}]{}; ConstantCompositeContinuedINTEL{}
        %table = Variable constant*u8[{LENGTH}] UniformConstant %entries
        %triple = TypeStruct u16; TypeStructContinuedINTEL u32; TypeStructContinuedINTEL u64
        %fixed = SpecConstantComposite %triple 1:u16 2:u32; SpecConstantCompositeContinuedINTEL 3:u64",
        entries(0..251),
        entries(0..LENGTH - 4),
        entries(LENGTH - 4..LENGTH)
    );
    let look_up = |index| format!("Load u8 (AccessChain constant*u8 %table {index})");
    s.bits(&look_up("(UMod u32 %a 65536:u32)"), |[a, ..]| {
        entry(a % LENGTH)
    });
    s.bits(&look_up("65535:u32"), |_| entry(LENGTH - 1));
    s.bits("CompositeExtract u64 %fixed 2", |_| 3);
    s.code("%made = CompositeConstruct %triple 1:u16; CompositeConstructContinuedINTEL %b %i");
    s.bits("CompositeExtract u32 %made 1", |[_, b, _]| b);
    s.check(device);
}

/// Every group begins with the initial values, whatever the one before it left.
pub fn local_initialisers(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(50, 20));
    s.declarations = "%tile = Variable local*u32[63] Workgroup (ConstantNull u32[63])
        %few = Variable local*u8[3] Workgroup (ConstantComposite u8[3] 7:u8 8:u8 9:u8)"
        .into();
    s.code(
        "%cell = AccessChain local*u32 %tile (UMod u32 %a 63:u32); %byte = AccessChain local*u8 %few (UMod u32 %b 3:u32)",
    );
    s.bits("Load u32 %cell", |_| 0);
    s.bits("Load u8 %byte", |[_, b, _]| 7 + b % 3);
    s.code("ControlBarrier 2:u32 2:u32 272:u32; Store %cell 5:u32; Store %byte 5:u8; ControlBarrier 2:u32 2:u32 272:u32");
    s.bits("Load u32 %cell", |_| 5);
    s.check(device);
}

/// A GPU faults if one of its atomic instructions is aimed at private memory.
pub fn private_atomics(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.variables = "%cells = Variable private*u32[2] Function".into();
    s.code(
        "%cell = AccessChain private*u32 %cells (BitwiseAnd u32 %c 1:u32)
        %generic = PtrCastToGeneric generic*u32 %cell; AtomicStore %cell 2:u32 0:u32 %a",
    );
    s.bits("AtomicUMax u32 %generic 1:u32 0:u32 %b", |[a, ..]| a);
    let swap = "AtomicCompareExchange u32 %cell 1:u32 0:u32 0:u32 7:u32 %b";
    s.bits(swap, |[a, b, _]| a.max(b));
    s.bits("AtomicExchange u32 %cell 1:u32 0:u32 %c", |[a, b, _]| {
        if a > b { a } else { 7 }
    });
    s.bits("AtomicLoad u32 %generic 1:u32 0:u32", |[.., c]| c);
    s.check(device);
}

/// They are more than NVIDIA's Vulkan driver allows a work-item, and a launch has more than one stack holds.
pub fn large_variables(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape {
        dimensions: 3,
        groups: [3, 5, 4],
        group_size: [15, 4, 4],
        offset: [0; 3],
    });
    s.variables =
        "%words = Variable private*u32[3001] Function; %longs = Variable private*u64[1000] Function
        %few = Variable private*u32[2] Function"
            .into();
    let cells = |[word, long]: [&str; 2]| {
        let word = format!("(AccessChain private*u32 %words {word})");
        (word, format!("(AccessChain private*u64 %longs {long})"))
    };
    let (word, long) = cells(["(UMod u32 %a 3000:u32)", "(UMod u32 %b 999:u32)"]);
    let (last_word, last_long) = cells(["3000:u32", "999:u32"]);
    let small = "(AccessChain private*u32 %few (BitwiseAnd u32 %c 1:u32))";
    // The barrier keeps a load from being answered by the store before it.
    s.code(&format!(
        "Store {word} %b; Store {long} (Not u64 %i); Store {small} %a; Store {last_word} %c; Store {last_long} %i
        %byte = PtrAccessChain private*u8 (Bitcast private*u8 {word}) 1:u64; Store %byte 7:u8
        ControlBarrier 2:u32 2:u32 272:u32"
    ));
    s.bits(&format!("Load u32 {word}"), |[_, b, _]| b & !0xff00 | 0x700);
    s.bits(
        "Load u8 (PtrAccessChain private*u8 %byte 2:u64)",
        |[_, b, _]| b >> 24,
    );
    s.by_item(&format!("Load u64 {long}"), |item| !(item as u64));
    s.bits(&format!("Load u32 {small}"), |[a, ..]| a);
    s.bits(&format!("Load u32 {last_word}"), |[.., c]| c);
    s.by_item(&format!("Load u64 {last_long}"), |item| item as u64);
    s.check(device);
}

const BYTES: usize = 24;

/// A random access to one of three variables, under a condition that is a bit of `%c`.
struct Access {
    bit: u32,
    to: (usize, usize),
    /// With none, it stores a part of `%a`.
    from: Option<(usize, usize)>,
    size: usize,
}

/// Unoptimised code reads and writes its variables in pieces of any size, often through an address
/// that is itself in a variable. The third is also indexed, and so stays in memory.
pub fn promoted_variables(device: &dyn Device) {
    for seed in super::flow::seeds() {
        let mut random = Rng::with_seed(seed);
        let mut access = |_| {
            let size = [1, 2, 4, 8, 3, 12, 16][random.usize(..7)];
            let mut place = || (random.usize(..3), random.usize(..=BYTES - size));
            let (to, from) = (place(), place());
            let stores = matches!(size, 1 | 2 | 4 | 8) && random.bool();
            Access {
                bit: random.u32(..40),
                to,
                from: (!stores).then_some(from),
                size,
            }
        };
        let distinct = |access: &Access| access.from.is_none_or(|from| from.0 != access.to.0);
        let accesses: Vec<_> = (0..30).map(&mut access).filter(distinct).collect();

        let mut s = Sheet::shaped(Shape::line(2, 40));
        s.declarations = "%zeros = ConstantNull u64[3]".into();
        for v in 0..3 {
            s.variables += &format!(
                "%v{v} = Variable private*u64[3] Function %zeros; %p{v} = Variable private*private*u8 Function\n"
            );
            s.code(&format!("Store %p{v} (Bitcast private*u8 %v{v})"));
        }
        s.code(
            "%wide = IMul u64 (UConvert u64 %a) 11400714819323198485:u64; %bits = Not u64 (UConvert u64 %c)
            Store (AccessChain private*u64 %v2 (UMod u32 %b 3:u32)) 0:u64
            Branch %top; %top: Branch %loop; %loop: %first = Phi bool true %top false %latch",
        );
        accesses
            .iter()
            .enumerate()
            .for_each(|(n, access)| s.code(&access.code(n)));
        s.code("Branch %latch; %latch: BranchConditional %first %loop %done; %done:");
        for (v, word) in (0..3).flat_map(|v| (0..3).map(move |word| (v, word))) {
            s.bits(
                &format!("Load u64 (AccessChain private*u64 %v{v} {word}:u32)"),
                |[a, _, c]| {
                    let mut memory = [[0; BYTES]; 3];
                    let twice = accesses.iter().chain(&accesses);
                    for access in twice.filter(|access| !c >> access.bit & 1 == 1) {
                        access.run(&mut memory, a.wrapping_mul(11400714819323198485));
                    }
                    u64::from_le_bytes(memory[v].as_chunks().0[word])
                },
            );
        }
        s.check(device);
    }
}

impl Access {
    fn code(&self, n: usize) -> String {
        let address = |(v, offset)| {
            format!("(PtrAccessChain private*u8 (Load private*u8 %p{v}) {offset}:u64)")
        };
        let (to, size, ty) = (address(self.to), self.size, format!("u{}", 8 * self.size));
        let typed = |address| format!("(Bitcast private*{ty} {address})");
        let work = match self.from.map(address) {
            None => format!("Store {} (UConvert {ty} %wide) 2 1", typed(to)),
            Some(from) if matches!(size, 4 | 8) => {
                format!("Store {} (Load {ty} {} 2 1) 2 1", typed(to), typed(from))
            }
            Some(from) => format!("CopyMemorySized {to} {from} {size}:u64"),
        };
        format!(
            "BranchConditional (IEqual bool (BitwiseAnd u64 %bits {}:u64) 0:u64) %next{n} %do{n}
            %do{n}: {work}; Branch %next{n}; %next{n}:",
            1u64 << self.bit
        )
    }

    fn run(&self, memory: &mut [[u8; BYTES]; 3], stored: u64) {
        let bytes = match self.from {
            Some((v, offset)) => memory[v][offset..].to_vec(),
            None => stored.to_le_bytes().to_vec(),
        };
        memory[self.to.0][self.to.1..][..self.size].copy_from_slice(&bytes[..self.size]);
    }
}
