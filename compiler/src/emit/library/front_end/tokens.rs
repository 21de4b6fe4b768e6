//! Cuts a snippet into words, numbers and punctuation.

use crate::Result;
use crate::error::ensure;

/// The longer ones first.
const OPERATORS: [&str; 20] = [
    "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=",
    "/=", "%=", "&=", "|=", "^=",
];

pub struct Tokens<'a> {
    /// The next one last.
    rest: Vec<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut rest = Vec::new();
        for line in text.lines() {
            let mut line = line.split("//").next().unwrap_or_default().trim_start();
            while !line.is_empty() {
                let (token, after) = line.split_at(token_length(line));
                rest.push(token);
                line = after.trim_start();
            }
        }
        rest.reverse();
        Self { rest }
    }

    /// The token after the next `skipped`. It is empty past the end.
    pub fn peek(&self, skipped: usize) -> &'a str {
        self.rest.iter().nth_back(skipped).unwrap_or(&"")
    }

    pub fn take(&mut self) -> &'a str {
        self.rest.pop().unwrap_or_default()
    }

    pub fn accept(&mut self, token: &str) -> bool {
        self.rest.pop_if(|next| *next == token).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.take();
        ensure!(
            found == token,
            Unsupported,
            "{found:?} is where {token:?} belongs"
        );
        Ok(())
    }
}

pub fn is_number(text: &str) -> bool {
    text.trim_start_matches('.')
        .starts_with(|first: char| first.is_ascii_digit())
}

fn token_length(text: &str) -> usize {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let (bytes, is_number) = (text.as_bytes(), is_number(text));
    let exponent = if text.starts_with("0x") { b'p' } else { b'e' };
    let continues = |&at: &usize| match bytes[at] {
        b'.' => is_number,
        b'+' | b'-' => is_number && bytes[at - 1].to_ascii_lowercase() == exponent,
        byte => is_word(byte),
    };
    let operator = OPERATORS
        .iter()
        .find(|operator| text.starts_with(*operator));
    match (0..bytes.len()).take_while(continues).count() {
        0 => operator.map_or(text.ceil_char_boundary(1), |operator| operator.len()),
        length => length,
    }
}
