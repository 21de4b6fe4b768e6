//! What hipRTC makes of SPIR-V's atomics. PCIe drops any but exchange, compare-and-swap and add.

use std::collections::BTreeSet;

use elf::ElfBytes;
use elf::endian::LittleEndian;
use ferrule_jit::{HipRtc, compile};

/// The top six bits of gfx9's instructions for global and generic addresses.
const FLAT: u32 = 0b11_0111;
/// Their atomic opcodes start here. Those for 64 bits repeat those for 32, this far on.
const FIRST_ATOMIC: u32 = 64;
const WIDE: u32 = 32;
const SWAP: u32 = 64;
const COMPARE_AND_SWAP: u32 = 65;
const ADD: u32 = 66;

/// Every atomic update of `bits` bits, on a pointer of this storage class and at this scope.
fn module(bits: u32, class: &str, scope: u32) -> Vec<u8> {
    let (int, float) = (format!("u{bits}"), format!("f{bits}"));
    let order = format!("{scope}:u32 0:u32");
    let on_integers = [
        "Exchange", "IAdd", "ISub", "UMin", "UMax", "SMin", "SMax", "And", "Or", "Xor",
    ];
    let updates = (on_integers.iter())
        .flat_map(|op| {
            ["%n", &format!("0:{int}")].map(|x| (op, &int, format!("%ints {order} {x}")))
        })
        .chain(
            ["IIncrement", "IDecrement"]
                .iter()
                .map(|op| (op, &int, format!("%ints {order}"))),
        )
        .chain(
            ["FAddEXT", "FMinEXT", "FMaxEXT"]
                .iter()
                .map(|op| (op, &float, format!("%floats {order} %x"))),
        );
    let body: String = (updates.enumerate())
        .map(|(at, (op, ty, operands))| format!("%old{at} = Atomic{op} {ty} {operands}\n"))
        .collect();
    kernel_cases::assemble(&format!(
        r#"EntryPoint 6 %main "main"
        Define %main void %ints={class}*{int} %floats={class}*{float} %n={int} %x={float}
        %start: {body}
        Return; FunctionEnd"#
    ))
}

/// The atomic opcodes in a gfx9 code object that may reach the bus, whatever their width.
fn atomics_in(code_object: &[u8]) -> BTreeSet<u32> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(code_object).unwrap();
    let text = file.section_header_by_name(".text").unwrap().unwrap();
    let (words, _) = file.section_data(&text).unwrap().0.as_chunks();
    (words.iter().copied().map(u32::from_le_bytes))
        .filter(|word| word >> 26 == FLAT)
        .filter_map(|word| (word >> 18 & 0x7F).checked_sub(FIRST_ATOMIC))
        .map(|opcode| FIRST_ATOMIC + opcode % WIDE)
        .collect()
}

#[test]
#[ignore = "needs hipRTC; tests/hip-oracle/run names it"]
fn only_what_pcie_carries_reaches_the_bus() {
    const SYSTEM: u32 = 0;
    const GROUP: u32 = 2;
    let compiler = HipRtc::new("gfx90a:sramecc+:xnack-", 64);
    let atomics = |bits, class, scope| {
        let executable = compile(&[&module(bits, class, scope)], &compiler).unwrap();
        atomics_in(&executable.code)
    };
    for (bits, scope) in [(32, GROUP), (64, SYSTEM)] {
        let carried = [SWAP, COMPARE_AND_SWAP, ADD].into();
        assert_eq!(atomics(bits, "global", scope), carried, "{bits} bits");
        assert_eq!(atomics(bits, "local", scope), [].into(), "{bits} bits");
    }
}
