//! What `UR_LAYER_FULL_VALIDATION` says of whatever the program did not give back.

use std::collections::BTreeMap;
use std::sync::Arc;

use ferrule_trace::log;

use crate::handle::Object;
use crate::handle::ledger::{self, Leak};
use crate::object::adapter::Adapter;
use crate::object::usm::Allocation;

/// How many addresses a line shows.
const SHOWN: usize = 8;

/// Lists the handles that the program still holds, and the USM of the contexts that they keep alive.
pub fn list(adapter: &Adapter) {
    if !ledger::is_on() {
        return;
    }
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for Leak { kind, handle } in ledger::take_leaks(adapter.header()) {
        by_kind.entry(kind).or_default().push(handle);
    }
    for (kind, handles) in &by_kind {
        report(adapter, kind, handles);
    }
    if !by_kind.is_empty() {
        list_allocations(adapter, &adapter.allocations.values());
    }
}

pub fn list_allocations(adapter: &Adapter, allocations: &[Arc<Allocation>]) {
    if ledger::is_on() && !allocations.is_empty() {
        let bytes: usize = allocations.iter().map(|allocation| allocation.size).sum();
        let starts: Vec<_> = allocations
            .iter()
            .map(|allocation| allocation.range().start)
            .collect();
        report(adapter, &format!("USM allocation ({bytes} bytes)"), &starts);
    }
}

fn report(adapter: &Adapter, kind: &str, addresses: &[usize]) {
    let (name, count) = (adapter.name(), addresses.len());
    let shown = addresses
        .iter()
        .take(SHOWN)
        .map(|address| format!(" {address:#x}"));
    let shown: String = shown.collect();
    let more = if count > SHOWN { " ..." } else { "" };
    log::error!("{name}: leaked {count} {kind}:{shown}{more}");
}
