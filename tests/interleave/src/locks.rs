//! Each lock is a real one behind one of `shuttle`'s, which does the waiting in a schedule.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use shuttle::sync as model;

use crate::is_exploring;

const UNPOISONED: &str = "a schedule ends at its first panic";

#[derive(Default)]
pub struct Mutex<T> {
    gate: model::Mutex<()>,
    real: parking_lot::Mutex<T>,
}

pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    /// Before the gate, whose opening may run another thread.
    real: parking_lot::MutexGuard<'a, T>,
    gate: Option<model::MutexGuard<'a, ()>>,
}

#[derive(Default)]
pub struct Condvar {
    model: model::Condvar,
    real: parking_lot::Condvar,
}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self {
            gate: model::Mutex::new(()),
            real: parking_lot::Mutex::new(value),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let gate = self.pass_gate();
        let (mutex, real) = (self, self.real.lock());
        MutexGuard { mutex, real, gate }
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let gate = is_exploring().then(|| self.gate.try_lock());
        let (gate, real) = (gate.transpose().ok()?, self.real.try_lock()?);
        let mutex = self;
        Some(MutexGuard { mutex, real, gate })
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.real.get_mut()
    }

    pub fn into_inner(self) -> T {
        self.real.into_inner()
    }

    fn pass_gate(&self) -> Option<model::MutexGuard<'_, ()>> {
        is_exploring().then(|| self.gate.lock().expect(UNPOISONED))
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked<U>(guard: &mut Self, work: impl FnOnce() -> U) -> U {
        parking_lot::MutexGuard::unlocked(&mut guard.real, || {
            drop(guard.gate.take());
            let result = work();
            guard.gate = guard.mutex.pass_gate();
            result
        })
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.real
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}

impl Condvar {
    pub const fn new() -> Self {
        Self {
            model: model::Condvar::new(),
            real: parking_lot::Condvar::new(),
        }
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        let Some(gate) = guard.gate.take() else {
            return self.real.wait(&mut guard.real);
        };
        let wait = || self.model.wait(gate).expect(UNPOISONED);
        guard.gate = Some(parking_lot::MutexGuard::unlocked(&mut guard.real, wait));
    }

    pub fn wait_while<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut holds: impl FnMut(&mut T) -> bool,
    ) {
        while holds(guard) {
            self.wait(guard);
        }
    }

    /// A schedule has no clock, so there the time is up as soon as other threads have had a chance.
    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut holds: impl FnMut(&mut T) -> bool,
        time: Duration,
    ) {
        if !is_exploring() {
            self.real.wait_while_for(&mut guard.real, holds, time);
        } else if holds(guard) {
            MutexGuard::unlocked(guard, crate::switch);
        }
    }

    pub fn notify_one(&self) {
        match is_exploring() {
            true => self.model.notify_one(),
            false => _ = self.real.notify_one(),
        }
    }

    pub fn notify_all(&self) {
        match is_exploring() {
            true => self.model.notify_all(),
            false => _ = self.real.notify_all(),
        }
    }
}
