//! Runs from several starts, compared in rounds after which ever fewer go on.

use hmm_core::{Error, Model, Result, memory};
use rayon::prelude::*;

use crate::checkpoint::Step;
use crate::climb::{Climb, Problem};
use crate::footprint;

/// The most runs in progress at once.
const AT_ONCE: usize = 64;

/// What gives each start, and the memory that it takes while it does.
pub(crate) type Begin<'a> = (&'a (dyn Fn(usize) -> Result<Model> + Sync), usize);

struct Runner {
    start: usize,
    merit: f64,
    /// Unless it has yet to begin, or waits in the journal.
    climb: Option<Climb>,
}

pub(crate) struct Race<'a> {
    problem: &'a Problem<'a>,
    step: Step<'a>,
    begin: Begin<'a>,
    /// The best first.
    runners: Vec<Runner>,
    /// The last merits of those that went no further.
    dropped: Vec<f64>,
}

impl<'a> Race<'a> {
    pub fn new(problem: &'a Problem, step: Step<'a>, starts: usize, begin: Begin<'a>) -> Self {
        let runners = (0..starts).map(|start| Runner { start, merit: f64::NAN, climb: None }).collect();
        Self { problem, step, begin, runners, dropped: Vec::new() }
    }

    /// Takes every run on to `e_steps` E-steps, and keeps the best `keep`.
    /// A run under which the data is impossible is dropped, unless all are.
    pub fn round(&mut self, e_steps: usize, keep: usize) -> Result<()> {
        let (mut entrants, mut failure) = (std::mem::take(&mut self.runners).into_iter(), None);
        let (at_once, _lease) = memory::admit(footprint::run(self.problem.template) + self.begin.1, AT_ONCE);
        while entrants.len() > 0 {
            let group: Vec<_> = entrants.by_ref().take(at_once).collect();
            let wanted =
                |runner: &Runner| runner.start == 0 || !runner.merit.is_nan() || !self.problem.watch.is_interrupted();
            let outcomes: Vec<_> =
                group.into_par_iter().filter(wanted).map(|runner| self.run(runner, e_steps)).collect();
            for outcome in outcomes {
                match outcome {
                    Ok(runner) => self.runners.push(runner),
                    Err(error) if error.is_fault() => return Err(error),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            self.runners.sort_by(|a, b| b.merit.total_cmp(&a.merit));
            for Runner { start, merit, .. } in self.runners.drain(keep.min(self.runners.len())..) {
                self.step.part(start).forget();
                self.dropped.push(merit);
            }
        }
        failure.filter(|_| self.runners.is_empty()).map_or(Ok(()), Err)
    }

    /// The journal has only a run's latest state, so its merit after each round is recorded apart.
    fn run(&self, Runner { start, climb, .. }: Runner, e_steps: usize) -> Result<Runner> {
        let result = self.step.part(format_args!("{start} after {e_steps}"));
        if let Some(merit) = result.recall()? {
            return Ok(Runner { start, merit, climb: None });
        }
        let begin = || climb.map_or_else(|| Climb::new(self.problem, self.begin.0(start)?), Ok);
        let climb = Climb::run(self.problem, &self.step.part(start), begin, e_steps, true)?;
        let merit = climb.merit(self.problem);
        result.record(|| merit)?;
        Ok(Runner { start, merit, climb: (!self.step.remembers()).then_some(climb) })
    }

    /// The merits of the runs that are still in, from the best down.
    pub fn merits(&self) -> Vec<f64> {
        self.runners.iter().map(|runner| runner.merit).collect()
    }

    /// The last merits of the others.
    pub fn dropped(&self) -> &[f64] {
        &self.dropped
    }

    /// The run in this position.
    pub fn climb(&self, position: usize) -> Result<Climb> {
        let Runner { start, climb, .. } = &self.runners[position];
        let lost = || Error::Fault("the checkpoint lacks a run that it lists".into());
        climb.clone().map_or_else(|| Climb::recalled(self.problem, &self.step.part(start))?.ok_or_else(lost), Ok)
    }
}
