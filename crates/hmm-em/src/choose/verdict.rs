//! The rule that decides between a column's families.

use std::fmt;

use hmm_core::emission::Support;

use super::contenders::Slot;

/// The default stays unless another family's BIC is lower by this much.
pub const MARGIN: f64 = 10.0;
/// Categories refuse a new number, so they must also beat every other family by this many nats an observation.
const CATEGORY_MARGIN: f64 = 0.1;

/// How well a family fits, with its likelihood as a probability.
#[derive(Clone, Copy, Debug, Default)]
pub struct Score {
    pub bic: f64,
    pub log_likelihood: f64,
    pub observations: f64,
    /// Whether a state is narrower than the rounding can show, which is a sign of codes rather than measurements.
    pub is_floored: bool,
}

impl Score {
    /// That of a fit which failed or collapsed.
    pub const LOST: Self =
        Self { bic: f64::INFINITY, log_likelihood: f64::NEG_INFINITY, observations: 0.0, is_floored: false };

    pub fn is_sound(&self) -> bool {
        self.bic.is_finite()
    }

    pub fn add(&mut self, other: Self) {
        self.bic += other.bic;
        self.log_likelihood += other.log_likelihood;
        self.observations += other.observations;
        self.is_floored |= other.is_floored;
    }
}

/// The index of the family that wins a slot.
pub fn winner(slot: &Slot, scores: &[Score]) -> usize {
    let support = |index: usize| slot.families[index].support();
    let is_eligible = |&index: &usize| {
        let needed = scores[index].log_likelihood - CATEGORY_MARGIN * scores[index].observations;
        let mimics_codes = |other: usize| slot.has_few_values && scores[other].is_floored;
        let beats = |other: usize| other == index || mimics_codes(other) || scores[other].log_likelihood <= needed;
        support(index) != Support::Symbols || (0..scores.len()).all(beats)
    };
    let best =
        (0..scores.len()).filter(is_eligible).min_by(|&a, &b| scores[a].bic.total_cmp(&scores[b].bic)).unwrap_or(0);
    let beats_default = |index: usize| scores[index].bic <= scores[0].bic - MARGIN && scores[index].is_sound();
    if scores.is_empty() || !beats_default(best) {
        return 0;
    }
    // Among densities too, the plainest stays unless another wins by the margin.
    let plainest = (0..scores.len()).find(|&index| !support(index).is_discrete());
    let stays = |&index: &usize| {
        !support(best).is_discrete() && beats_default(index) && scores[index].bic < scores[best].bic + MARGIN
    };
    plainest.filter(stays).unwrap_or(best)
}

/// What won a column, and by how much.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The column.
    pub column: String,
    /// The family that it gets.
    pub family: String,
    /// The default if that lost, and otherwise the best of the others.
    pub rival: String,
    /// The rival's BIC less the winner's. It is infinite if the rival's fit collapsed, and below 0 if the rival led
    /// by too little.
    pub margin: f64,
    /// The number of observations that they were compared on, if that was not all.
    pub sampled: Option<usize>,
}

impl Verdict {
    /// `None` if there was no contest.
    pub(super) fn new(slot: &Slot, scores: &[Score], winner: usize, sampled: Option<usize>) -> Option<Self> {
        let runner_up = (1..scores.len()).min_by(|&a, &b| scores[a].bic.total_cmp(&scores[b].bic))?;
        let rival = if winner == 0 { runner_up } else { 0 };
        (scores[winner].is_sound() && scores[winner].observations > 0.0).then(|| Self {
            column: slot.columns[0].clone(),
            family: slot.families[winner].spec(),
            rival: slot.families[rival].spec(),
            margin: scores[rival].bic - scores[winner].bic,
            sampled,
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { column, family, rival, margin, sampled } = self;
        if margin.is_infinite() {
            write!(f, "{family} for {column}, since {rival} collapses")?;
        } else if *margin >= 0.0 {
            write!(f, "{family} for {column}, which beats {rival} by {margin:.1} in BIC")?;
        } else {
            write!(f, "{family} for {column}, since a lead of {:.1} in BIC is too little for {rival}", -margin)?;
        }
        sampled.map_or(Ok(()), |rows| write!(f, " (on a sample of {rows})"))
    }
}
