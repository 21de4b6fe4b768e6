//! A worker process, seen from the harness.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::options::Options;
use super::worker::{CASE, ON_THIS_MACHINE, PASSED, SKIPPED, Skip, VENDOR};
use super::{Outcome, Test};

/// How many of a test's last `case!` lines its failure shows.
const CASES_KEPT: usize = 12;

pub struct Process {
    child: Child,
    /// Standard output and error as one stream, so that a driver's message falls inside its test.
    lines: Receiver<String>,
    timeout: Duration,
    echo: bool,
    /// Whose device the worker has found.
    pub vendor: Option<String>,
}

/// Why the harness stopped listening.
enum Stop {
    Verdict(Outcome),
    Exit,
    Timeout,
}

#[derive(Default)]
struct Transcript {
    cases: VecDeque<String>,
    output: Vec<String>,
}

impl Transcript {
    fn into_failure(self, cause: &str) -> Outcome {
        let cases = self.cases.iter().map(|case| format!("case: {case}"));
        let lines: Vec<_> = cases.chain(self.output).chain([cause.to_owned()]).collect();
        Outcome::Failed(lines.join("\n"))
    }
}

impl Process {
    pub fn start(mut command: Command, options: &Options) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let child = command.spawn()?;
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Ok(Self {
            child,
            lines,
            timeout: Duration::from_secs(options.timeout),
            echo: options.nocapture,
            vendor: None,
        })
    }

    pub fn run(&mut self, test: &Test) -> Outcome {
        // If the worker has died, listening says how.
        let _ = writeln!(self.child.stdin.as_ref().expect("piped"), "{}", test.name());
        match self.listen() {
            (Stop::Verdict(outcome), _) => outcome,
            (stop, transcript) => transcript.into_failure(&self.describe(stop)),
        }
    }

    /// Lets the worker exit, and returns a failure if it does so badly.
    pub fn end(mut self) -> Option<Outcome> {
        drop(self.child.stdin.take());
        match self.listen() {
            (Stop::Exit, _) if self.child.wait().is_ok_and(|status| status.success()) => None,
            (stop, transcript) => Some(transcript.into_failure(&self.describe(stop))),
        }
    }

    fn listen(&mut self) -> (Stop, Transcript) {
        let deadline = Instant::now() + self.timeout;
        let mut transcript = Transcript::default();
        loop {
            let line = match self
                .lines
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(line) => line,
                Err(RecvTimeoutError::Disconnected) => return (Stop::Exit, transcript),
                Err(RecvTimeoutError::Timeout) => return (Stop::Timeout, transcript),
            };
            if line.ends_with(PASSED) {
                return (Stop::Verdict(Outcome::Passed), transcript);
            } else if let Some((_, reason)) = line.split_once(SKIPPED) {
                let local_reason = reason.strip_prefix(ON_THIS_MACHINE);
                let skip = Skip {
                    reason: local_reason.unwrap_or(reason).to_owned(),
                    depends_on_machine: local_reason.is_some(),
                };
                return (Stop::Verdict(Outcome::Skipped(skip)), transcript);
            } else if let Some((_, vendor)) = line.split_once(VENDOR) {
                self.vendor = Some(vendor.to_owned());
            } else if let Some((_, case)) = line.split_once(CASE) {
                if transcript.cases.len() == CASES_KEPT {
                    transcript.cases.pop_front();
                }
                transcript.cases.push_back(case.to_owned());
            } else {
                if self.echo {
                    eprintln!("{line}");
                }
                transcript.output.push(line);
            }
        }
    }

    fn describe(&mut self, stop: Stop) -> String {
        match stop {
            Stop::Exit => match self.child.wait() {
                Ok(status) => format!("the process ended with {status}"),
                Err(error) => format!("the process was lost: {error}"),
            },
            _ => format!("hung: no result after {:?}", self.timeout),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
