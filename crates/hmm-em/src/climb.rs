//! One start, updated until it stops gaining.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use hmm_core::emission::Collapse;
use hmm_core::{Model, Packed, Parameter, Result};
use serde::{Deserialize, Serialize};

use crate::accelerate::Course;
use crate::checkpoint::Step;
use crate::diagnose::{self, Flaw};
use crate::maximise::Rules;
use crate::trainer::Observer;
use crate::{Expectations, Progress, Remote, Settings, Stop, remote};

/// How much the cap on SQUAREM's step length grows after a success at the cap, and shrinks after a failure.
const STEP_GROWTH: f64 = 4.0;
/// ln(scale / floor), for a standard deviation: what each observation gains when its state collapses onto it.
const COLLAPSE_GAIN: f64 = 13.8;

/// Someone who watches training and may end it.
pub(crate) struct Watch<'a> {
    pub observer: &'a Observer<'a>,
    pub interrupted: AtomicBool,
}

impl Watch<'_> {
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}

/// The objective: a corpus, or a sample of one, and the rules of the fit.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub packed: &'a Packed,
    /// The corpus, if `packed` is only a sample of it to propose starts from.
    pub remote: Option<&'a dyn Remote>,
    /// Every model of the fit has its form and fixed entries.
    pub template: &'a Model,
    pub rules: &'a Rules,
    pub settings: &'a Settings,
    pub watch: &'a Watch<'a>,
    /// The weighted number of observations.
    pub size: f64,
}

/// A model, with what one E-step and M-step showed about it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Point<M = Model> {
    pub model: M,
    pub log_likelihood: f64,
    /// The log-likelihood plus the pseudocount's log-prior.
    pub objective: f64,
    pub occupancy: Vec<f64>,
    pub departures: Vec<f64>,
    /// Its textbook update.
    next: M,
    /// The collapses in that update, each with its factor.
    pub collapses: Vec<(usize, Collapse)>,
}

/// The outcome of trying a model that may be no good. Only a fault is an error.
pub(crate) fn attempt<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is_fault() => Err(error),
        outcome => Ok(outcome.ok()),
    }
}

impl Problem<'_> {
    pub fn cross_fit(&self, model: &Model) -> Result<Vec<f64>> {
        self.remote.map_or_else(|| diagnose::cross_fit(model, self.packed), |remote| remote::cross_fit(remote, model))
    }

    fn evaluate(&self, model: Model) -> Result<Point> {
        let statistics = self
            .remote
            .map_or_else(|| Expectations::new(&model, self.packed), |remote| remote::expectations(remote, &model))?;
        let (occupancy, departures) = (statistics.occupancy(), statistics.departures());
        let (next, collapses) = self.rules.update(&model, &statistics, &occupancy)?;
        let log_likelihood = statistics.log_likelihood();
        let objective = log_likelihood + self.rules.log_prior(&model);
        Ok(Point { model, log_likelihood, objective, occupancy, departures, next, collapses })
    }
}

/// Where an accelerated run is in its cycle of an ordinary update, a jump, and an update that settles the jump.
#[derive(Clone, Serialize, Deserialize)]
enum Phase<M = Model> {
    Step,
    /// Holds the model before the present one.
    Jump(M),
    Settle,
}

/// A run in progress. With each model as its parameters' values, this is part of the checkpoint format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Climb<M = Model> {
    pub point: Point<M>,
    pub trace: Vec<f64>,
    pub e_steps: usize,
    converged: bool,
    phase: Phase<M>,
    /// The objective when the cycle began.
    cycle_start: f64,
    longest_step: f64,
    /// Those of the present point, once they have been looked for.
    flaws: Option<Vec<Flaw>>,
}

/// A run as it is read from a journal.
pub(crate) type Saved = Climb<Vec<Vec<f64>>>;

impl<M> Climb<M> {
    /// The same run with each model in another form.
    fn converted<'a, N, E>(&'a self, convert: impl Fn(&'a M) -> Result<N, E>) -> Result<Climb<N>, E> {
        let Self { point, trace, phase, flaws, .. } = self;
        let point = Point {
            model: convert(&point.model)?,
            log_likelihood: point.log_likelihood,
            objective: point.objective,
            occupancy: point.occupancy.clone(),
            departures: point.departures.clone(),
            next: convert(&point.next)?,
            collapses: point.collapses.clone(),
        };
        let phase = match phase {
            Phase::Step => Phase::Step,
            Phase::Jump(earlier) => Phase::Jump(convert(earlier)?),
            Phase::Settle => Phase::Settle,
        };
        let &Self { e_steps, converged, cycle_start, longest_step, .. } = self;
        Ok(Climb {
            point,
            trace: trace.clone(),
            e_steps,
            converged,
            phase,
            cycle_start,
            longest_step,
            flaws: flaws.clone(),
        })
    }
}

impl Saved {
    pub fn restored(&self, Problem { template, .. }: &Problem) -> Result<Climb> {
        let parameter = |(own, values): (&Parameter, &Vec<f64>)| Parameter {
            shape: own.shape.clone(),
            values: values.clone(),
            fixed: own.fixed.clone(),
        };
        self.converted(|values| template.with_parameters(template.parameters().zip(values).map(parameter).collect()))
    }
}

impl Climb {
    /// What is read back as [`Saved`].
    pub fn saved(&self) -> Climb<Vec<&[f64]>> {
        let values =
            |model| Ok::<_, Infallible>(Model::parameters(model).map(|parameter| &parameter.values[..]).collect());
        let Ok(saved) = self.converted(values);
        saved
    }

    /// The run that is recorded for a step, if there is one.
    pub fn recalled(problem: &Problem, step: &Step) -> Result<Option<Self>> {
        step.recall::<Saved>()?.map(|saved| saved.restored(problem)).transpose()
    }

    pub fn new(problem: &Problem, model: Model) -> Result<Self> {
        let point = problem.evaluate(problem.rules.conform(model)?)?;
        let (trace, cycle_start) = (vec![point.log_likelihood], point.objective);
        Ok(Self {
            point,
            trace,
            e_steps: 1,
            converged: false,
            phase: Phase::Step,
            cycle_start,
            longest_step: STEP_GROWTH,
            flaws: None,
        })
    }

    /// What runs are ranked by: the objective, less what collapsed states gain by being narrower than their column.
    pub fn merit(&self) -> f64 {
        let collapsed: f64 = self
            .point
            .collapses
            .iter()
            .map(|(_, collapse)| collapse.observations.unwrap_or(self.point.occupancy[collapse.state]))
            .sum();
        self.point.objective - COLLAPSE_GAIN * collapsed
    }

    /// Why the run is over, if it is.
    pub fn stop(&self, problem: &Problem) -> Option<Stop> {
        if self.converged {
            Some(Stop::Converged)
        } else if self.trace.len() > problem.settings.max_iterations {
            Some(Stop::MaxIterations)
        } else {
            problem.watch.is_interrupted().then_some(Stop::Interrupted)
        }
    }

    /// Takes up the run recorded for `step`, or else the one from `begin`, and updates it until it is over or has
    /// had `e_steps` E-steps in all.
    pub fn run(
        problem: &Problem,
        step: &Step,
        begin: impl FnOnce() -> Result<Self>,
        e_steps: usize,
        searching: bool,
    ) -> Result<Self> {
        let (mut climb, mut recorded) = (Self::recalled(problem, step)?.map_or_else(begin, Ok)?, None);
        while climb.e_steps < e_steps && climb.stop(problem).is_none() {
            let before = climb.point.log_likelihood;
            climb.update(problem)?;
            let (iteration, log_likelihood) = (climb.trace.len(), climb.point.log_likelihood);
            climb.trace.push(log_likelihood);
            let progress = Progress { searching, iteration, log_likelihood, gain: log_likelihood - before };
            let interrupted = (problem.watch.observer)(progress).is_break();
            // The journal's last save comes before any other step can learn of the interruption and end early.
            step.keep_up(&mut recorded, interrupted, || climb.saved())?;
            problem.watch.interrupted.fetch_or(interrupted, Ordering::Relaxed);
        }
        step.record(|| climb.saved())?;
        Ok(climb)
    }

    /// The states that add nothing to the present model.
    pub fn flaws(&mut self, problem: &Problem) -> Result<Vec<Flaw>> {
        if self.flaws.is_none() {
            self.flaws = Some(diagnose::flaws(&self.point, problem)?);
        }
        Ok(self.flaws.clone().unwrap_or_default())
    }

    /// Takes over the model of a better run, as one update.
    pub fn adopt(&mut self, other: Self) {
        let trace = std::mem::take(&mut self.trace).into_iter().chain([other.point.log_likelihood]).collect();
        *self = Self { trace, e_steps: self.e_steps + other.e_steps, ..other };
    }

    fn evaluate(&mut self, problem: &Problem, model: Model) -> Result<Point> {
        self.e_steps += 1;
        problem.evaluate(model)
    }

    fn update(&mut self, problem: &Problem) -> Result<()> {
        let least_gain = problem.settings.tolerance * problem.size;
        let (point, phase) = match std::mem::replace(&mut self.phase, Phase::Step) {
            Phase::Jump(earlier) => self.jump(problem, &earlier)?,
            phase => {
                let point = self.evaluate(problem, self.point.next.clone())?;
                // A jump could slip under a floor, and the objective leaves out priors other than the pseudocount.
                let accelerate =
                    !problem.settings.plain && problem.rules.estimator.priors.is_empty() && point.collapses.is_empty();
                let moving = (point.objective - self.point.objective).abs() >= 1e-3 * least_gain;
                let jump = matches!(phase, Phase::Step) && accelerate && moving;
                (point, if jump { Phase::Jump(self.point.model.clone()) } else { Phase::Step })
            }
        };
        (self.point, self.phase, self.flaws) = (point, phase, None);
        if matches!(self.phase, Phase::Step) {
            self.converged = (self.point.objective - self.cycle_start).abs() < least_gain;
            self.cycle_start = self.point.objective;
        }
        Ok(())
    }

    /// SQUAREM's jump if it gains, straight away or after one settling update, and the ordinary update if not.
    fn jump(&mut self, problem: &Problem, earlier: &Model) -> Result<(Point, Phase)> {
        let course = Course::new([earlier, &self.point.model, &self.point.next], problem.rules);
        let length = course.length.min(self.longest_step);
        if length > 1.0 {
            let target = course.jump(length).and_then(|model| problem.rules.conform(model).ok());
            let landing = target.map_or(Ok(None), |model| attempt(self.evaluate(problem, model)))?;
            let outcome = match landing.filter(|point| point.collapses.is_empty()) {
                Some(point) if point.objective < self.point.objective => {
                    attempt(self.evaluate(problem, point.next))?.map(|point| (point, Phase::Step))
                }
                landing => landing.map(|point| (point, Phase::Settle)),
            };
            if let Some(outcome) = outcome.filter(|(point, _)| point.objective >= self.point.objective) {
                self.longest_step *= if length == self.longest_step { STEP_GROWTH } else { 1.0 };
                return Ok(outcome);
            }
            self.longest_step = (length / STEP_GROWTH).max(2.0);
        }
        Ok((self.evaluate(problem, self.point.next.clone())?, Phase::Step))
    }
}
