//! Reads the format of a `printf`.

use crate::Result;
use crate::error::ensure;
use crate::ir::Ty;

/// The most digits in a width or a precision.
const MAX_DIGITS: usize = 4;
const LETTERS: &[u8] = b"diouxXaAeEfFgGcspn";

pub enum Piece<'a> {
    Text(u8),
    Conversion(Conversion<'a>),
}

/// What follows a `%`.
pub struct Conversion<'a> {
    pub flags: &'a [u8],
    /// Digits, a `*` or nothing.
    pub width: &'a [u8],
    pub precision: Option<&'a [u8]>,
    /// The width that `h` or `hh` cuts an integer to.
    pub narrow: Option<Ty>,
    pub letter: u8,
}

impl Conversion<'_> {
    /// One for each `*`, and one for the value.
    pub fn arguments(&self) -> usize {
        let sizes = [Some(self.width), self.precision].into_iter().flatten();
        1 + sizes.filter(|size| *size == b"*").count()
    }

    /// The type of the value, once it is promoted.
    pub fn reads(&self) -> Ty {
        match self.letter {
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => Ty::U64,
            b'c' => Ty::U32,
            b's' | b'p' => Ty::Ptr,
            _ => Ty::F64,
        }
    }

    /// As C's `printf` takes it. With `is_long`, an integer is a `long long`.
    pub fn directive(&self, is_long: bool) -> Vec<u8> {
        let mut text = vec![b'%'];
        // A kernel has no locale to group digits by.
        text.extend(self.flags.iter().filter(|&&flag| flag != b'\''));
        text.extend(self.width);
        if let Some(precision) = self.precision {
            text.push(b'.');
            text.extend(precision);
        }
        if is_long && self.reads() == Ty::U64 {
            text.extend(b"ll");
        }
        text.push(self.letter);
        text
    }
}

/// What stands for a byte of text in a format.
pub fn escape(byte: &u8) -> &[u8] {
    if *byte == b'%' {
        b"%%"
    } else {
        std::slice::from_ref(byte)
    }
}

/// A `%` that begins no conversion stands for itself, as it does in glibc.
pub fn parse(mut text: &[u8]) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        let mut rest = text;
        pieces.push(match byte {
            b'%' if !take(&mut text, b"%", 1).is_empty() => Piece::Text(byte),
            b'%' if let Some(conversion) = conversion(&mut rest)? => {
                text = rest;
                Piece::Conversion(conversion)
            }
            _ => Piece::Text(byte),
        });
    }
    Ok(pieces)
}

fn take<'a>(text: &mut &'a [u8], set: &[u8], most: usize) -> &'a [u8] {
    let first = text.iter().take(most);
    let taken;
    (taken, *text) = text.split_at(first.take_while(|byte| set.contains(byte)).count());
    taken
}

fn size<'a>(text: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = match take(text, b"*", 1) {
        [] => take(text, b"0123456789", MAX_DIGITS + 1),
        star => star,
    };
    ensure!(
        size.len() <= MAX_DIGITS,
        TooLarge,
        "its format has a size of over {MAX_DIGITS} digits"
    );
    Ok(size)
}

fn conversion<'a>(text: &mut &'a [u8]) -> Result<Option<Conversion<'a>>> {
    let (flags, width) = (take(text, b"-+ #0'", 8), size(text)?);
    let precision = (take(text, b".", 1) == b".").then(|| size(text));
    // The argument's own type says whether it is a vector, and how long.
    if take(text, b"v", 1) == b"v" {
        size(text)?;
    }
    let length = take(text, b"hlLqjzt", 2);
    let &[letter] = take(text, LETTERS, 1) else {
        return Ok(None);
    };
    ensure!(
        letter != b'n' && (length, letter) != (b"l", b's'),
        Unsupported,
        "its format has %n or %ls"
    );
    Ok(Some(Conversion {
        flags,
        width,
        precision: precision.transpose()?,
        narrow: match length {
            b"hh" => Some(Ty::U8),
            b"h" => Some(Ty::U16),
            _ => None,
        },
        letter,
    }))
}
