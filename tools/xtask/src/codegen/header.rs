//! Reads the declarations of the two headers. They are machine-written, so a few patterns cover them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use heck::ToSnakeCase;
use regex_lite::Regex;

pub struct Header {
    pub handles: Vec<String>,
    pub aliases: Vec<Variable>,
    pub enums: Vec<Enum>,
    pub records: Vec<Record>,
    pub callbacks: Vec<Callback>,
    pub functions: Vec<Function>,
    pub tables: Vec<Table>,
}

/// A field, a parameter or the name that a `typedef` gives.
#[derive(Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, PartialEq)]
pub struct Type {
    pub base: String,
    /// Whether the innermost pointee is `const`.
    pub constant: bool,
    pub pointers: usize,
    pub length: Option<usize>,
}

pub struct Enum {
    pub name: String,
    /// What every enumerator begins with.
    pub prefix: String,
    pub enumerators: Vec<(String, u32)>,
}

pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Variable>,
}

pub struct Callback {
    pub name: String,
    pub returns: String,
    pub parameters: Vec<Variable>,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Variable>,
}

pub struct Table {
    pub name: String,
    /// Its field in `ur_dditable_t`, which also names its getter.
    pub field: String,
    pub slots: Vec<Slot>,
}

pub struct Slot {
    pub field: String,
    pub function: String,
}

impl Header {
    pub fn read(include: &Path) -> Result<Self> {
        let listing = include.join("unified-runtime/ur_api_funcs.def");
        Self::parse(&preprocess(include)?, || {
            let listing = fs::read_to_string(listing)?;
            each(&listing, r"_UR_API\((\w+)\)", |m| Ok(m[1].into()))
        })
    }

    /// `listed` gives the functions in the order of their slots, if the text declares no tables.
    pub fn parse(text: &str, listed: impl FnOnce() -> Result<Vec<String>>) -> Result<Self> {
        let mut records = each(text, r"typedef (struct|union) (ur_\w+) \{([^}]*)\}", |m| {
            Ok(Record {
                name: m[2].to_owned(),
                is_union: m[1] == "union",
                fields: variables(m[3], ';')?,
            })
        })?;
        let tables = match records.iter().any(|record| record.name == "ur_dditable_t") {
            true => tables(&records)?,
            false => tables_by_name(listed()?)?,
        };
        // Parameter packs serve only upstream's tracing layer.
        records.retain(|r| !r.name.ends_with("_params_t") && !r.name.ends_with("dditable_t"));

        let mut aliases = each(text, r"typedef (uint\w+ ur_\w+);", |m| variable(m[1]))?;
        aliases.retain(|alias| !alias.name.ends_with("_flags_t"));

        let mut functions = each(text, r"ur_result_t (ur\w+) ?\(([^)]*)\);", |m| {
            Ok(Function {
                name: m[1].to_owned(),
                parameters: variables(m[2], ',')?,
            })
        })?;
        functions.retain(|function| !function.name.ends_with("ProcAddrTable"));

        let mut callbacks = each(text, r"typedef (\w+) ?\( ?\*(ur_\w+)\)\(([^)]*)\)", |m| {
            let is_slot_type = m[2].starts_with("ur_pfn");
            Ok(Callback {
                name: m[2].to_owned(),
                returns: m[1].to_owned(),
                parameters: variables(if is_slot_type { "" } else { m[3] }, ',')?,
            })
        })?;
        callbacks.retain(|callback| !callback.name.starts_with("ur_pfn"));

        Ok(Self {
            handles: each(text, r"typedef struct \w+ \*(ur_\w+);", |m| Ok(m[1].into()))?,
            enums: each(text, r"typedef enum (ur_\w+) \{([^}]*)\}", |m| {
                enumeration(m[1], m[2])
            })?,
            aliases,
            records,
            callbacks,
            functions,
            tables,
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.tables.iter().flat_map(|table| &table.slots)
    }

    pub fn enumerator(&self, name: &str) -> Option<u32> {
        let mut all = self.enums.iter().flat_map(|owner| &owner.enumerators);
        all.find(|(known, _)| known == name)
            .map(|(_, value)| *value)
    }

    pub fn function(&self, name: &str) -> &Function {
        let found = self.functions.iter().find(|f| f.name == name);
        found.unwrap_or_else(|| panic!("a table names {name}, which ur_api.h lacks"))
    }
}

/// Both headers as one line, with no comment, macro or attribute left.
fn preprocess(include: &Path) -> Result<String> {
    let [api, ddi] =
        ["api", "ddi"].map(|name| include.join(format!("unified-runtime/ur_{name}.h")));
    let output = Command::new("cc")
        .args(["-E", "-P", "-DUR_APIEXPORT=", "-DUR_DLLEXPORT=", "-I"])
        .arg(include)
        .arg(if ddi.exists() { ddi } else { api })
        .output()
        .context("starting the C preprocessor")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{errors}");
    let text = String::from_utf8(output.stdout)?.replace("[[deprecated]]", "");
    Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn each<T>(text: &str, pattern: &str, read: impl Fn(&[&str]) -> Result<T>) -> Result<Vec<T>> {
    Regex::new(pattern)?
        .captures_iter(text)
        .map(|found| {
            let groups: Vec<_> = found.iter().flatten().map(|m| m.as_str()).collect();
            read(&groups).with_context(|| format!("reading `{}`", groups[0]))
        })
        .collect()
}

fn variables(list: &str, separator: char) -> Result<Vec<Variable>> {
    list.split(separator)
        .map(str::trim)
        .filter(|item| !matches!(*item, "" | "void"))
        .map(variable)
        .collect()
}

fn variable(declaration: &str) -> Result<Variable> {
    let (declaration, length) = match declaration.split_once('[') {
        Some((head, length)) => (head, Some(length.trim_end_matches(']').parse()?)),
        None => (declaration, None),
    };
    let mut words = declaration
        .split([' ', '*'])
        .filter(|word| !matches!(*word, "" | "const"));
    Ok(Variable {
        ty: Type {
            base: words.next().context("no type")?.to_owned(),
            constant: declaration.starts_with("const "),
            pointers: declaration.matches('*').count(),
            length,
        },
        name: words.next().context("no name")?.to_owned(),
    })
}

fn enumeration(name: &str, body: &str) -> Result<Enum> {
    let mut enumerators = Vec::new();
    for item in body.split(',').filter(|item| !item.trim().is_empty()) {
        let (enumerator, value) = item.split_once('=').context("no value")?;
        enumerators.push((enumerator.trim().to_owned(), evaluate(value)?));
    }
    let (last, _) = enumerators.pop().context("no enumerator")?;
    let prefix = last.strip_suffix("FORCE_UINT32").context("no end marker")?;
    Ok(Enum {
        name: name.to_owned(),
        prefix: prefix.to_owned(),
        enumerators,
    })
}

/// The value of a literal, or of what `UR_BIT` and `UR_MAKE_VERSION` expand to.
fn evaluate(expression: &str) -> Result<u32> {
    let expression = expression.trim_matches([' ', '(', ')']);
    Ok(if let Some((left, right)) = expression.split_once('|') {
        evaluate(left)? | evaluate(right)?
    } else if let Some((left, right)) = expression.split_once('&') {
        evaluate(left)? & evaluate(right)?
    } else if let Some((left, right)) = expression.split_once("<<") {
        evaluate(left)? << evaluate(right)?
    } else if let Some(digits) = expression.strip_prefix("0x") {
        u32::from_str_radix(digits, 16)?
    } else {
        expression.parse()?
    })
}

fn tables(records: &[Record]) -> Result<Vec<Table>> {
    let record = |name: &str| {
        let found = records.iter().find(|record| record.name == name);
        found.with_context(|| format!("the headers lack {name}"))
    };
    let slot = |field: &Variable| Slot {
        field: field.name.clone(),
        function: field.ty.base.replace("ur_pfn", "ur").replace("_t", ""),
    };
    let table = |field: &Variable| {
        Ok(Table {
            name: field.ty.base.clone(),
            field: field.name.clone(),
            slots: record(&field.ty.base)?.fields.iter().map(slot).collect(),
        })
    };
    record("ur_dditable_t")?.fields.iter().map(table).collect()
}

/// 2025.3 has no `ur_ddi.h`. A function's name begins with its table's, and ends in `Exp` if that does.
fn tables_by_name(functions: Vec<String>) -> Result<Vec<Table>> {
    let pattern = Regex::new(
        "^ur(Adapter|BindlessImages|CommandBuffer|Context|Device|Enqueue|Event|Kernel|MemoryExport|\
         Mem|PhysicalMem|Platform|Program|Queue|Sampler|USM|UsmP2P|VirtualMem)(.*?(Exp)?)$",
    )?;
    let mut tables: Vec<Table> = Vec::new();
    for function in functions
        .iter()
        .filter(|name| !name.starts_with("urLoader"))
    {
        let parts = pattern.captures(function);
        let parts = parts.with_context(|| format!("{function} is in no known table"))?;
        let field = parts[1].to_owned() + parts.get(3).map_or("", |exp| exp.as_str());
        let slot = Slot {
            field: format!("pfn{}", &parts[2]),
            function: function.clone(),
        };
        match tables.last_mut() {
            Some(table) if table.field == field => table.slots.push(slot),
            _ => tables.push(Table {
                name: format!("ur_{}_dditable_t", field.to_snake_case()),
                field,
                slots: vec![slot],
            }),
        }
    }
    Ok(tables)
}
