//! Writes the handles, enumerations, flags, callbacks and structures.

use anyhow::{Context, Result};

use super::header::{Enum, Header, Record};
use super::names::{
    constant_name, is_flags, parameter_types, rust_type, snake_case, stem, type_name,
};

pub fn values(header: &Header) -> String {
    let mut out = String::from("use crate::macros::{enumeration, flags, handle};\n\n");
    for alias in &header.aliases {
        let (name, ty) = (type_name(&alias.name), rust_type(&alias.ty, ""));
        out += &format!("pub type {name} = {ty};\n");
    }
    out += "\n";
    for handle in &header.handles {
        out += &format!("handle!({});\n", type_name(handle));
    }
    out.extend(header.enums.iter().map(enumeration));
    out
}

/// One enumeration or record.
pub fn one(header: &Header, name: &str) -> Result<String> {
    let owner = header.enums.iter().find(|owner| owner.name == name);
    let found = header.records.iter().find(|record| record.name == name);
    let text = owner
        .map(enumeration)
        .or(found.map(|found| record(header, found)));
    text.with_context(|| format!("{name} is no enumeration, structure or union"))
}

fn enumeration(owner: &Enum) -> String {
    let kind = if is_flags(owner) {
        "flags"
    } else {
        "enumeration"
    };
    let mut out = format!("\n{kind}! {{\n    {}:\n", type_name(&owner.name));
    for (enumerator, value) in &owner.enumerators {
        out += &format!("    {} = {value:#x},\n", constant_name(owner, enumerator));
    }
    out + "}\n"
}

pub fn structs(header: &Header) -> String {
    let mut out = String::from("use super::values::*;\nuse crate::macros::structure;\n\n");
    for callback in &header.callbacks {
        let returns = match callback.returns.as_str() {
            "void" => String::new(),
            returns => format!("-> {}", type_name(returns)),
        };
        out += &format!(
            "pub type {} = Option<unsafe extern \"C\" fn({}){returns}>;\n",
            type_name(&callback.name),
            parameter_types(&callback.parameters),
        );
    }
    out.extend(header.records.iter().map(|r| record(header, r)));
    out
}

fn record(header: &Header, record: &Record) -> String {
    let name = type_name(&record.name);
    let keyword = if record.is_union { "union" } else { "struct" };
    let mut out = format!("\n#[repr(C)]\n#[derive(Clone, Copy)]\npub {keyword} {name} {{\n");
    for field in &record.fields {
        let (name, ty) = (snake_case(&field.name), rust_type(&field.ty, ""));
        out += &format!("pub {name}: {ty},\n");
    }
    let tag = stem(&record.name).to_uppercase();
    let enumerator = format!("UR_STRUCTURE_TYPE_{tag}");
    let mut enumerators = header.enums.iter().flat_map(|e| &e.enumerators);
    if enumerators.any(|(known, _)| *known == enumerator) {
        out + &format!("}}\nstructure!({name}, {tag});\n")
    } else {
        out + &format!("}}\nstructure!({name});\n")
    }
}
