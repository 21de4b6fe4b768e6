//! How C names and types are spelt in Rust.

use heck::{ToSnakeCase, ToUpperCamelCase};

use super::header::{Enum, Type, Variable};

/// `ur_mem_flag_t` and `ur_mem_flags_t` become `MemFlags`; `ur_mem_dditable_t` becomes `MemTable`.
pub fn type_name(c_name: &str) -> String {
    let name = match c_name {
        "void" => "c_void",
        "char" => "c_char",
        "int" => "c_int",
        "bool" => "bool",
        "float" => "f32",
        "int32_t" => "i32",
        "uint8_t" => "u8",
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        "size_t" | "uintptr_t" => "usize",
        "ur_result_t" => "Status",
        "ur_command_t" => "CommandType",
        _ => {
            return stem(&c_name.replace("_flag_t", "_flags_t"))
                .replace("dditable", "table")
                .to_upper_camel_case();
        }
    };
    name.to_owned()
}

/// A type's name without `ur_` and `_t`.
pub fn stem(c_name: &str) -> &str {
    let name = c_name.strip_prefix("ur_").unwrap_or(c_name);
    name.strip_suffix("_t").unwrap_or(name)
}

/// The Rust type, with `module` (such as `ur::`) before the names that need one.
pub fn rust_type(ty: &Type, module: &str) -> String {
    let mut rust = type_name(&ty.base);
    if ty.base.starts_with("ur_") {
        rust.insert_str(0, module);
    } else if rust.starts_with("c_") {
        rust.insert_str(0, "::core::ffi::");
    }
    for level in 0..ty.pointers {
        let constant = level == 0 && ty.constant;
        rust.insert_str(0, if constant { "*const " } else { "*mut " });
    }
    match ty.length {
        Some(length) => format!("[{rust}; {length}]"),
        None => rust,
    }
}

pub fn parameter_types(parameters: &[Variable]) -> String {
    let types = parameters.iter().map(|p| rust_type(&p.ty, ""));
    types.collect::<Vec<_>>().join(", ")
}

/// `pNext` becomes `p_next`, `pfnUSMFill2D` becomes `usm_fill_2d`, and `type` becomes `ty`.
pub fn snake_case(c_name: &str) -> String {
    let name = c_name.strip_prefix("pfn").unwrap_or(c_name);
    let name = name.replace("2D", "_2d").replace("P2P", "P2p");
    match name.to_snake_case() {
        name if name == "type" => "ty".to_owned(),
        name => name,
    }
}

/// An enumerator without its type's prefix, and a result without `ERROR_`.
pub fn constant_name(owner: &Enum, enumerator: &str) -> String {
    let name = enumerator.strip_prefix(&owner.prefix).unwrap_or(enumerator);
    match name.strip_prefix("ERROR_") {
        Some(error) if owner.name == "ur_result_t" => error.to_owned(),
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => format!("_{name}"),
        _ => name.to_owned(),
    }
}

pub fn is_flags(owner: &Enum) -> bool {
    owner.name.ends_with("_flag_t")
}
