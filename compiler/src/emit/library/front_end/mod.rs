//! Compiles the library to the IR, for a target that has no C compiler.
//!
//! It reads only as much of C as the library uses, which `library::maths` lists. A function with no
//! body is one that the target has as an operation.

mod expression;
mod statement;
mod tokens;
mod types;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Dialects, PREFIX, instantiate};
use crate::error::{ensure, error};
use crate::ir::{Binary, BlockId, Builder, Exit, Function, Op, Ty, Value};
use crate::limits::Budget;
use crate::{Result, passes};
use tokens::Tokens;
use types::{Type, Typed};

/// Keeps a function's result alive while it is improved.
const RESULT: Op = Op::Effect("result");

/// The operation that a function with no body stands for, by its name without the type.
pub type Natives = fn(&str) -> Option<Op>;

/// Compiles each function when it is first called.
pub struct Library {
    dialects: Dialects,
    natives: Natives,
    routines: FxHashMap<String, Rc<Routine>>,
}

struct Routine {
    params: Vec<Type>,
    result: Type,
    body: Body,
}

enum Body {
    Native(Op),
    /// With every call inlined, and with the value that it returns.
    Code(Function, Option<Value>),
}

impl Library {
    pub fn new(dialects: Dialects, natives: Natives) -> Self {
        Self {
            dialects,
            natives,
            routines: FxHashMap::default(),
        }
    }

    /// Inlines the function of this name, which is without the prefix.
    pub fn call(
        &mut self,
        b: &mut Builder,
        name: &str,
        args: &[Value],
        budget: &Budget,
    ) -> Result<Option<Value>> {
        let routine = self.routine(name, budget)?;
        ensure!(
            routine.params.len() == args.len(),
            Malformed,
            "{name} has the wrong number of operands"
        );
        let convert = |(&value, &ty): (&Value, &Type)| {
            let given = Typed::unsigned(b, value);
            given.to(b, ty).value
        };
        let args: Vec<_> = args.iter().zip(&routine.params).map(convert).collect();
        Ok(routine.run(b, &args))
    }

    /// Divides floats, with correct rounding.
    pub fn divide(
        &mut self,
        b: &mut Builder,
        x: Value,
        y: Value,
        budget: &Budget,
    ) -> Result<Value> {
        let ty = b.ty(x);
        let reciprocal = b
            .function
            .constant(y)
            .and_then(|bits| exact_reciprocal(ty, bits));
        if let Some(reciprocal) = reciprocal {
            let factor = b.float(ty, reciprocal);
            return Ok(b.binary(Binary::Mul, x, factor));
        }
        Ok(self
            .call(b, &format!("divide_{ty}"), &[x, y], budget)?
            .unwrap_or(x))
    }

    fn routine(&mut self, name: &str, budget: &Budget) -> Result<Rc<Routine>> {
        if let Some(routine) = self.routines.get(name) {
            return Ok(routine.clone());
        }
        let text = instantiate(name, self.dialects)
            .ok_or_else(|| error!(Unsupported, "the library lacks {name}"))?;
        let mut b = Builder::new(Function::default());
        let parser = Parser {
            tokens: Tokens::new(&text),
            library: self,
            budget,
            end: b.new_block(),
            b,
            scope: Vec::new(),
            result: Type::VOID,
            innermost: None,
        };
        let routine = Rc::new(parser.function().map_err(|error| error.within(name))?);
        self.routines.insert(name.into(), routine.clone());
        Ok(routine)
    }
}

/// That of a power of two, if both are normal.
fn exact_reciprocal(ty: Ty, bits: u64) -> Option<f64> {
    let (number, largest) = match ty {
        Ty::F32 => (
            f32::from_bits(bits as u32).into(),
            1.0 / f64::from(f32::MIN_POSITIVE),
        ),
        _ => (f64::from_bits(bits), 1.0 / f64::MIN_POSITIVE),
    };
    let is_power = number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    (is_power && (1.0 / largest..=largest).contains(&number.abs())).then(|| 1.0 / number)
}

impl Routine {
    fn run(&self, b: &mut Builder, args: &[Value]) -> Option<Value> {
        let ty = self.result.ir();
        match &self.body {
            Body::Native(Op::Bitcast) => Some(b.bitcast(args[0], ty)),
            // The last argument asks for the system's scope, which no device here has.
            Body::Native(op @ Op::Atomic(..)) => Some(b.push(*op, ty, &args[..args.len() - 1])),
            Body::Native(op) => Some(b.push(*op, ty, args)),
            Body::Code(function, result) => passes::inline(b, function, args, *result),
        }
    }
}

/// Reads one function, and builds its code as it goes.
struct Parser<'a> {
    tokens: Tokens<'a>,
    library: &'a mut Library,
    budget: &'a Budget,
    b: Builder,
    /// The address of each variable, by its name.
    scope: Vec<(&'a str, Typed)>,
    result: Type,
    /// The block that returns.
    end: BlockId,
    innermost: Option<statement::Loop>,
}

impl Parser<'_> {
    fn function(mut self) -> Result<Routine> {
        self.tokens.take();
        self.result = self.type_name().unwrap_or(Type::VOID);
        let (name, params) = (self.tokens.take(), self.parameters()?);
        let result = self.result;
        let body = match self.tokens.accept(";") {
            true => {
                let name = name.trim_start_matches(PREFIX);
                let base = name
                    .rsplit_once('_')
                    .filter(|(_, ty)| Type::named(ty).is_some());
                let op = (self.library.natives)(base.map_or(name, |(base, _)| base));
                Body::Native(op.ok_or_else(|| error!(Unsupported, "it has no body"))?)
            }
            false => self.code()?,
        };
        Ok(Routine {
            params,
            result,
            body,
        })
    }

    fn parameters(&mut self) -> Result<Vec<Type>> {
        let mut params = Vec::new();
        self.tokens.expect("(")?;
        while let Some(ty) = self.type_name().filter(|&ty| ty != Type::VOID) {
            let (ty, name) = (self.with_star(ty), self.tokens.take());
            let (variable, value) = (self.declare(name, ty), self.b.parameter(ty.ir()));
            self.assign(variable, "", Typed { ty, value })?;
            params.push(ty);
            self.tokens.accept(",");
        }
        self.tokens.expect(")").map(|()| params)
    }

    fn code(mut self) -> Result<Body> {
        self.statement()?;
        ensure!(!self.b.ill_typed, Unsupported, "its types do not fit");
        let mut b = self.b;
        if self.result == Type::VOID {
            b.jump(self.end);
        } else {
            let result = b.param(self.end, self.result.ir());
            b.block = self.end;
            b.push(RESULT, Ty::Void, &[result]);
        }
        b.block = self.end;
        b.end(Exit::Return);

        let mut function = b.function;
        passes::improve(&mut function, &[], self.budget)?;
        let marker = function
            .operations()
            .find(|&value| function[value].op == RESULT);
        for block in &mut function.blocks {
            block.body.retain(|&value| Some(value) != marker);
        }
        let result = marker.map(|marker| function[marker].args[0]);
        Ok(Body::Code(function, result))
    }
}
