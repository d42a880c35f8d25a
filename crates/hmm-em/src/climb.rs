//! One start, updated until it stops gaining.

use std::convert::Infallible;

use hmm_core::emission::Collapse;
use hmm_core::{Domain, Error, Model, Packed, Parameter, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::accelerate::Course;
use crate::checkpoint::Step;
use crate::diagnose::{self, Flaw};
use crate::maximise::Rules;
use crate::watch::Watch;
use crate::{Expectations, Progress, Remote, Settings, Stop, moves, remote};

/// How much the cap on SQUAREM's step length grows after a success at the cap, and shrinks after a failure.
const STEP_GROWTH: f64 = 4.0;
/// The loss for each observation that rounding can explain.
const ROUNDING: f64 = 1e-8;
/// The same with a matrix at its floor, whose log-determinant has few digits.
const ROUNDING_AT_FLOOR: f64 = 1e-6;
/// The same as a share of the objective.
const RELATIVE_ROUNDING: f64 = 1e-12;
/// The shares of a losing update that are tried instead.
const SHORTER_STEPS: [f64; 3] = [0.5, 0.25, 0.0625];
/// A collapse onto more observations than this is onto a repeated value, and not onto one outlier.
const REPEATS: f64 = 1.5;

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
    /// Whether a run ends, and loses to all others, once a state collapses on repeated values.
    pub shuns_collapse: bool,
    /// Whether an interruption drops the E-step in hand.
    pub cancellable: bool,
}

/// A model, with what one E-step and M-step showed about it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Point<M = Model> {
    pub model: M,
    pub log_likelihood: f64,
    /// The log-likelihood plus the log-density of the priors.
    pub objective: f64,
    pub occupancy: Vec<f64>,
    pub departures: Vec<f64>,
    /// Its textbook update.
    next: M,
    /// The collapses in that update, each with its factor.
    pub collapses: Vec<(usize, Collapse)>,
}

impl Point {
    /// The expected number of observations in a collapse.
    pub fn concerned(&self, collapse: &Collapse) -> f64 {
        collapse.observations.unwrap_or(self.occupancy[collapse.state])
    }

    fn collapses_on_repeats(&self) -> impl Iterator<Item = &Collapse> {
        self.collapses.iter().map(|(_, collapse)| collapse).filter(|collapse| self.concerned(collapse) > REPEATS)
    }

    pub fn collapsed_observations(&self) -> f64 {
        self.collapses_on_repeats().map(|collapse| self.concerned(collapse)).sum()
    }

    pub fn has_collapsed_on_repeats(&self) -> bool {
        self.collapses_on_repeats().next().is_some()
    }

    /// Whether a state has collapsed on repeated values in every column.
    pub fn has_state_on_a_point(&self) -> bool {
        let columns: usize = self.model.factors().iter().map(|factor| factor.schema().columns.len()).sum();
        self.collapses_on_repeats().counts_by(|collapse| collapse.state).into_values().any(|count| count >= columns)
    }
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

    /// The least gain that makes one maximum better than another, rather than nearer to convergence.
    pub fn least_real_gain(&self) -> f64 {
        0.01 + 10.0 * self.settings.tolerance * self.size
    }

    fn evaluate(&self, model: Model) -> Result<Point> {
        let statistics = match self.remote {
            Some(remote) => remote::expectations(remote, &model)?,
            None => Expectations::unless(&model, self.packed, &|| self.cancellable && self.watch.poll().is_err())?,
        };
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
    /// No update gains, so the model stays as it is.
    Stalled,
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
            Phase::Stalled => Phase::Stalled,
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
    pub fn merit(&self, problem: &Problem) -> f64 {
        if self.is_shunned(problem) {
            return f64::MIN;
        }
        let gain = |(factor, collapse): &(usize, Collapse)| {
            self.point.concerned(collapse) * problem.rules.collapse_gain(*factor, collapse.column)
        };
        self.point.objective - self.point.collapses.iter().map(gain).sum::<f64>()
    }

    /// Whether the run is out of a search for sound fits.
    pub fn is_shunned(&self, problem: &Problem) -> bool {
        problem.shuns_collapse && self.point.has_collapsed_on_repeats()
    }

    /// Whether an update was dropped because it lost.
    pub fn is_stalled(&self) -> bool {
        matches!(self.phase, Phase::Stalled)
    }

    /// Why the run is over, if it is.
    pub fn stop(&self, problem: &Problem) -> Option<Stop> {
        if self.converged {
            Some(Stop::Converged)
        } else if self.is_stalled() && problem.settings.tolerance > 0.0 {
            Some(Stop::Stalled)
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
        while climb.e_steps < e_steps && climb.stop(problem).is_none() && !climb.is_shunned(problem) {
            let before = climb.point.log_likelihood;
            match climb.update(problem) {
                Err(Error::Interrupted) => break,
                outcome => outcome?,
            }
            let (iteration, log_likelihood) = (climb.trace.len(), climb.point.log_likelihood);
            climb.trace.push(log_likelihood);
            let progress = Progress { searching, iteration, log_likelihood, gain: log_likelihood - before };
            let interrupted = problem.watch.report(progress);
            // The journal's last save comes before any other step can learn of the interruption and end early.
            step.keep_up(&mut recorded, interrupted, || climb.saved())?;
            if interrupted {
                problem.watch.interrupt();
            }
        }
        step.record(|| climb.saved())?;
        Ok(climb)
    }

    /// The states that add nothing to the present model.
    pub fn flaws(&mut self, problem: &Problem) -> Result<Vec<Flaw>> {
        // Looking for them may take a pass over the corpus, which an interruption has no time for.
        if self.flaws.is_none() && !problem.watch.is_interrupted() {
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
        if self.is_stalled() {
            return Ok(());
        }
        let least_gain = problem.settings.tolerance * problem.size;
        let (point, phase) = match std::mem::replace(&mut self.phase, Phase::Step) {
            Phase::Jump(earlier) => self.jump(problem, &earlier)?,
            phase => {
                let point = self.evaluate(problem, self.point.next.clone())?;
                // A jump could slip under a floor, or gain without bound under a prior that favours zeros.
                let accelerate =
                    !problem.settings.plain && problem.rules.estimator.priors.is_empty() && point.collapses.is_empty();
                let moving = (point.objective - self.point.objective).abs() >= 1e-3 * least_gain;
                let jump = matches!(phase, Phase::Step) && accelerate && moving;
                (point, if jump { Phase::Jump(self.point.model.clone()) } else { Phase::Step })
            }
        };
        if self.loses_to(&point, problem) {
            return self.shorten(problem);
        }
        self.point = point;
        self.phase = phase;
        self.flaws = None;
        if matches!(self.phase, Phase::Step) {
            self.converged = (self.point.objective - self.cycle_start).abs() < least_gain;
            self.cycle_start = self.point.objective;
        }
        Ok(())
    }

    /// Whether going to `next` would lose more than rounding explains. Exact updates never do, but extreme values can
    /// leave one with no correct digits. The likelihood must fall too, since a family need not heed a prior.
    fn loses_to(&self, next: &Point, problem: &Problem) -> bool {
        // A prior that favours zeros has no maximum to climb to.
        let favours_zeros = |parameter: &Parameter| {
            let prior = problem.rules.estimator.prior_on(parameter);
            parameter.shape.domain == Domain::Distribution
                && prior.is_some_and(|prior| prior.sums.iter().any(|&sum| sum < 0.0))
        };
        let is_at_floor = !self.point.collapses.is_empty();
        let rounding = problem.size * if is_at_floor { ROUNDING_AT_FLOOR } else { ROUNDING };
        let slack = rounding + RELATIVE_ROUNDING * self.point.objective.abs();
        next.objective < self.point.objective - slack
            && next.log_likelihood < self.point.log_likelihood - slack
            && !next.model.parameters().any(favours_zeros)
    }

    /// Takes a part of the update that gains, or else stalls. Neither is convergence.
    fn shorten(&mut self, problem: &Problem) -> Result<()> {
        for share in SHORTER_STEPS {
            let model = moves::between(&self.point.model, &self.point.next, share);
            let point = attempt(model.and_then(|model| self.evaluate(problem, problem.rules.conform(model)?)))?;
            if let Some(point) = point.filter(|point| point.objective > self.point.objective + ROUNDING * problem.size)
            {
                self.cycle_start = point.objective;
                self.point = point;
                self.flaws = None;
                return Ok(());
            }
        }
        if !problem.watch.is_interrupted() {
            self.phase = Phase::Stalled;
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
