use std::cell::{Cell, RefCell};
use std::rc::Rc;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// A command that ends when the test says so, or when it is waited for.
#[derive(Default)]
struct Command {
    outcome: Cell<Option<Result<(), ()>>>,
    after: RefCell<Vec<Rc<Command>>>,
}

thread_local!(static QUERIES: Cell<usize> = const { Cell::new(0) });

impl CommandEnd for Rc<Command> {
    type Error = ();

    fn outcome(&self) -> Option<Result<(), ()>> {
        QUERIES.set(QUERIES.get() + 1);
        self.outcome.get()
    }

    fn wait(&self) -> Result<(), ()> {
        let outcome = self
            .outcome()
            .unwrap_or_else(|| (self.after.take().iter()).try_for_each(CommandEnd::wait));
        self.outcome.set(Some(outcome));
        outcome
    }
}

type Tracked = Hazards<Rc<Command>>;

fn submit(hazards: &mut Tracked, range: Range<usize>, writes: bool) -> Rc<Command> {
    let command = Rc::new(Command::default());
    command.after.replace(hazards.before(&range, writes));
    hazards.add(range, writes, command.clone());
    command
}

proptest! {
    #![proptest_config(seeded())]

    /// When a command or the host gets to an access, all the earlier ones that conflict have ended.
    #[test]
    fn conflicting_accesses_keep_their_order(
        steps in vec((0..60usize, 1..20usize, any::<bool>(), 0..10u8), 1..120),
    ) {
        let mut hazards = Tracked::default();
        let mut earlier: Vec<(Range<usize>, bool, Rc<Command>)> = Vec::new();
        for (start, length, writes, choice) in steps {
            let range = start..start + length;
            let conflicts: Vec<_> = (earlier.iter())
                .filter(|(other, wrote, _)| {
                    (writes || *wrote) && other.start < range.end && range.start < other.end
                })
                .map(|(.., command)| command.clone())
                .collect();
            if choice == 0 {
                hazards.wait_before(&range, writes).unwrap();
            } else {
                let command = submit(&mut hazards, range.clone(), writes);
                for awaited in command.after.borrow().iter() {
                    prop_assert!(conflicts.iter().any(|other| Rc::ptr_eq(other, awaited)));
                }
                earlier.push((range, writes, command.clone()));
                if choice > 1 {
                    continue;
                }
                command.wait().unwrap();
            }
            prop_assert!(conflicts.iter().all(|command| command.outcome.get().is_some()));
        }
        hazards.wait_for_all().unwrap();
        prop_assert!(earlier.iter().all(|(.., command)| command.outcome.get().is_some()));
    }
}

#[test]
fn a_command_that_fails_early_does_not_stand_for_those_before_it() {
    let mut hazards = Tracked::default();
    let running = submit(&mut hazards, 0..8, true);
    submit(&mut hazards, 0..8, true).outcome.set(Some(Err(())));
    assert!(Rc::ptr_eq(hazards.latest_unfinished().unwrap(), &running));
    assert_eq!(hazards.wait_for_all(), Err(()));
    assert_eq!(running.outcome.get(), Some(Ok(())));
}

#[test]
fn a_failed_write_spoils_its_bytes_for_good_and_a_failed_read_none() {
    let mut hazards = Tracked::default();
    submit(&mut hazards, 0..4, true).outcome.set(Some(Err(())));
    submit(&mut hazards, 4..8, false).outcome.set(Some(Err(())));
    assert!(hazards.before(&(4..8), true).is_empty());
    for _ in 0..10 * FEW {
        submit(&mut hazards, 4..8, true).wait().unwrap();
    }
    assert_eq!(hazards.wait_before(&(3..5), false), Err(()));
    assert_eq!(hazards.wait_for_all(), Err(()));
    assert_eq!(hazards.before(&(0..4), false)[0].wait(), Err(()));
}

/// Nothing ends meanwhile. To walk the earlier commands for each would take minutes.
#[test]
fn unrelated_commands_cost_each_other_nothing() {
    const COUNT: usize = 100_000;
    let mut hazards = Tracked::default();
    for index in 1..=COUNT {
        let [own, read] = [2 * index, 2 * index + 1].map(|start| start..start + 1);
        for (range, writes) in [(0..2, false), (own, true), (read, false)] {
            assert!(submit(&mut hazards, range, writes).after.take().is_empty());
        }
    }
    assert!(QUERIES.get() <= 4 * 3 * COUNT, "{}", QUERIES.get());
}

#[test]
fn commands_that_have_ended_are_forgotten() {
    let mut hazards = Tracked::default();
    let rows: Vec<_> = (0..1000)
        .map(|row| submit(&mut hazards, row..row + 1, true))
        .collect();
    rows.iter().try_for_each(CommandEnd::wait).unwrap();
    assert!(hazards.before(&(0..1000), false).is_empty());
    for _ in 0..3000 {
        submit(&mut hazards, 0..1000, false).wait().unwrap();
    }
    assert!(rows.iter().all(|row| Rc::strong_count(row) == 1));
    assert!(hazards.unfinished.len() <= FEW && hazards.reads[0..1000].len() <= FEW);
}
