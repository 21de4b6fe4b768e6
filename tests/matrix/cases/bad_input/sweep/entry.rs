//! Every function of the dispatch tables as data, with one way to call them all.

use crate::client::*;

pub struct Entry {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    call: fn(&mut dyn FnMut() -> Words) -> Status,
}

pub struct Parameter {
    pub name: &'static str,
    ty: &'static str,
}

/// Room for any argument. The largest is a `RectRegion`.
pub type Words = [usize; 3];

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Direct(Words),
    /// The argument is the address of these words.
    Indirect(Vec<usize>),
}

macro_rules! entries {
    ($($name:ident $_snake:ident $_table:ident.$_slot:ident $([$($parameter:ident: $ty:ty),*])*;)*) => {
        pub const ENTRIES: &[Entry] = &[$(Entry {
            name: stringify!($name),
            parameters: &[$($(Parameter { name: stringify!($parameter), ty: stringify!($ty) }),*),*],
            call: |next| ur!($name($($(argument::<$ty>(next())),*),*)),
        }),*];
    };
}

ur_api::for_each_slot!(entries);

fn argument<T>(words: Words) -> T {
    // SAFETY: arguments are numbers, pointers and structures of those, and each `bool` is 0 or 1.
    unsafe { std::mem::transmute_copy(&words) }
}

impl Entry {
    pub fn call(&self, values: &mut [Value]) -> Status {
        let mut values = values.iter_mut();
        (self.call)(&mut || match values.next().expect("a value") {
            Value::Direct(words) => *words,
            Value::Indirect(words) => [words.as_mut_ptr() as usize, 0, 0],
        })
    }

    pub fn is(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.name.contains(word))
    }
}

impl Parameter {
    /// The name of its type, or of the type that it points to.
    pub fn kind(&self) -> &'static str {
        self.ty.rsplit([':', ' ']).next().unwrap_or_default()
    }

    pub fn is_pointer(&self) -> bool {
        self.ty.starts_with('*')
    }

    pub fn is_writable(&self) -> bool {
        self.ty.contains("mut ")
    }
}

impl Value {
    pub fn word(word: usize) -> Self {
        Self::Direct([word, 0, 0])
    }

    pub fn pointer_to<T: Copy>(pointee: T) -> Self {
        let mut words = vec![0; size_of::<T>().div_ceil(8)];
        // SAFETY: the words have room for it. Those that hold its padding are never compared.
        unsafe { words.as_mut_ptr().cast::<T>().write(pointee) };
        Self::Indirect(words)
    }

    pub fn words(&mut self) -> &mut [usize] {
        match self {
            Self::Direct(words) => words,
            Self::Indirect(words) => words,
        }
    }
}
