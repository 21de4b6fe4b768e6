//! What is done to a module before it is linked.

use std::collections::HashMap;

use ferrule_compiler::framing;
pub use ferrule_compiler::framing::is_module;
use spirv::{Capability, Decoration, Op};
use ur_api::{Error, Result, ensure, error};

/// Whether a binary is SPIR-V that declares itself to be of the OpenCL flavour.
pub fn has_kernels(binary: &[u8]) -> bool {
    framing::words(binary).is_ok_and(|words| {
        let instructions = framing::instructions(&words).map_while(Result::ok);
        let mut capabilities = instructions.take_while(|inst| inst.op() == Some(Op::Capability));
        capabilities.any(|inst| inst.operands == [Capability::Kernel as u32])
    })
}

/// A copy of `module` in which these specialisation constants default to these values.
///
/// SYCL numbers each module's constants from 0, so their values must be fixed before a link.
pub fn specialise(module: &[u8], values: &[(u32, &[u8])]) -> Result<Vec<u8>> {
    let mut words = framing::words(module).map_err(broken)?;
    let constants = constants(&words)?;
    for &(id, value) in values {
        let found = constants.get(&id);
        for constant in
            found.ok_or_else(|| error!(INVALID_SPEC_ID, "no constant has the id {id}"))?
        {
            ensure!(
                value.len() == constant.size,
                INVALID_VALUE,
                "constant {id} has {} bytes, not {}",
                constant.size,
                value.len()
            );
            constant.set(&mut words, value);
        }
    }
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

struct Constant {
    /// The first word of its instruction.
    at: usize,
    size: usize,
    is_bool: bool,
}

impl Constant {
    fn set(&self, words: &mut [u32], value: &[u8]) {
        if self.is_bool {
            let op = match value {
                [0] => Op::SpecConstantFalse,
                _ => Op::SpecConstantTrue,
            };
            words[self.at] = 3 << 16 | op as u32;
            return;
        }
        for (word, bytes) in words[self.at + 3..].iter_mut().zip(value.chunks(4)) {
            let mut padded = [0; 4];
            padded[..bytes.len()].copy_from_slice(bytes);
            *word = u32::from_le_bytes(padded);
        }
    }
}

/// The constants that have each id. One that is malformed is left for the build to report.
fn constants(words: &[u32]) -> Result<HashMap<u32, Vec<Constant>>> {
    let (mut ids, mut sizes) = (HashMap::new(), HashMap::new());
    let mut constants = HashMap::<_, Vec<_>>::new();
    for inst in framing::instructions(words) {
        let inst = inst.map_err(broken)?;
        let at = inst.at;
        let mut note = |result, size, is_bool| {
            if let Some(id) = ids.get(&result) {
                let constant = Constant { at, size, is_bool };
                constants.entry(*id).or_default().push(constant);
            }
        };
        match (inst.op(), inst.operands) {
            (Some(Op::Decorate), &[target, what, id]) if what == Decoration::SpecId as u32 => {
                ids.insert(target, id);
            }
            (Some(Op::TypeInt | Op::TypeFloat), &[result, bits, ..]) => {
                sizes.insert(result, bits as usize / 8);
            }
            (Some(Op::SpecConstantTrue | Op::SpecConstantFalse), &[_, result]) => {
                note(result, 1, true);
            }
            (Some(Op::SpecConstant), &[ty, result, ref literal @ ..]) => match sizes.get(&ty) {
                Some(size) if size.div_ceil(4) == literal.len() => note(result, *size, false),
                _ => {}
            },
            (Some(Op::Function), _) => break,
            _ => {}
        }
    }
    Ok(constants)
}

fn broken(cause: ferrule_compiler::Error) -> Error {
    error!(INVALID_PROGRAM, "{cause}")
}

#[cfg(test)]
mod tests {
    use spirv::MAGIC_NUMBER;
    use ur_api::ur::Status;

    use super::*;

    /// A boolean with the id 7, a short with 8 and a long with 9.
    fn module(flag: Op, short: u32, long: [u32; 2], write: fn(u32) -> [u8; 4]) -> Vec<u8> {
        let spec_id = Decoration::SpecId as u32;
        let instructions: [(Op, &[u32]); 9] = [
            (Op::Decorate, &[4, spec_id, 7]),
            (Op::Decorate, &[5, spec_id, 8]),
            (Op::Decorate, &[6, spec_id, 9]),
            (Op::TypeBool, &[1]),
            (Op::TypeInt, &[2, 16, 0]),
            (Op::TypeInt, &[3, 64, 0]),
            (flag, &[1, 4]),
            (Op::SpecConstant, &[2, 5, short]),
            (Op::SpecConstant, &[3, 6, long[0], long[1]]),
        ];
        let mut words = vec![MAGIC_NUMBER, 0x10000, 0, 7, 0];
        for (op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | op as u32);
            words.extend(operands);
        }
        words.into_iter().flat_map(write).collect()
    }

    #[test]
    fn values_replace_defaults_in_either_byte_order() {
        let values: [(u32, &[u8]); 3] = [(7, &[1]), (8, &[1, 2]), (9, &[3, 0, 0, 0, 4, 0, 0, 0])];
        let expected = module(Op::SpecConstantTrue, 0x201, [3, 4], u32::to_le_bytes);
        for write in [u32::to_le_bytes, u32::to_be_bytes] {
            let plain = module(Op::SpecConstantFalse, 0xFFFF, [9, 9], write);
            assert_eq!(specialise(&plain, &values).unwrap(), expected);
        }
    }

    #[test]
    fn a_wrong_id_or_size_and_a_cut_module_are_refused() {
        let plain = module(Op::SpecConstantFalse, 0, [0, 0], u32::to_le_bytes);
        let status = |module, value| specialise(module, &[value]).unwrap_err().status();
        assert_eq!(status(&plain, (6, &[0])), Status::INVALID_SPEC_ID);
        assert_eq!(status(&plain, (8, &[0])), Status::INVALID_VALUE);
        for length in 0..plain.len() {
            assert!(specialise(&plain[..length], &[(9, &[0; 8])]).is_err());
        }
    }
}
