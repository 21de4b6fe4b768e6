//! Writes the table layout of each release, and what the rules ask for beside it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::header::{Header, Slot, Table};
use super::releases::{CURRENT, Release, Rule};
use super::{compare, tables, types};

/// Intel's loaders call the getters in alphabetical order, so this one follows `Adapter`'s.
const SECOND_TABLE: &str = "BindlessImagesExp";

pub fn layouts(ours: &Header, others: &[(&Release, Header)]) -> Result<String> {
    let (mut items, mut rows) = (Shared::default(), Shared::default());
    let (mut layouts, mut known) = (String::new(), vec![slots(ours, &[])]);
    for (release, theirs) in others {
        compare::check(release, theirs, ours)?;
        let (mut adapted, mut gaps) = (Vec::new(), Vec::new());
        for rule in release.rules() {
            match *rule {
                Rule::Call(call, function) => {
                    let parameters = &theirs.function(call).parameters;
                    let arguments = tables::arguments(parameters, "$crate::layouts::");
                    rows.add(
                        function,
                        format!("            {call} {function} {arguments};\n"),
                    )?;
                    adapted.push((call, function));
                }
                Rule::Type(name) => items.add(name, types::one(theirs, name)?)?,
                Rule::Renumbered(name, constant) => {
                    items.add(constant, pairs(name, constant, theirs, ours)?)?;
                }
                Rule::GapBefore(call) => gaps.push(call),
                Rule::Harmless(_) => {}
            }
        }
        let theirs = slots(theirs, &gaps);
        ensure_distinct(release.name, &theirs, &known)?;
        layouts += &layout(release.name, &theirs, &adapted);
        known.push(theirs);
    }
    layouts += &layout(CURRENT, &known[0], &[]);

    let list = tables::list_macro(
        "for_each_adapted_call",
        "`urKernelSetArgLocal set_local [hKernel: KernelHandle] ...;` for\n\
         /// every call that another release makes otherwise",
        &rows.text(),
    );
    Ok(format!(
        "use crate::layouts::Layout;\nuse crate::macros::{{enumeration, structure}};\n\n\
         #[rustfmt::skip]\npub const LAYOUTS: &[Layout] = &[\n{layouts}];\n{}\n#[doc(hidden)]\n{list}",
        items.text()
    ))
}

/// Named items, on which all the releases that share a rule must agree.
#[derive(Default)]
struct Shared(BTreeMap<&'static str, String>);

impl Shared {
    fn add(&mut self, name: &'static str, text: String) -> Result<()> {
        let known = self.0.entry(name).or_insert_with(|| text.clone());
        ensure!(*known == text, "two releases disagree about {name}");
        Ok(())
    }

    fn text(self) -> String {
        self.0.into_values().collect()
    }
}

/// Each table's name, and the function in each of its slots. A gap has an empty name.
type Slots<'a> = Vec<(&'a str, Vec<&'a str>)>;

fn slots<'a>(header: &'a Header, gaps: &[&str]) -> Slots<'a> {
    let with_gap = |slot: &'a Slot| {
        let function = slot.function.as_str();
        gaps.contains(&function)
            .then_some("")
            .into_iter()
            .chain([function])
    };
    let table = |table: &'a Table| {
        (
            table.field.as_str(),
            table.slots.iter().flat_map(with_gap).collect(),
        )
    };
    header.tables.iter().map(table).collect()
}

fn layout(name: &str, slots: &Slots, adapted: &[(&str, &str)]) -> String {
    let mut out = format!("    Layout {{\n        release: {name:?},\n        tables: &[\n");
    for (table, functions) in slots {
        out += &format!("            (\"urGet{table}ProcAddrTable\", &{functions:?}),\n");
    }
    out + &format!("        ],\n        adapted: &{adapted:?},\n    }},\n")
}

fn pairs(name: &str, constant: &str, theirs: &Header, ours: &Header) -> Result<String> {
    let owner = theirs.enums.iter().find(|owner| owner.name == name);
    let pairs = compare::renumbered(owner.context("no such enumeration")?, ours);
    Ok(format!(
        "\n/// Values of `{name}`, each with the one that 2026.2 has for it.\n\
         pub const {constant}: &[(u32, u32)] = &{pairs:?};\n"
    ))
}

/// An adapter fills the first table before it knows the release, and must know it by the second.
fn ensure_distinct(name: &str, theirs: &Slots, known: &[Slots]) -> Result<()> {
    let second = |slots: &Slots| -> usize {
        let before = slots.iter().take_while(|(table, _)| *table != SECOND_TABLE);
        before.map(|(_, functions)| functions.len()).sum()
    };
    for other in known {
        ensure!(theirs[0] == other[0], "{name} has another first table");
        ensure!(
            second(theirs) != second(other),
            "{name} has {SECOND_TABLE} where another release has it"
        );
    }
    Ok(())
}
