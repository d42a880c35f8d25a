//! Hearing that training should end, between updates and within long ones.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use hmm_core::{Error, Result};

use crate::checkpoint::Step;
use crate::{Observer, Progress};

/// The milliseconds without an update after which the observer is asked all the same.
const PATIENCE: u64 = 250;

/// Someone who watches training and may end it.
pub(crate) struct Watch<'a> {
    observer: &'a Observer<'a>,
    step: &'a Step<'a>,
    interrupted: AtomicBool,
    began: Instant,
    /// When the observer was last called, in milliseconds from the beginning.
    last_call: AtomicU64,
}

impl<'a> Watch<'a> {
    pub fn new(observer: &'a Observer<'a>, step: &'a Step<'a>) -> Self {
        Self { observer, step, interrupted: false.into(), began: Instant::now(), last_call: 0.into() }
    }

    fn now(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    /// Tells the observer, and returns whether it asks to stop. The caller saves its work, and then [`interrupt`]s.
    ///
    /// [`interrupt`]: Self::interrupt
    pub fn report(&self, progress: Progress) -> bool {
        self.last_call.store(self.now(), Relaxed);
        (self.observer)(progress).is_break()
    }

    pub fn interrupt(&self) {
        self.interrupted.store(true, Relaxed);
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// For long work to call often. Fails if that work should be dropped.
    pub fn poll(&self) -> Result<()> {
        let is_due = self.now() >= self.last_call.load(Relaxed) + PATIENCE;
        if is_due && !self.is_interrupted() && self.report(Progress::WAITING) {
            // The journal's last save comes before any step can end early. If it fails, the one before stands.
            let saved = self.step.close();
            self.interrupt();
            saved?;
        }
        if self.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
