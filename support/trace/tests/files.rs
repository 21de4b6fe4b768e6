//! The files, as written by other processes: this program again, running `writer`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use ferrule_trace::{Activity, Route, Stopwatch, TOTALS_VARIABLE, Totals};
use serde_json::Value;

const SLICES: usize = 3000;
const AWKWARD: &std::ffi::CStr = c"a\"b\\c\n],\xff";

#[test]
#[ignore = "the other tests run it"]
fn writer() {
    extern "C" fn late() {
        Stopwatch::start().lap(Activity::Move(Route::WrittenBack, 7));
    }
    // SAFETY: the handler is sound at any time. Registered first, it runs after the recorder's.
    unsafe { libc::atexit(late) };
    ferrule_trace::start();
    let mut watch = Stopwatch::start();
    for _ in 0..SLICES {
        watch.lap(Activity::Move(Route::Staged, 5));
    }
    watch.lap(Activity::Kernel(AWKWARD));
}

/// Runs the writer after some words of shell, and gives its standard error.
fn write(setup: &str, variable: &str, path: &Path) -> String {
    let output = Command::new("sh")
        .args(["-c", &format!("{setup} \"$0\" --ignored writer")])
        .arg(std::env::current_exe().unwrap())
        .env(variable, path)
        .env_remove("FERRULE_LOG")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn names(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let closed = text.trim_end().trim_end_matches(',').to_owned() + "]";
    let events: Vec<Value> = serde_json::from_str(&closed).unwrap();
    let name = |event: &Value| event["name"].as_str().unwrap().to_owned();
    events.iter().map(name).collect()
}

#[test]
fn a_run_replaces_the_last_and_keeps_odd_names_and_late_slices() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for _ in 0..2 {
        assert_eq!(write("", "FERRULE_TRACE", file.path()), "");
    }
    let names = names(file.path());
    assert_eq!(names[SLICES..], ["a\"b\\c\n],\u{fffd}", "written back"]);
}

#[test]
fn a_writer_adds_to_the_trace_of_one_that_is_running() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write("", "FERRULE_TRACE", file.path());
    file.as_file().lock_shared().unwrap();
    write(
        "\"$0\" --ignored writer & trap wait EXIT;",
        "FERRULE_TRACE",
        file.path(),
    );
    assert_eq!(names(file.path()).len(), 3 * (SLICES + 2));
}

#[test]
fn totals_add_up_across_processes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for _ in 0..2 {
        write("", TOTALS_VARIABLE, file.path());
    }
    let totals = Totals::read(File::open(file.path()).unwrap()).unwrap();
    let bytes: Vec<_> = totals
        .routes
        .iter()
        .map(|(route, total)| (*route, total.bytes))
        .collect();
    let staged = 2 * 5 * SLICES as u64;
    assert_eq!(bytes, [(Route::Staged, staged), (Route::WrittenBack, 14)]);
}

#[test]
fn a_trace_that_cannot_be_written_costs_one_line() {
    let folder = tempfile::tempdir().unwrap();
    for (setup, name, cause) in [
        ("", "missing/trace", "No such file"),
        ("", ".", "not a plain file"),
        ("mkfifo \"$FERRULE_TRACE\";", "pipe", "not a plain file"),
        ("ulimit -f 8;", "small", "reached its limit"),
    ] {
        let stderr = write(setup, "FERRULE_TRACE", &folder.path().join(name));
        assert!(
            stderr.starts_with("ferrule: error: cannot write the trace"),
            "{stderr}"
        );
        assert!(
            stderr.contains(cause) && stderr.lines().count() == 1,
            "{stderr}"
        );
    }
    assert_eq!(names(&folder.path().join("small")).len(), 1);
}
