//! Statements and declarations. Each local is a private variable, until it is promoted.

use super::Parser;
use super::expression::Operand;
use super::types::{Type, Typed};
use crate::Result;
use crate::error::error;
use crate::ir::{BlockId, Edge, Exit};

/// Where `break` and `continue` lead.
#[derive(Clone, Copy)]
pub struct Loop {
    after: BlockId,
    next: BlockId,
}

impl<'a> Parser<'a> {
    /// Reads a type, if one is next.
    pub(super) fn type_name(&mut self) -> Option<Type> {
        self.tokens.accept("const");
        Type::named(self.tokens.peek(0)).inspect(|_| _ = self.tokens.take())
    }

    pub(super) fn with_star(&mut self, ty: Type) -> Type {
        if self.tokens.accept("*") {
            ty.pointer()
        } else {
            ty
        }
    }

    pub(super) fn declare(&mut self, name: &'a str, ty: Type) -> Operand {
        let value = self.b.variable(ty.ir().size(), ty.ir().size());
        self.scope.push((name, Typed { ty, value }));
        Operand::Place(Typed { ty, value })
    }

    pub(super) fn statement(&mut self) -> Result<()> {
        let (keyword, visible) = (self.tokens.peek(0), self.scope.len());
        let read = match keyword {
            "{" => Self::compound,
            "if" => Self::selection,
            "for" => Self::for_loop,
            "while" => Self::while_loop,
            "do" => Self::do_loop,
            "return" => Self::return_value,
            "break" => |this: &mut Self| this.leave_iteration(|inner| inner.after),
            "continue" => |this: &mut Self| this.leave_iteration(|inner| inner.next),
            _ => return self.simple(),
        };
        self.tokens.take();
        read(self)?;
        self.scope.truncate(visible);
        Ok(())
    }

    /// A declaration, an expression or nothing.
    fn simple(&mut self) -> Result<()> {
        if let Some(base) = self.type_name() {
            loop {
                let (ty, name) = (self.with_star(base), self.tokens.take());
                let variable = self.declare(name, ty);
                if self.tokens.accept("=") {
                    let value = self.assignment()?;
                    self.assign(variable, "", value)?;
                }
                if !self.tokens.accept(",") {
                    break;
                }
            }
        } else if self.tokens.peek(0) != ";" {
            self.expression()?;
        }
        self.tokens.expect(";")
    }

    fn compound(&mut self) -> Result<()> {
        while !self.tokens.accept("}") {
            self.statement()?;
        }
        Ok(())
    }

    /// Reads a condition, and goes on where it holds. Gives the block for when it does not.
    fn test(&mut self, end: &str) -> Result<BlockId> {
        let condition = self.expression()?.to(&mut self.b, Type::BOOL);
        self.tokens.expect(end)?;
        Ok(self.b.branch(condition.value))
    }

    /// Jumps to one block, and goes on in another.
    fn switch_blocks(&mut self, to: BlockId, next: BlockId) {
        self.b.jump(to);
        self.b.block = next;
    }

    fn start_block(&mut self) -> BlockId {
        let block = self.b.new_block();
        self.switch_blocks(block, block);
        block
    }

    fn selection(&mut self) -> Result<()> {
        self.tokens.expect("(")?;
        let (otherwise, after) = (self.test(")")?, self.b.new_block());
        self.statement()?;
        self.switch_blocks(after, otherwise);
        if self.tokens.accept("else") {
            self.statement()?;
        }
        self.switch_blocks(after, after);
        Ok(())
    }

    fn for_loop(&mut self) -> Result<()> {
        self.tokens.expect("(")?;
        self.simple()?;
        let header = self.start_block();
        let after = match self.tokens.accept(";") {
            true => self.b.new_block(),
            false => self.test(";")?,
        };
        let [next, body] = [self.b.new_block(), self.b.new_block()];
        self.switch_blocks(body, next);
        if self.tokens.peek(0) != ")" {
            self.expression()?;
        }
        self.tokens.expect(")")?;
        self.switch_blocks(header, body);
        self.body(Loop { after, next })?;
        self.switch_blocks(next, after);
        Ok(())
    }

    fn while_loop(&mut self) -> Result<()> {
        self.tokens.expect("(")?;
        let (next, after) = (self.start_block(), self.test(")")?);
        self.body(Loop { after, next })?;
        self.switch_blocks(next, after);
        Ok(())
    }

    fn do_loop(&mut self) -> Result<()> {
        let (header, next, after) = (self.start_block(), self.b.new_block(), self.b.new_block());
        self.body(Loop { after, next })?;
        self.switch_blocks(next, next);
        self.tokens.expect("while")?;
        self.tokens.expect("(")?;
        let done = self.test(")")?;
        self.switch_blocks(header, done);
        self.switch_blocks(after, after);
        self.tokens.expect(";")
    }

    fn body(&mut self, of: Loop) -> Result<()> {
        let outer = self.innermost.replace(of);
        self.statement()?;
        self.innermost = outer;
        Ok(())
    }

    fn leave_iteration(&mut self, target: fn(Loop) -> BlockId) -> Result<()> {
        let inner = self
            .innermost
            .ok_or_else(|| error!(Unsupported, "there is no loop to leave"))?;
        self.leave(target(inner).into())
    }

    fn return_value(&mut self) -> Result<()> {
        let mut edge = Edge::from(self.end);
        if self.result != Type::VOID {
            edge.args
                .push(self.expression()?.to(&mut self.b, self.result).value);
        }
        self.leave(edge)
    }

    fn leave(&mut self, edge: Edge) -> Result<()> {
        self.b.end(Exit::Jump(edge));
        self.b.block = self.b.new_block();
        self.tokens.expect(";")
    }
}
