//! Writes the dispatch tables, and the lists from which macros build entry points.

use super::header::{Header, Variable};
use super::names::{parameter_types, rust_type, snake_case, type_name};

const DERIVES: &str = "#[repr(C)]\n#[derive(Clone, Copy, Default)]";

pub fn tables(header: &Header) -> String {
    let mut out =
        format!("use super::{{structs::*, values::*}};\n\n{DERIVES}\npub struct Tables {{\n");
    for table in &header.tables {
        let (field, ty) = (snake_case(&table.field), type_name(&table.name));
        out += &format!("pub {field}: {ty},\n");
    }
    out += "}\n";
    for table in &header.tables {
        out += &format!("\n{DERIVES}\npub struct {} {{\n", type_name(&table.name));
        for slot in &table.slots {
            out += &format!(
                "pub {}: Option<unsafe extern \"C\" fn({}) -> Status>,\n",
                snake_case(&slot.field),
                parameter_types(&header.function(&slot.function).parameters),
            );
        }
        out += "}\n";
    }
    out
}

pub fn lists(header: &Header) -> String {
    let mut tables = String::new();
    let mut slots = String::new();
    for table in &header.tables {
        let field = snake_case(&table.field);
        let (getter, ty) = (&table.field, type_name(&table.name));
        tables += &format!("            urGet{getter}ProcAddrTable {field}: $crate::ur::{ty};\n");
        for slot in &table.slots {
            slots += &format!(
                "            {} {} {field}.{} {};\n",
                slot.function,
                snake_case(&slot.function[2..]),
                snake_case(&slot.field),
                arguments(&header.function(&slot.function).parameters, "$crate::ur::"),
            );
        }
    }
    list_macro(
        "for_each_table",
        "`urGetMemProcAddrTable mem: MemTable;` for every table",
        &tables,
    ) + &list_macro(
        "for_each_slot",
        "`urMemRetain mem_retain mem.retain [hMem: MemHandle];` for every slot.\n\
         /// Parameters that make one argument, such as a wait list and its length, share brackets",
        &slots,
    )
}

pub fn list_macro(name: &str, gives: &str, rows: &str) -> String {
    format!(
        "/// Calls a macro once, with its own tokens and then {gives}.\n\
         #[macro_export]\nmacro_rules! {name} {{\n    ($($callback:ident)::+ $(, $own:tt)*) => {{\n        \
         $($callback)::+! {{\n            $($own)*\n{rows}        }}\n    }};\n}}\n\n"
    )
}

pub fn arguments(mut parameters: &[Variable], module: &str) -> String {
    let mut groups = Vec::new();
    while !parameters.is_empty() {
        let (group, rest) = parameters.split_at(group_length(parameters));
        let declare = |p: &Variable| format!("{}: {}", p.name, rust_type(&p.ty, module));
        let group: Vec<_> = group.iter().map(declare).collect();
        groups.push(format!("[{}]", group.join(", ")));
        parameters = rest;
    }
    groups.join(" ")
}

/// How many of the leading parameters belong together.
fn group_length(parameters: &[Variable]) -> usize {
    let is_count = |p: &Variable| p.ty.base == "uint32_t" && p.ty.pointers == 0;
    match parameters {
        [count, .., last]
            if count.name == "numSyncPointsInWaitList" && last.name == "phCommand" =>
        {
            parameters.len()
        }
        [size, value, _, ..] if size.name == "propSize" && value.name == "pPropValue" => 3,
        [room, _, total, ..] if is_count(room) && total.name.starts_with("pNum") => 3,
        [length, list, ..]
            if is_count(length)
                && (length.name.starts_with("num") || length.name.ends_with("ount"))
                && length.name != "numWorkDim"
                && list.ty.constant
                && list.ty.pointers == 1 =>
        {
            2
        }
        _ => 1,
    }
}
