//! Which memory each address may lie in, for a target whose pointers reach only one kind.
//!
//! An address of unknown origin may be global, or in anything whose address has *escaped*: been
//! stored, or used in a way that the analysis does not follow.

use std::collections::BTreeSet;

use super::solver::{Constraint, Object, Origin};
use super::{Analysis, arithmetic};
use crate::Access;
use crate::ir::{Collective, Def, Function, Op, Value};

#[derive(Clone, Default)]
pub struct Targets {
    pub global: bool,
    pub local: bool,
    pub variables: BTreeSet<u32>,
}

/// Knows the targets of every address in a function that has no subroutines and no arguments.
pub struct AddressTargets<'a> {
    analysis: Analysis<'a>,
    unknown: Targets,
}

impl<'a> AddressTargets<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut analysis = Analysis::solved(function, &[], 0, &[]);
        let mut unknown = Targets {
            global: true,
            ..Targets::default()
        };
        for def in function.operations().map(|value| &function[value]) {
            for escaped in escaping(function, def) {
                (analysis.origins(escaped).iter()).for_each(|&origin| unknown.add(origin));
            }
        }
        // What is written through an unknown address may later be loaded from a variable.
        let mut accesses = analysis.accesses.iter();
        if accesses.any(|&(address, access)| {
            access == Access::Write && analysis.origins(address).contains(&Origin::Unknown)
        }) {
            for (def, value) in function.defs.iter().zip(0..) {
                if matches!(def.op, Op::Variable(index) if unknown.variables.contains(&index)) {
                    let anywhere = Constraint::Clobber { at: None, bytes: 1 };
                    analysis.solver.constrain(Value(value).into(), anywhere);
                }
            }
            analysis.solver.solve();
        }
        if analysis.solver.gave_up() {
            unknown.local = true;
            unknown.variables = function.live_variables().map(|(index, _)| index).collect();
        }
        Self { analysis, unknown }
    }

    pub fn of(&self, address: Value) -> Targets {
        let origins = self.analysis.origins(address);
        let is_unknown = self.analysis.solver.gave_up() || origins.contains(&Origin::Unknown);
        let mut targets = match is_unknown {
            true => self.unknown.clone(),
            false => Targets::default(),
        };
        origins.iter().for_each(|&origin| targets.add(origin));
        targets
    }
}

impl Targets {
    fn add(&mut self, origin: Origin) {
        match origin {
            Origin::Inside(Object::Variable(index), _) => _ = self.variables.insert(index),
            Origin::Local => self.local = true,
            _ => self.global = true,
        }
    }
}

/// The operands that an operation may turn into an address of unknown origin.
fn escaping(function: &Function, def: &Def) -> impl Iterator<Item = Value> {
    let followed = match def.op {
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) => 1,
        Op::Compare(_) | Op::PointsInto(_) | Op::Bitcast | Op::Select => def.args.len(),
        Op::Collective {
            kind: Collective::Shuffle,
            ..
        } => def.args.len(),
        _ if !arithmetic::bases(function, def).is_empty() => def.args.len(),
        _ => 0,
    };
    def.args[followed..].iter().copied()
}
