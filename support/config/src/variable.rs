//! Variables that choose among a few words.

use std::env;

use ferrule_trace::log;

/// What the variable's word stands for, or the first choice if it is unset or empty. Any other
/// text is logged as an error, and counts as the word `if_wrong`.
pub fn choice<T: Copy>(variable: &str, choices: &[(&str, T)], if_wrong: &str) -> T {
    let value = env::var_os(variable).unwrap_or_default();
    let text = value.to_string_lossy();
    let find = |word: &str| {
        choices
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(word))
    };
    let found = match text.trim() {
        "" => None,
        word => find(word).or_else(|| {
            let words = Vec::from_iter(choices.iter().map(|(word, _)| *word)).join(" or ");
            log::error!("{variable} is {word:?}, not {words}; using {if_wrong}");
            find(if_wrong)
        }),
    };
    found.unwrap_or(&choices[0]).1
}

/// A variable that is 0 or 1, and off unless it is set.
pub fn switch(variable: &str, if_wrong: bool) -> bool {
    choice(
        variable,
        &[("0", false), ("1", true)],
        if if_wrong { "1" } else { "0" },
    )
}
