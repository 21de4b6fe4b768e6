//! The code of a lane group whose lanes are all in the same block.
//!
//! Varying operations are collected in an open loop over the lanes. A uniform operation is written
//! ahead of that loop. If it must follow the loop's memory accesses, the loop is closed first.

use super::cost::cost;
use super::frame::Frame;
use super::lane_loop::LaneLoop;
use super::plan::Plan;
use super::wide::{Mix, WideCalls};
use crate::emit::expression::{invariant, operation};
use crate::emit::{library, put};
use crate::ir::{BlockId, Builtin, Collective, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::{Result, Target};

pub(super) struct LaneGroup<'a> {
    pub function: &'a Function,
    pub plan: &'a Plan,
    pub budget: &'a Budget,
    pub lane_group_size: u32,
    pub frame: Frame,
    pub text: String,
    pub open: LaneLoop,
    /// Those that follow the open loop.
    pub calls: WideCalls,
    /// For each varying value, the number of the loop in which its C variable is valid.
    pub home: Vec<usize>,
    /// Whether each value is also read outside that loop, and so needs an array in the frame.
    pub kept: Vec<bool>,
    pub written: Vec<bool>,
    /// Whether the code that is being written is only for the lanes in `active`.
    pub is_masked: bool,
    barriers: usize,
    /// How many divergent regions have been written.
    pub regions: usize,
}

impl<'a> LaneGroup<'a> {
    pub fn write(
        function: &'a Function,
        plan: &'a Plan,
        lane_group_size: u32,
        patience: usize,
        budget: &'a Budget,
    ) -> Result<(String, Frame)> {
        let pass = |kept| {
            let mut lane_group = Self {
                function,
                plan,
                budget,
                lane_group_size,
                frame: Frame::new(lane_group_size),
                text: String::new(),
                open: LaneLoop::first(patience),
                calls: WideCalls::default(),
                home: vec![0; function.defs.len()],
                kept,
                written: vec![false; function.blocks.len()],
                is_masked: false,
                barriers: 0,
                regions: 0,
            };
            lane_group.blocks().map(|masks| (lane_group, masks))
        };
        // Whether a value is kept depends on uses after its definition, so a first pass finds out.
        let (lane_group, masks) = pass(pass(vec![false; function.defs.len()])?.0.kept)?;
        let resumes: String = (1..=lane_group.barriers)
            .map(|at| format!("case {at}: goto resume{at}; "))
            .collect();
        let start =
            format!("  if (!fresh) switch (frame->resume) {{ {resumes}default: continue; }}\n");
        Ok((masks + &start + &lane_group.text, lane_group.frame))
    }

    /// Returns the definitions of the masks.
    fn blocks(&mut self) -> Result<String> {
        let divergence = &self.plan.divergence;
        for first in 0..self.function.blocks.len() {
            if !(self.written[first]
                || divergence.is_divergent(first)
                || divergence.is_masked(first))
            {
                put!(self.text, "b{first}:;");
                self.chain(first)?;
            }
        }
        self.masked_regions()
    }

    /// Writes a block, and those whose code continues in its last loop.
    pub fn chain(&mut self, first: BlockId) -> Result<()> {
        let mut next = Some(first);
        while let Some(block) = next {
            self.written[block] = true;
            let mix = self.mix(block);
            for &value in &self.function.blocks[block].body {
                self.statement(block, value, &mix)?;
            }
            if !self.calls.text.is_empty() {
                self.close_loop();
            }
            next = self.leave(block)?;
        }
        Ok(())
    }

    /// The mask of the lanes that run the current code.
    pub fn active(&self) -> &'static str {
        if self.is_masked {
            "active"
        } else {
            "all_lanes"
        }
    }

    /// The C expression that reads a value. For one that varies, it reads the current lane's.
    pub fn name(&mut self, value: Value) -> String {
        let def = &self.function[value];
        if let Op::Variable(index) = def.op {
            let variable = self.function.variables[index as usize];
            format!("((ptr){}[lane])", self.frame.variable(index, variable))
        } else if let (Op::Builtin(Builtin::LocalId(d)), false) = (def.op, self.plan.by_rows) {
            self.local_id(value, d)
        } else if def.op.is_invariant() {
            invariant(def)
        } else if self.plan.indices.widens(self.function, value) {
            self.widened_index(value)
        } else if self.plan.indices.is_cheap(value) {
            format!("(({})({}))", def.ty, self.expression(value))
        } else if !self.plan.divergence.varies(value)
            || self.home[value.index()] == self.open.number
        {
            value.to_string()
        } else if def.ty == Ty::Bool {
            format!("({}[lane] != 0)", self.array(value))
        } else {
            self.array(value) + "[lane]"
        }
    }

    /// A 32-bit index may wrap, so the C compiler cannot take its addresses to be adjacent. The
    /// loop is therefore cut into runs that end where one wraps, and counts in 64 bits within each.
    fn widened_index(&mut self, value: Value) -> String {
        let step = self.plan.indices.step(value).unwrap_or(1);
        if self.open.indices.insert(value) {
            let def = &self.function[value];
            let (narrow, wide) = (self.name(def.args[0]), self.expression(value));
            let bias = u32::from(def.op == Op::Convert { signed: true }) << 31;
            put!(
                self.open.setup,
                "    const u64 {value} = {wide} - lane * {step};"
            );
            put!(
                self.open.setup,
                "    to = fr_run_end(lane, to, ~({narrow} + {bias}u) / {step});"
            );
        }
        format!("({value} + lane * {step}ull)")
    }

    /// A sub-group may span rows, so the loop is cut into runs that end with each.
    fn local_id(&mut self, value: Value, dimension: u8) -> String {
        let along = if dimension == 0 { "lane" } else { "0" };
        if self.open.indices.insert(value) {
            put!(
                self.open.setup,
                "    const u64 {value} = (u64)local{dimension}[start + lane] - {along};"
            );
            put!(
                self.open.setup,
                "    to = fr_u_min_u32(to, lane + size0 - local0[start + lane]);"
            );
        }
        format!("({value} + {along})")
    }

    pub fn array(&mut self, value: Value) -> String {
        self.kept[value.index()] = true;
        let ty = match self.function[value].ty {
            // Beside bytes, the C compiler would use narrow vectors for the whole loop, or none.
            Ty::Bool => Ty::U32,
            ty => ty,
        };
        self.frame.array(&value.to_string(), ty)
    }

    /// The left side of the assignment that defines a value.
    pub fn place(&mut self, value: Value) -> String {
        if self.kept[value.index()] {
            format!("{}[lane] = {value}", self.array(value))
        } else {
            value.to_string()
        }
    }

    /// What to assign to a value. An inactive lane may compute it too, but must keep its own if it
    /// still needs that, as it does at a block that `gathers`.
    pub fn blended(&mut self, value: Value, source: String, gathers: bool) -> String {
        let is_awaited = gathers || self.open.branches || self.plan.divergence.outlasts(value);
        if !(self.is_masked && self.kept[value.index()] && is_awaited) {
            return source;
        }
        self.open.blends = true;
        format!("BLEND({}[lane], {source})", self.array(value))
    }

    fn expression(&mut self, value: Value) -> String {
        let def = &self.function[value];
        let args: Vec<_> = def.args.iter().map(|&arg| self.name(arg)).collect();
        let (Op::LoadInterleaved(index) | Op::StoreInterleaved(index)) = def.op else {
            return operation(self.function, def, &args, Target::C);
        };
        let variable = self
            .frame
            .variable(index, self.function.variables[index as usize]);
        let ty = self.function.accessed_type(def);
        let element = format!(
            "(({ty} *)((ptr){variable} + {} * {}ull))[lane]",
            args[0], self.lane_group_size
        );
        args.get(1)
            .map_or(element.clone(), |stored| format!("{element} = {stored}"))
    }

    fn assignment(&mut self, value: Value) -> Result<String> {
        let expression = self.expression(value);
        self.budget.spend(expression.len())?;
        Ok(match self.function[value].ty {
            Ty::Void => expression,
            _ => format!(
                "{} = {}",
                self.place(value),
                self.blended(value, expression, false)
            ),
        })
    }

    /// Appends an operation to the open loop.
    pub fn in_lane(&mut self, value: Value) -> Result<()> {
        if !self.plan.indices.is_cheap(value) {
            let def = &self.function[value];
            let ty = match def.ty {
                Ty::Void => self.function.accessed_type(def),
                ty => ty,
            };
            (self.open).count(def.op, ty, cost(self.function, &self.plan.indices, def));
            put!(self.open.text, "    {};", self.assignment(value)?);
        }
        Ok(())
    }

    pub fn close_loop(&mut self) {
        self.text += &self.open.close(self.is_masked);
        self.text += &std::mem::take(&mut self.calls).text;
    }

    fn statement(&mut self, block: BlockId, value: Value, mix: &Mix) -> Result<()> {
        let (def, varies) = (&self.function[value], self.plan.divergence.varies(value));
        let wide = self.wide_function(value, mix);
        if self.calls.must_precede(def, wide.is_some()) || varies && self.open.is_full() {
            self.close_loop();
        }
        match def.op {
            Op::Barrier => {
                self.close_loop();
                self.wait_for_group(block)?;
            }
            Op::Collective { kind, .. } => {
                let args = self.stage(value);
                self.close_loop();
                self.collective(value, kind, &args, self.active());
            }
            _ if let Some(function) = wide => {
                self.call_wide(value, &function);
                self.prefetch_gather(block, value);
            }
            _ if varies => {
                self.prefetch_adjacent(block, value);
                self.in_lane(value)?;
                self.home[value.index()] = self.open.number;
            }
            op => {
                if self.open.must_precede(op) {
                    self.close_loop();
                }
                put!(self.text, "  {};", self.assignment(value)?);
            }
        }
        Ok(())
    }

    /// Stores each lane's operands in arrays of the frame, for an operation across the lanes.
    /// Returns that operation's arguments.
    pub fn stage(&mut self, value: Value) -> Vec<String> {
        let def = &self.function[value];
        let staged = match def.op {
            Op::Collective {
                kind: Collective::Shuffle,
                ..
            } if self.plan.divergence.varies(value) => 2,
            Op::Collective { .. } => 1,
            _ => def.args.len(),
        };
        let argument = |(position, &arg): (usize, &Value)| {
            let name = self.name(arg);
            if position >= staged {
                return name;
            }
            let array = self
                .frame
                .array(&format!("{value}_{position}"), self.function[arg].ty);
            self.open.count_move(self.function[arg].ty);
            put!(self.open.text, "    {array}[lane] = {name};");
            array
        };
        def.args.iter().enumerate().map(argument).collect()
    }

    pub fn collective(&mut self, value: Value, kind: Collective, args: &[String], active: &str) {
        let (ty, list) = (self.function[value].ty, args.join(", "));
        let function = library::collective(kind, ty);
        let statement = match (kind, self.plan.divergence.varies(value)) {
            (Collective::Barrier, _) => return,
            (Collective::Shuffle, false) => format!("{value} = {}[{}]", args[0], args[1]),
            (_, false) => format!("{value} = {function}({list}, {active})"),
            (Collective::Ballot | Collective::Reduce(_), true) => {
                format!(
                    "fr_spread_{ty}({}, {function}({list}, {active}), {active})",
                    self.array(value)
                )
            }
            (_, true) => format!("{function}({}, {list}, {active})", self.array(value)),
        };
        put!(self.text, "  {statement};");
    }

    /// Writes a barrier, which yields to the other lane groups and resumes once they have all run.
    pub fn wait_for_group(&mut self, block: BlockId) -> Result<()> {
        let held = self.plan.held_at(block).unwrap_or_default();
        self.budget.spend(64 * held.len())?;
        let (mut save, mut restore) = (String::new(), String::new());
        for &value in held
            .iter()
            .filter(|&&value| !self.plan.divergence.varies(value))
        {
            let field = self
                .frame
                .scalar(&value.to_string(), self.function[value].ty);
            put!(save, "  {field} = {value};");
            put!(restore, "  {value} = {field};");
        }
        self.barriers += 1;
        let at = self.barriers;
        self.text += &format!(
            "{save}  frame->resume = {at}; waiting = 1; continue;\nresume{at}:;\n{restore}"
        );
        Ok(())
    }
}
