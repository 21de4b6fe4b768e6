//! One line to standard error per message: `log::warn(format_args!("no {name}"))`.
//!
//! `FERRULE_LOG` is `off`, `error` (the default), `warn`, `info` or `debug`.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

static THRESHOLD: LazyLock<Level> = LazyLock::new(|| {
    let asked = std::env::var_os("FERRULE_LOG").unwrap_or_default();
    match crate::normal_name(&asked.to_string_lossy()).as_str() {
        "off" => Level::Off,
        "" | "error" => Level::Error,
        "warn" => Level::Warn,
        "info" => Level::Info,
        "debug" => Level::Debug,
        _ => {
            let cause = format!("FERRULE_LOG is {asked:?}, not off, error, warn, info or debug");
            write("error", &cause);
            Level::Error
        }
    }
});

pub fn error(message: impl Display) {
    log(Level::Error, "error", &message);
}

pub fn warn(message: impl Display) {
    log(Level::Warn, "warning", &message);
}

pub fn info(message: impl Display) {
    log(Level::Info, "info", &message);
}

pub fn debug(message: impl Display) {
    log(Level::Debug, "debug", &message);
}

fn log(level: Level, label: &str, message: &dyn Display) {
    if level <= *THRESHOLD {
        write(label, message);
    }
}

fn write(label: &str, message: &dyn Display) {
    // One write keeps the lines of several threads whole. A closed stream is no reason to panic.
    let line = format!("ferrule: {label}: {message}").replace(['\n', '\r'], " ") + "\n";
    let _ = io::stderr().write_all(line.as_bytes());
}
