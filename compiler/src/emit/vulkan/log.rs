//! Turns prints, failed assertions and traps into writes to the [log](crate::vulkan::log).

use std::mem;

use super::Context;
use super::inputs::{address, input};
use crate::Result;
use crate::ir::{Access, Binary, Builder, Compare, Exit, Function, Op, Scope, Ty, Value};
use crate::lower::format;
use crate::passes::{Rewritten, rewrite};
use crate::vulkan::Input;
use crate::vulkan::log::{self, Message, Piece};

const ASSERTION: &[u8] =
    b"%s:%d: %s: global id: [%llu,%llu,%llu], local id: [%llu,%llu,%llu] Assertion `%s` failed.\n";
/// A longer string is cut short.
const TEXT_BYTES: u64 = 4096;

pub fn report(function: &mut Function, context: &mut Context) -> Result<Vec<Message>> {
    note_traps(function);
    let mut messages = Vec::new();
    rewrite(function, context.budget, |b, _, def| {
        let (format, mut args) = match (def.op, &def.args[..]) {
            (Op::Print(index), args) => (b.function.formats[index as usize].clone(), args.to_vec()),
            (Op::Effect("assert_fail"), &[text, file, line, function, ref ids @ ..]) => (
                ASSERTION.into(),
                [&[file, line, function], ids, &[text]].concat(),
            ),
            _ => return Ok(Rewritten::Kept),
        };
        args.iter_mut()
            .for_each(|arg| *arg = before_promotion(b, *arg));
        let message = Message {
            is_assertion: !matches!(def.op, Op::Print(_)),
            pieces: pieces(&format, args.iter().map(|&arg| b.ty(arg)))?,
        };
        write_record(b, context, messages.len() as u64, &message, &args)?;
        messages.push(message);
        Ok(Rewritten::Removed)
    })?;
    Ok(messages)
}

/// A shader cannot stop its launch, so a work-item that traps tells the host and returns.
fn note_traps(function: &mut Function) {
    let mut b = Builder::new(mem::take(function));
    for block in 0..b.function.blocks.len() {
        if matches!(b.function.blocks[block].exit, Exit::Trap) {
            b.block = block;
            let (log, tag) = (address(&mut b, Input::Log), input(&mut b, Input::Tag));
            let args = [
                b.offset_by(log, log::TRAPPED as u64),
                b.resize(tag, Ty::U32),
            ];
            b.push(Op::Atomic("store", Scope::Device), Ty::U32, &args);
        }
    }
    *function = b.function;
}

/// A double as the float or the bits that it was made from, so that printing needs no doubles.
fn before_promotion(b: &mut Builder, arg: Value) -> Value {
    let def = &b.function[arg];
    match (def.ty, def.op) {
        (Ty::F64, Op::Convert { .. }) if b.ty(def.args[0]) == Ty::F32 => def.args[0],
        (Ty::F64, _) => b.bitcast(arg, Ty::U64),
        _ => arg,
    }
}

/// Cuts a format after each conversion.
fn pieces(format: &[u8], mut types: impl Iterator<Item = Ty>) -> Result<Vec<Piece>> {
    let (mut pieces, mut text) = (Vec::new(), Vec::new());
    for piece in format::parse(format)? {
        let conversion = match piece {
            format::Piece::Conversion(conversion) => conversion,
            format::Piece::Text(byte) => {
                text.extend(format::escape(&byte));
                continue;
            }
        };
        let mut values = vec![log::Value::Int; conversion.arguments() - 1];
        values.push(match (conversion.letter, types.nth(values.len())) {
            (b's', _) => log::Value::Text,
            (_, Some(Ty::U32)) => log::Value::Int,
            (_, Some(Ty::F32)) => log::Value::Float,
            _ if conversion.reads() == Ty::F64 => log::Value::Double,
            _ => log::Value::Long,
        });
        text.extend(conversion.directive(values.last() == Some(&log::Value::Long)));
        let format = mem::take(&mut text);
        pieces.push(Piece { format, values });
    }
    let values = Vec::new();
    pieces.extend((!text.is_empty()).then_some(Piece {
        format: text,
        values,
    }));
    Ok(pieces)
}

fn write_record(
    b: &mut Builder,
    context: &mut Context,
    number: u64,
    message: &Message,
    args: &[Value],
) -> Result<()> {
    // Each word, and for a string its address and the bytes that it takes.
    let (mut words, mut size) = (Vec::new(), b.constant(Ty::U64, 8 + 8 * args.len() as u64));
    let tag = input(b, Input::Tag);
    let tag = b.binary_with(Binary::Shl, tag, 32);
    words.push((b.binary_with(Binary::Or, tag, number), None));
    for (&arg, kind) in args
        .iter()
        .zip(message.pieces.iter().flat_map(|piece| &piece.values))
    {
        if *kind != log::Value::Text {
            let bits = b.encode(arg);
            words.push((b.resize(bits, Ty::U64), None));
            continue;
        }
        let most = b.constant(Ty::U32, TEXT_BYTES);
        let length = context.call(b, "text_length", &[arg, most])?;
        let padded = b.binary_with(Binary::Add, length, 7);
        let padded = b.binary_with(Binary::And, padded, !7);
        size = b.binary(Binary::Add, size, padded);
        words.push((length, Some((arg, padded))));
    }

    let log = address(b, Input::Log);
    let [asked, written, records] =
        [log::ASKED, log::WRITTEN, log::HEADER_BYTES].map(|at| b.offset_by(log, at as u64));
    let room = b.constant(Ty::U32, (log::BYTES - log::HEADER_BYTES) as u64);
    let at = context.call(b, "reserve_record", &[asked, written, size, room])?;
    let has_room = b.compare_with(Compare::Ne, at, u64::MAX);
    let after = b.branch(has_room);
    let mut next = b.element(records, at, 1);
    for (word, text) in words {
        b.store(next, word, Access::aligned(8));
        next = b.offset_by(next, 8);
        if let Some((text, padded)) = text {
            context.call(b, "copy_u8", &[next, text, word])?;
            next = b.offset(next, padded);
        }
    }
    b.jump(after);
    b.block = after;
    Ok(())
}
