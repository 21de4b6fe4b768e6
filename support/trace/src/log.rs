//! The log: `log::warn!("no {name}")`.
//!
//! A Rust program that has a `tracing` subscriber gets these as events. In any other, those that
//! `FERRULE_LOG` selects go to standard error, a line each. No subscriber is installed for that:
//! it would displace the program's own, and would be gone when exit handlers log.

use std::fmt::{Arguments, Display};
use std::io::{self, Write};
use std::sync::LazyLock;

use tracing::Level;
use tracing::subscriber::NoSubscriber;
use tracing_subscriber::filter::Targets;

use crate::once::is_news;
pub use crate::{log_debug as debug, log_error as error, log_info as info, log_warn as warn};
#[doc(hidden)]
pub use tracing;

static FILTER: LazyLock<Targets> = LazyLock::new(|| {
    let asked = std::env::var_os("FERRULE_LOG").unwrap_or_default();
    filter(&asked.to_string_lossy()).unwrap_or_else(|| {
        let cause = format!(
            "FERRULE_LOG is {asked:?}, not off, error, warn, info, debug, \
             or a list such as warn,ferrule_jit=debug"
        );
        if is_news(&cause) {
            write_line(Level::ERROR, format_args!("{cause}"));
        }
        Targets::new().with_default(Level::ERROR)
    })
});

/// `Targets` would take a misspelt level for a crate's name, and then hide even errors.
fn filter(text: &str) -> Option<Targets> {
    let text = text.to_lowercase().replace(char::is_whitespace, "");
    let text = text.replace('-', "_");
    let directives = text.split(',').filter(|directive| !directive.is_empty());
    let directives: Vec<_> = ["error"].into_iter().chain(directives).collect();
    let targets: Targets = directives.join(",").parse().ok()?;
    let is_ours = targets.iter().all(|(name, _)| name.starts_with("ferrule"));
    is_ours.then_some(targets)
}

/// For a mistake in the user's settings, which each of our libraries in the process would find.
pub fn error_once(mistake: impl Display) {
    let mistake = mistake.to_string();
    if is_news(&mistake) {
        error!("{mistake}");
    }
}

#[doc(hidden)]
pub fn has_subscriber() -> bool {
    tracing::dispatcher::get_default(|current| !current.is::<NoSubscriber>())
}

#[doc(hidden)]
pub fn print(target: &str, level: Level, message: Arguments<'_>) {
    if FILTER.would_enable(target, &level) {
        write_line(level, message);
    }
}

fn write_line(level: Level, message: Arguments<'_>) {
    let label = match level {
        Level::WARN => "warning".into(),
        level => level.as_str().to_lowercase(),
    };
    // One write keeps the lines of several threads whole. A closed stream is no reason to panic.
    let line = format!("ferrule: {label}: {message}").replace(['\n', '\r'], " ") + "\n";
    let _ = io::stderr().write_all(line.as_bytes());
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_at {
    ($level:ident, $($message:tt)+) => {{
        use $crate::log::tracing::{Level, event};
        if $crate::log::has_subscriber() {
            event!(Level::$level, $($message)+);
        } else {
            $crate::log::print(module_path!(), Level::$level, format_args!($($message)+));
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_error {
    ($($message:tt)+) => { $crate::log_at!(ERROR, $($message)+) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_warn {
    ($($message:tt)+) => { $crate::log_at!(WARN, $($message)+) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_info {
    ($($message:tt)+) => { $crate::log_at!(INFO, $($message)+) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! log_debug {
    ($($message:tt)+) => { $crate::log_at!(DEBUG, $($message)+) };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn most_verbose(text: &str, target: &str) -> Option<Level> {
        let targets = filter(text).unwrap();
        let levels = [Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
        levels
            .into_iter()
            .find(|level| targets.would_enable(target, level))
    }

    #[test]
    fn a_level_applies_to_every_crate() {
        assert_eq!(most_verbose("", "ferrule_jit"), Some(Level::ERROR));
        assert_eq!(most_verbose(" Info\r", "ferrule_jit"), Some(Level::INFO));
        assert_eq!(most_verbose("off", "ferrule_jit"), None);
    }

    #[test]
    fn naming_one_crate_keeps_the_errors_of_the_others() {
        let text = "ferrule-jit = debug,";
        assert_eq!(most_verbose(text, "ferrule_jit::cache"), Some(Level::DEBUG));
        assert_eq!(most_verbose(text, "ferrule_loader"), Some(Level::ERROR));
    }

    #[test]
    fn a_misspelt_level_is_refused() {
        for text in ["verbose", "ferrule_jit=loud", "jit=debug"] {
            assert_eq!(filter(text), None, "{text}");
        }
    }
}
