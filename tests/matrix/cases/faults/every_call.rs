//! Fails the first driver call of each scenario, then the second, and so on to the end.

use super::layer::Layer;
use super::scenarios::{self, Scenario};
use super::trial::{Fault, Trial};
use crate::client::eventually;

tests![Alone: may_fail_once, may_fail_for_good, may_lack_memory_unnoticed];

/// How many of each kind of the driver's objects are alive.
pub type Census = Vec<(&'static str, usize)>;

/// Something beneath the adapter that can make its calls fail.
pub trait Saboteur {
    /// Lets `spared` calls through, and then strikes.
    fn arm(&self, fault: Fault, spared: u64);
    fn heal(&self);
    /// How many calls it has ever failed.
    fn strikes(&self) -> u64;
    fn census(&self) -> Census;

    /// Whether a wait that finds the device lost has still outlasted the device's work.
    fn lost_work_ends(&self) -> bool {
        false
    }
}

fn may_fail_once() {
    fail_each_call(&Layer::install(), Fault::Passing);
}

fn may_fail_for_good() {
    fail_each_call(&Layer::install(), Fault::Loss);
}

fn may_lack_memory_unnoticed() {
    fail_each_call(&Layer::install(), Fault::Shortage);
}

pub fn fail_each_call(driver: &dyn Saboteur, fault: Fault) {
    let idle = driver.census();
    let runs = scenarios::all().map(|scenario| sweep(driver, fault, &scenario, &idle));
    let runs: u64 = runs.sum();
    assert!(runs > 20, "the scenarios hardly used the driver");
    println!("{runs} faults injected");
}

/// Returns how many runs met a fault.
fn sweep(driver: &dyn Saboteur, fault: Fault, scenario: &Scenario, idle: &Census) -> u64 {
    let meets_a_fault = |spared: &u64| {
        case!("{}, sparing {spared} calls", scenario.name);
        let strikes = driver.strikes();
        let trial = Trial::new(driver, fault, scenario.devices);
        driver.arm(fault, *spared);
        // Its steps have checked each failure already.
        let _ = (scenario.run)(&trial);
        drop(trial);
        eventually("the driver got everything back", || {
            driver.census() == *idle
        });
        driver.heal();
        driver.strikes() > strikes
    };
    (0..).take_while(meets_a_fault).count() as u64
}
