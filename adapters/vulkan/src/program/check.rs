//! Keeps from the driver, which trusts its input, what is not a compute shader that it can run.
//!
//! This checks the grammar, the ids and what the module asks of the device. It is no full validator.

use std::collections::HashSet;
use std::panic;

use ash::vk;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{AddressingModel, Capability, MAGIC_NUMBER, StorageClass};
use ur_api::Result;

use super::{pointers, refuse};
use crate::physical::Physical;

const HEADER_WORDS: usize = 5;
/// The limit that SPIR-V itself sets on ids.
const MOST_IDS: u32 = 0x3f_ffff;

/// The extensions of SPIR-V that need none of Vulkan 1.2's, or whose capabilities are checked.
const EXTENSIONS: [&str; 8] = [
    "SPV_EXT_physical_storage_buffer",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_float_controls",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
];

pub struct Module {
    pub words: Vec<u32>,
    pub parsed: dr::Module,
    pub follows_stored_pointers: bool,
}

pub fn parse(physical: &Physical, binary: &[u8]) -> Result<Module> {
    let module = read(binary)?;
    check_demands(physical, &module.parsed)?;
    check_ids(&module.parsed)?;
    Ok(module)
}

fn read(binary: &[u8]) -> Result<Module> {
    let (words, rest) = binary.as_chunks();
    let words: Vec<_> = words.iter().copied().map(u32::from_ne_bytes).collect();
    if words.first() != Some(&MAGIC_NUMBER) {
        refuse!(
            "the binary is not SPIR-V: it starts with \"{}\"",
            binary[..binary.len().min(16)].escape_ascii()
        );
    }
    if !rest.is_empty() {
        refuse!(
            "the SPIR-V is cut short: {} bytes are not whole words",
            binary.len()
        );
    }
    check_framing(&words)?;
    // The parser asserts on a few other malformations.
    let parsed = match panic::catch_unwind(|| dr::load_words(&words)) {
        Ok(Ok(parsed)) => parsed,
        Ok(Err(why)) => refuse!("the SPIR-V is malformed: {why}"),
        Err(_) => refuse!("the SPIR-V is malformed"),
    };
    Ok(Module {
        follows_stored_pointers: pointers::follows_stored_pointers(&parsed),
        words,
        parsed,
    })
}

pub fn version(module: &dr::Module) -> (u8, u8) {
    module
        .header
        .as_ref()
        .map_or((0, 0), dr::ModuleHeader::version)
}

/// The parser would read past the end for an instruction that claims to go on there.
fn check_framing(words: &[u32]) -> Result<()> {
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let length = (first >> 16) as usize;
        if length == 0 || at + length > words.len() {
            refuse!(
                "the SPIR-V is malformed or cut short: the instruction at word {at} has {length} words"
            );
        }
        at += length;
    }
    Ok(())
}

fn check_demands(physical: &Physical, module: &dr::Module) -> Result<()> {
    let newest = if physical.properties.api_version >= vk::API_VERSION_1_3 {
        6
    } else {
        5
    };
    let (major, minor) = version(module);
    if major != 1 || minor > newest {
        refuse!("the module is SPIR-V {major}.{minor}, and the device takes 1.0 to 1.{newest}");
    }
    let opencl = [Operand::Capability(Capability::Kernel)];
    if module
        .capabilities
        .iter()
        .any(|capability| capability.operands == opencl)
    {
        refuse!("the module is the OpenCL flavour of SPIR-V, not a compute shader");
    }
    if module.memory_model.is_none() || module.capabilities.is_empty() {
        refuse!("the module declares no memory model or no capability");
    }
    for operand in module
        .global_inst_iter()
        .flat_map(|instruction| &instruction.operands)
    {
        match *operand {
            Operand::Capability(capability) if !offers(physical, capability) => {
                refuse!("the device does not offer the capability {capability:?}")
            }
            Operand::AddressingModel(
                model @ (AddressingModel::Physical32 | AddressingModel::Physical64),
            ) => {
                refuse!("a shader cannot have the addressing model {model:?}")
            }
            Operand::StorageClass(
                class @ (StorageClass::Uniform
                | StorageClass::UniformConstant
                | StorageClass::StorageBuffer),
            ) => {
                refuse!(
                    "the module binds a descriptor ({class:?}): pass buffer addresses in push constants instead"
                )
            }
            _ => {}
        }
    }
    let declared = module.extensions.iter().chain(&module.ext_inst_imports);
    for operand in declared.flat_map(|declaration| &declaration.operands) {
        if let Operand::LiteralString(name) = operand
            && name != "GLSL.std.450"
            && !EXTENSIONS.contains(&&**name)
        {
            refuse!("the extension {name:?} is not supported");
        }
    }
    Ok(())
}

fn offers(physical: &Physical, capability: Capability) -> bool {
    use vk::SubgroupFeatureFlags as Subgroup;
    let operations = match capability {
        Capability::GroupNonUniform => Subgroup::BASIC,
        Capability::GroupNonUniformVote => Subgroup::VOTE,
        Capability::GroupNonUniformArithmetic => Subgroup::ARITHMETIC,
        Capability::GroupNonUniformBallot => Subgroup::BALLOT,
        Capability::GroupNonUniformShuffle => Subgroup::SHUFFLE,
        Capability::GroupNonUniformShuffleRelative => Subgroup::SHUFFLE_RELATIVE,
        Capability::GroupNonUniformClustered => Subgroup::CLUSTERED,
        Capability::GroupNonUniformQuad => Subgroup::QUAD,
        _ => return physical.features.allow(capability),
    };
    let subgroups: vk::PhysicalDeviceSubgroupProperties = physical.query();
    subgroups.supported_operations.contains(operations)
}

/// Each id is within the bound and defined once, which also catches a module that was cut short.
fn check_ids(module: &dr::Module) -> Result<()> {
    let bound = module.header.as_ref().map_or(0, |header| header.bound);
    if bound > MOST_IDS {
        refuse!("the module claims {bound} ids");
    }
    let mut defined = HashSet::new();
    for id in module
        .all_inst_iter()
        .filter_map(|instruction| instruction.result_id)
    {
        if !(1..bound).contains(&id) || !defined.insert(id) {
            refuse!("%{id} is defined twice, or is beyond the bound of {bound}");
        }
    }
    for instruction in module.all_inst_iter() {
        let mut used = instruction
            .operands
            .iter()
            .filter_map(Operand::id_ref_any)
            .chain(instruction.result_type);
        if let Some(id) = used.find(|id| !defined.contains(id)) {
            refuse!(
                "Op{} uses %{id}, which is never defined",
                instruction.class.opname
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::reflect;
    use super::*;

    #[test]
    fn a_fuzzed_shader_is_refused_or_understood() {
        let samples: [&[u8]; 2] = [
            include_bytes!("../../../../tests/matrix/kernels/vulkan/reverse.spv"),
            include_bytes!("../../../../tests/matrix/kernels/vulkan/locate.spv"),
        ];
        ferrule_fuzz::fuzz(&samples, |binary| {
            let reflect = |module: Module| {
                check_ids(&module.parsed).and_then(|()| reflect::entry_points(&module.parsed))
            };
            read(binary).and_then(reflect).is_ok()
        });
    }
}
