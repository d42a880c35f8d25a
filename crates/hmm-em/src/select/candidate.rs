//! The outcome of a selection, and the criteria that rank it.

use std::fmt;
use std::ops::RangeInclusive;

use hmm_core::{Corpus, Packed, Packing, Result, Unseen};

use crate::Fit;
use crate::choose::MARGIN;

/// A difference in a criterion below this is weak evidence.
const NEAR_TIE: f64 = 2.0;

/// What candidates are ranked by. All are on the scale of −2 × log-likelihood, and lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// −2 ln L + p ln n.
    Bic,
    /// −2 ln L + 2p, which favours larger models.
    Aic,
    /// BIC with the likelihood of the data and its Viterbi path, which favours well-separated states.
    Icl,
    /// −2 × the log-likelihood of held-out data, over this many folds.
    CrossValidation(usize),
}

impl fmt::Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bic => "BIC",
            Self::Aic => "AIC",
            Self::Icl => "ICL",
            Self::CrossValidation(_) => "CV",
        })
    }
}

/// A candidate that was fitted.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The fit to the whole corpus.
    pub fit: Fit,
    /// The integrated completed likelihood criterion.
    pub icl: f64,
    /// The log-likelihood of each fold under a fit to the others, summed, if that was the criterion.
    pub held_out: Option<f64>,
    /// What the criteria add to the log-likelihood, to put it on the scale of the first family's.
    pub offset: f64,
}

impl Fitted {
    pub(super) fn new(fit: Fit, corpus: &Corpus, held_out: Option<f64>, offset: f64) -> Result<Self> {
        let packed = Packed::new(&fit.model, corpus, Packing { unseen: Unseen::Missing, ..Packing::default() })?;
        let completed = packed.viterbi_log_probability(&fit.model)?;
        Ok(Self {
            icl: fit.bic() + 2.0 * fit.replication * (fit.log_likelihood - completed - offset),
            fit,
            held_out,
            offset,
        })
    }

    /// Its value under a criterion.
    pub fn value(&self, criterion: Criterion) -> f64 {
        let adjustment = -2.0 * self.fit.replication * self.offset;
        match criterion {
            Criterion::Bic => self.fit.bic() + adjustment,
            Criterion::Aic => self.fit.aic() + adjustment,
            Criterion::Icl => self.icl,
            Criterion::CrossValidation(_) => self.held_out.map_or(f64::NAN, |held_out| -2.0 * (held_out + self.offset)),
        }
    }
}

/// One combination of families and state count.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Its families, as `--family` would give them.
    pub family: String,
    /// Its number of states.
    pub states: usize,
    /// Its fit, or why there is none.
    pub outcome: Result<Fitted>,
}

impl Candidate {
    /// Its fit, unless that failed or is degenerate.
    pub fn sound(&self) -> Option<&Fitted> {
        self.outcome.as_ref().ok().filter(|fitted| !fitted.fit.is_degenerate())
    }
}

/// Ranked candidates.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The winner, the other sound fits from the best down, then degenerate ones, then failures.
    pub candidates: Vec<Candidate>,
    /// What they are ranked by.
    pub criterion: Criterion,
    /// Reasons to doubt the winner, and how folds were made.
    pub notes: Vec<String>,
    pub(super) interrupted: bool,
}

impl Selection {
    pub(super) fn ranked(mut candidates: Vec<Candidate>, criterion: Criterion) -> Self {
        let key = |candidate: &Candidate| match &candidate.outcome {
            Ok(fitted) => (u8::from(fitted.fit.is_degenerate()), fitted.value(criterion)),
            Err(_) => (2, 0.0),
        };
        candidates.sort_by(|a, b| key(a).0.cmp(&key(b).0).then(key(a).1.total_cmp(&key(b).1)));
        Self { candidates, criterion, notes: Vec::new(), interrupted: false }
    }

    /// Puts the best fit of the default family first, unless the winner leads it by the margin. Says so if it does.
    pub(super) fn defend(&mut self, default: &str) -> Option<String> {
        let position = self
            .candidates
            .iter()
            .position(|candidate| candidate.family == default)
            .filter(|&position| position > 0)?;
        let lead = self.distance(&self.candidates[position]).filter(|&lead| lead < MARGIN)?;
        let note = format!(
            "{default} stays, since {} leads by only {lead:.2}, and it takes {MARGIN}",
            self.candidates[0].family
        );
        self.candidates[..=position].rotate_right(1);
        Some(note)
    }

    /// Held-out scores of fits that were cut short would rank the candidates by how far each had got.
    pub(super) fn without_folds(mut self) -> Self {
        let Criterion::CrossValidation(_) = self.criterion else { return self };
        self.candidates.iter_mut().flat_map(|candidate| &mut candidate.outcome).for_each(|fit| fit.held_out = None);
        Self::ranked(self.candidates, Criterion::Bic)
    }

    /// A full disk says nothing about a candidate, so it fails the whole selection.
    pub(super) fn check(&self) -> Result<()> {
        let mut errors = self.candidates.iter().filter_map(|candidate| candidate.outcome.as_ref().err());
        errors.find(|error| error.is_fault()).map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// The best sound fit, if there is one.
    pub fn winner(&self) -> Option<&Fitted> {
        self.candidates.first()?.sound()
    }

    /// How far a sound candidate's criterion is above the winner's.
    pub fn distance(&self, candidate: &Candidate) -> Option<f64> {
        Some(candidate.sound()?.value(self.criterion) - self.winner()?.value(self.criterion))
    }

    /// Whether any fit was cut short by the observer.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    pub(super) fn remarks(&self, range: &RangeInclusive<usize>) -> Vec<String> {
        let Some(states) = self.winner().map(|winner| winner.fit.model.states()) else { return Vec::new() };
        let mut remarks = Vec::new();
        for (at_edge, direction) in
            [(states == *range.end(), "more"), (states == *range.start() && states > 1, "fewer")]
        {
            if at_edge && range.start() < range.end() {
                remarks.push(format!(
                    "the winner is at the edge of the range of states, so {direction} states may be better still"
                ));
            }
        }
        for rival in &self.candidates[1..] {
            if let Some(distance) = self.distance(rival).filter(|distance| (0.0..NEAR_TIE).contains(distance)) {
                let (family, states, criterion) = (&rival.family, rival.states, self.criterion);
                remarks.push(format!("the winner is nearly tied with {family} with {states} state(s): {criterion} differs by only {distance:.2}"));
            }
        }
        remarks
    }
}
