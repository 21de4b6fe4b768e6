//! Rewrites private variables whose every use can be seen.

use crate::ir::{Binary, Builder, Def, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::{Param, Result};

/// A longer copy or fill stays a call, and its variable stays in one piece.
const UNROLLED_BYTES: u64 = 256;

#[derive(Clone, Copy)]
struct Usage {
    /// Its address goes somewhere that cannot be followed.
    escapes: bool,
    writes: usize,
    /// It is part of a copy or a fill that is too long to unroll.
    bulk: bool,
    /// The greatest size that divides the size and the offset of every load and store.
    grain: u64,
}

struct Survey {
    /// The variable that each value points into.
    roots: Vec<Option<u32>>,
    usage: Vec<Usage>,
}

impl Survey {
    fn new(function: &Function) -> Self {
        let root = |def: &Def| {
            if let Op::Variable(variable) = def.op {
                Some(variable)
            } else {
                None
            }
        };
        let unused = |align: u64| Usage {
            escapes: false,
            writes: 0,
            bulk: false,
            grain: align.min(8),
        };
        let mut this = Self {
            roots: function.defs.iter().map(root).collect(),
            usage: function
                .variables
                .iter()
                .map(|variable| unused(variable.align))
                .collect(),
        };
        for value in function.operations() {
            let def = &function[value];
            for (position, &arg) in def.args.iter().enumerate() {
                let Some(variable) = this.roots[arg.index()] else {
                    continue;
                };
                let usage = &mut this.usage[variable as usize];
                match (def.op, position) {
                    (Op::Offset, _) => this.roots[value.index()] = Some(variable),
                    (Op::Load(access) | Op::Store(access), 0) if !access.volatile => {
                        let ty = function.accessed_type(def);
                        usage.grain = usage.grain.min(ty.size()).min(access.align.into());
                    }
                    (Op::Copy(_) | Op::Fill(_), _) => {
                        usage.bulk |= function
                            .constant(def.args[2])
                            .is_none_or(|size| size > UNROLLED_BYTES);
                    }
                    _ => usage.escapes = true,
                }
                usage.writes += usize::from(position == 0 && def.op.has_effect());
            }
        }
        for value in function.blocks.iter().flat_map(|block| block.exit.uses()) {
            if let Some(variable) = this.roots[value.index()] {
                this.usage[variable as usize].escapes = true;
            }
        }
        this
    }

    /// The variable that an address is in, and its grain, if that variable can be interleaved.
    fn divisible(&self, address: Value) -> Option<(u32, u64)> {
        let variable = (*self.roots.get(address.index())?)?;
        let Usage {
            escapes,
            bulk,
            grain,
            ..
        } = self.usage[variable as usize];
        (!escapes && !bulk).then_some((variable, grain))
    }
}

/// Reads a struct that was passed by value from the argument itself, if the copy is never changed.
/// Its fields are then known to be the same for all work-items.
pub fn forward_arguments(function: &mut Function, params: &[Param]) {
    let survey = Survey::new(function);
    for id in 0..function.blocks.len() {
        let mut body = std::mem::take(&mut function.blocks[id].body);
        body.retain(|&value| {
            let (Op::Copy(_), &[target, source, size]) =
                (function[value].op, &function[value].args[..])
            else {
                return true;
            };
            let (Op::Variable(variable), Op::Argument(index)) =
                (function[target].op, function[source].op)
            else {
                return true;
            };
            let (usage, param) = (survey.usage[variable as usize], params[index as usize]);
            let forwards = !usage.escapes
                && usage.writes == 1
                && function.constant(size) == Some(param.size)
                && function.variables[variable as usize].align <= param.align;
            if forwards {
                function.defs[target.index()].op = Op::Argument(index);
            }
            !forwards
        });
        function.blocks[id].body = body;
    }
}

/// Lays variables out element by element across the lanes, so that a loop over lanes walks through
/// adjacent memory. An address in such a variable becomes a plain offset.
pub fn interleave(function: Function, budget: &Budget) -> Result<Function> {
    let survey = Survey::new(&function);
    let mut function = rewrite(function, budget, |b, def| unroll(b, &survey, def))?;
    let survey = Survey::new(&function);
    for (index, def) in function.defs.iter_mut().enumerate() {
        if survey.divisible(Value(index as u32)).is_some() {
            def.op = if def.op == Op::Offset {
                Op::Binary(Binary::Add)
            } else {
                Op::Const(0)
            };
            def.ty = Ty::U64;
        }
    }
    rewrite(function, budget, |b, def| split_access(b, &survey, def))
}

/// What an operation was replaced by.
enum Rewritten {
    Effects,
    Value(Value),
}

fn rewrite(
    function: Function,
    budget: &Budget,
    replace: impl Fn(&mut Builder, &Def) -> Option<Rewritten>,
) -> Result<Function> {
    let mut b = Builder::new(function);
    for block in 0..b.function.blocks.len() {
        b.block = block;
        for value in std::mem::take(&mut b.function.blocks[block].body) {
            let (def, before) = (b.function[value].clone(), b.function.defs.len());
            let rewritten = replace(&mut b, &def);
            budget.spend(1 + 32 * (b.function.defs.len() - before))?;
            match rewritten {
                Some(Rewritten::Effects) => continue,
                Some(Rewritten::Value(new)) => {
                    b.function.defs[value.index()] = Def {
                        op: Op::Bitcast,
                        args: [new][..].into(),
                        ..def
                    };
                }
                None => {}
            }
            b.function.blocks[block].body.push(value);
        }
    }
    Ok(b.function)
}

fn unroll(b: &mut Builder, survey: &Survey, def: &Def) -> Option<Rewritten> {
    let (Op::Copy(access) | Op::Fill(access), &[target, source, size]) = (def.op, &def.args[..])
    else {
        return None;
    };
    let (_, grain) = [target, source]
        .into_iter()
        .filter_map(|address| survey.divisible(address))
        .min_by_key(|&(_, grain)| grain)?;
    let size = b.function.constant(size)?;
    let access = access.at(size | grain);
    let ty = Ty::integer(access.align.into())?;
    let filler =
        matches!(def.op, Op::Fill(_)).then(|| b.join(&vec![source; ty.size() as usize], ty));
    for offset in (0..size).step_by(ty.size() as usize) {
        let value = filler.unwrap_or_else(|| {
            let from = b.offset_by(source, offset);
            b.load(ty, from, access)
        });
        let to = b.offset_by(target, offset);
        b.store(to, value, access);
    }
    Some(Rewritten::Effects)
}

fn split_access(b: &mut Builder, survey: &Survey, def: &Def) -> Option<Rewritten> {
    let (Op::Load(_) | Op::Store(_)) = def.op else {
        return None;
    };
    let (variable, grain) = survey.divisible(def.args[0])?;
    let whole = b.function.accessed_type(def);
    let piece = if whole.size() == grain {
        whole
    } else {
        Ty::integer(grain)?
    };
    let offsets = (0..whole.size()).step_by(grain as usize);
    let offsets: Vec<_> = offsets
        .map(|offset| b.binary_with(Binary::Add, def.args[0], offset))
        .collect();
    if let Some(&value) = def.args.get(1) {
        for (offset, value) in offsets.into_iter().zip(b.split(value, piece)) {
            b.push(Op::StoreInterleaved(variable), Ty::Void, &[offset, value]);
        }
        return Some(Rewritten::Effects);
    }
    let pieces: Vec<_> = offsets
        .into_iter()
        .map(|offset| b.push(Op::LoadInterleaved(variable), piece, &[offset]))
        .collect();
    Some(Rewritten::Value(b.join(&pieces, whole)))
}
