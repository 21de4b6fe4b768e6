//! Tells whether a module can reach memory that its push constants do not name.
//!
//! A shader has no descriptors here, so it reaches memory only through physical pointers. Its own
//! variables are typed, and hold only pointers that it already had. So it is enough to look at each
//! instruction that yields a physical pointer, with no flow analysis. As in C, an index is taken to
//! stay within its allocation.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

/// One answer serves all of the module's entry points.
pub fn follows_stored_pointers(module: &Module) -> bool {
    let pointers = Pointers::of(module);
    let mut instructions = module.all_inst_iter();
    instructions.any(|instruction| pointers.may_gain_one(instruction))
}

struct Pointers<'a> {
    definitions: HashMap<Word, &'a Instruction>,
    /// The types of physical pointers, and of the composites that contain one.
    types: HashSet<Word>,
}

impl<'a> Pointers<'a> {
    fn of(module: &'a Module) -> Self {
        let physical = Operand::StorageClass(StorageClass::PhysicalStorageBuffer);
        let mut types = HashSet::new();
        // A type is declared before its use, if only by `OpTypeForwardPointer`.
        for declared in &module.types_global_values {
            let mut parts = declared.operands.iter().filter_map(Operand::id_ref_any);
            types.extend(match declared.class.opcode {
                Op::TypeForwardPointer => parts.next(),
                Op::TypePointer => declared
                    .result_id
                    .filter(|_| declared.operands.contains(&physical)),
                Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray | Op::TypeVector => declared
                    .result_id
                    .filter(|_| parts.any(|part| types.contains(&part))),
                _ => None,
            });
        }
        let definitions = module
            .all_inst_iter()
            .filter_map(|instruction| Some((instruction.result_id?, instruction)))
            .collect();
        Self { definitions, types }
    }

    /// Whether this may give the shader a pointer that does not stem from its push constants.
    fn may_gain_one(&self, instruction: &Instruction) -> bool {
        let operand = |index| self.operand(instruction, index);
        let is_own = |pointer| {
            use StorageClass::{Function, Private, PushConstant};
            matches!(self.class(pointer), Some(Function | Private | PushConstant))
        };
        match instruction.class.opcode {
            // These have no result, but can put a stored pointer in a variable.
            Op::CopyMemory | Op::CopyMemorySized => !operand(1).is_some_and(is_own),
            _ if !self.yields_pointer(instruction) => false,
            Op::Load => !operand(0).is_some_and(is_own),
            Op::Bitcast | Op::ConvertUToPtr => !operand(0)
                .is_some_and(|source| self.yields_pointer(source) || self.is_argument(source)),
            // These only pass on a pointer that another instruction gave.
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::CompositeConstruct
            | Op::CompositeExtract
            | Op::CompositeInsert
            | Op::CopyLogical
            | Op::CopyObject
            | Op::Function
            | Op::FunctionCall
            | Op::FunctionParameter
            | Op::Phi
            | Op::Select => false,
            _ => true,
        }
    }

    fn yields_pointer(&self, instruction: &Instruction) -> bool {
        let result_type = instruction.result_type;
        result_type.is_some_and(|id| self.types.contains(&id))
    }

    /// Whether a value is bytes of the push constants, unchanged.
    fn is_argument(&self, value: &Instruction) -> bool {
        let source = self.operand(value, 0);
        value.class.opcode == Op::Load
            && source.and_then(|pointer| self.class(pointer)) == Some(StorageClass::PushConstant)
    }

    fn class(&self, pointer: &Instruction) -> Option<StorageClass> {
        match self.definitions.get(&pointer.result_type?)?.operands[..] {
            [Operand::StorageClass(class), _] => Some(class),
            _ => None,
        }
    }

    fn operand(&self, instruction: &Instruction, index: usize) -> Option<&'a Instruction> {
        let id = instruction.operands.get(index)?.id_ref_any()?;
        self.definitions.get(&id).copied()
    }
}

#[cfg(test)]
mod tests {
    use rspirv::dr::Builder;
    use rspirv::spirv::FunctionControl;

    use super::*;

    /// A function under construction, with a 64-bit integer and a pointer to one as its types.
    struct Shader {
        code: Builder,
        long: Word,
        pointer: Word,
    }

    impl Shader {
        /// A place for a value of this type. A physical one comes from the push constants.
        fn place(&mut self, class: StorageClass, of: Word) -> Word {
            let place = self.code.type_pointer(None, class, of);
            match class {
                StorageClass::PhysicalStorageBuffer => self.load(StorageClass::PushConstant, place),
                _ => self.code.variable(place, None, class, None),
            }
        }

        fn load(&mut self, class: StorageClass, of: Word) -> Word {
            let place = self.place(class, of);
            self.code.load(of, None, place, None, []).unwrap()
        }

        fn convert(&mut self, address: Word) {
            let converted = self.code.convert_u_to_ptr(self.pointer, None, address);
            converted.unwrap();
        }
    }

    const ARGUMENTS: StorageClass = StorageClass::PushConstant;
    const MEMORY: StorageClass = StorageClass::PhysicalStorageBuffer;
    const VARIABLE: StorageClass = StorageClass::Function;

    fn follows(body: impl FnOnce(&mut Shader)) -> bool {
        let mut code = Builder::new();
        let (void, long) = (code.type_void(), code.type_int(64, 0));
        let pointer = code.type_pointer(None, MEMORY, long);
        let signature = code.type_function(void, []);
        code.begin_function(void, None, FunctionControl::NONE, signature)
            .unwrap();
        code.begin_block(None).unwrap();
        let mut shader = Shader {
            code,
            long,
            pointer,
        };
        body(&mut shader);
        shader.code.ret().unwrap();
        shader.code.end_function().unwrap();
        follows_stored_pointers(&shader.code.module())
    }

    #[test]
    fn a_loaded_pointer_counts_only_if_it_comes_from_memory() {
        for (class, expected) in [(ARGUMENTS, false), (VARIABLE, false), (MEMORY, true)] {
            let alone = follows(|shader| _ = shader.load(class, shader.pointer));
            let nested = follows(|shader| {
                let length = shader.code.constant_bit64(shader.long, 2);
                let array = shader.code.type_array(shader.pointer, length);
                let record = shader.code.type_struct([shader.long, array]);
                shader.load(class, record);
            });
            let copied = follows(|shader| {
                let [to, from] = [VARIABLE, class].map(|class| shader.place(class, shader.pointer));
                shader.code.copy_memory(to, from, None, None, []).unwrap();
            });
            assert_eq!([alone, nested, copied], [expected; 3], "{class:?}");
        }
    }

    #[test]
    fn a_pointer_that_is_declared_ahead_counts() {
        assert!(follows(|shader| {
            let next = shader.code.id();
            shader.code.type_forward_pointer(next, MEMORY);
            let node = shader.code.type_struct([next]);
            shader.code.type_pointer(Some(next), MEMORY, node);
            shader.load(MEMORY, node);
        }));
    }

    #[test]
    fn a_converted_integer_counts_unless_it_is_an_argument() {
        for (class, expected) in [(ARGUMENTS, false), (VARIABLE, true), (MEMORY, true)] {
            let converted = follows(|shader| {
                let address = shader.load(class, shader.long);
                shader.convert(address);
            });
            let cast = follows(|shader| {
                let word = shader.code.type_int(32, 0);
                let halves = shader.code.type_vector(word, 2);
                let address = shader.load(class, halves);
                shader.code.bitcast(shader.pointer, None, address).unwrap();
            });
            assert_eq!([converted, cast], [expected; 2], "{class:?}");
        }
    }

    #[test]
    fn a_computed_or_constant_address_counts() {
        assert!(follows(|shader| {
            let [left, right] = [(); 2].map(|()| shader.load(ARGUMENTS, shader.long));
            let sum = shader.code.i_add(shader.long, None, left, right).unwrap();
            shader.convert(sum);
        }));
        assert!(follows(|shader| {
            let address = shader.code.constant_bit64(shader.long, 4096);
            shader.convert(address);
        }));
        assert!(follows(|shader| {
            shader.code.constant_null(shader.pointer);
        }));
    }

    #[test]
    fn loaded_data_and_a_cast_between_pointers_do_not_count() {
        assert!(!follows(|shader| {
            shader.load(MEMORY, shader.long);
            let word = shader.code.type_int(32, 0);
            let words = shader.place(MEMORY, word);
            shader.code.bitcast(shader.pointer, None, words).unwrap();
        }));
    }
}
