//! Pairs every size, offset and enumerator with the C expression that must equal it.

use super::header::Header;
use super::names::{constant_name, is_flags, snake_case, type_name};

pub fn probes(header: &Header) -> String {
    let mut probes = Probes::default();
    for name in header
        .aliases
        .iter()
        .map(|a| &a.name)
        .chain(&header.handles)
    {
        probes.size(name, &type_name(name));
    }
    for owner in &header.enums {
        let ty = type_name(&owner.name);
        let value = if is_flags(owner) { "bits()" } else { "0" };
        probes.size(&owner.name, &ty);
        for (enumerator, _) in &owner.enumerators {
            let constant = constant_name(owner, enumerator);
            probes.add(
                enumerator,
                &format!("ur::{ty}::{constant}.{value} as usize"),
            );
        }
    }
    for record in &header.records {
        let fields = record.fields.iter().map(|field| &field.name);
        probes.record(&record.name, &type_name(&record.name), fields);
    }
    for table in &header.tables {
        let slots = table.slots.iter().map(|slot| &slot.field);
        probes.record(&table.name, &type_name(&table.name), slots);
    }
    let tables = header.tables.iter().map(|table| &table.field);
    probes.record("ur_dditable_t", "Tables", tables);
    format!(
        "use std::mem::offset_of;\n\nuse ur_api::ur;\n\n\
         /// A C expression, and what Rust makes of it.\n\
         #[rustfmt::skip]\npub const PROBES: &[(&str, usize)] = &[\n{}];\n",
        probes.rows
    )
}

#[derive(Default)]
struct Probes {
    rows: String,
}

impl Probes {
    fn add(&mut self, c: &str, rust: &str) {
        self.rows += &format!("    (\"{c}\", {rust}),\n");
    }

    fn size(&mut self, c: &str, rust: &str) {
        self.add(&format!("sizeof({c})"), &format!("size_of::<ur::{rust}>()"));
    }

    fn record<'a>(&mut self, c: &str, rust: &str, fields: impl Iterator<Item = &'a String>) {
        self.size(c, rust);
        self.add(
            &format!("_Alignof({c})"),
            &format!("align_of::<ur::{rust}>()"),
        );
        for field in fields {
            let offset = format!("offset_of!(ur::{rust}, {})", snake_case(field));
            self.add(&format!("offsetof({c}, {field})"), &offset);
        }
    }
}
