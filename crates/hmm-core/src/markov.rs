//! Facts about a Markov chain alone: its transition matrix, and where it starts.

use crate::Fingerprint;

/// Whether every state can reach every other.
pub fn is_irreducible(transitions: &[f64], states: usize) -> bool {
    let reaches_all = |edge: &dyn Fn(usize, usize) -> f64| {
        let mut seen = vec![false; states];
        seen[0] = true;
        let mut open = vec![0];
        while let Some(from) = open.pop() {
            for (to, seen) in seen.iter_mut().enumerate() {
                if !*seen && edge(from, to) > 0.0 {
                    *seen = true;
                    open.push(to);
                }
            }
        }
        !seen.contains(&false)
    };
    reaches_all(&|from, to| transitions[from * states + to]) && reaches_all(&|from, to| transitions[to * states + from])
}

/// The distribution π with πA = π, for an irreducible chain.
///
/// Grassmann–Taksar–Heyman elimination never subtracts, so it stays accurate for very sticky chains.
pub fn stationary(transitions: &[f64], states: usize) -> Option<Vec<f64>> {
    if !is_irreducible(transitions, states) {
        return None;
    }
    let mut matrix = transitions.to_vec();
    for last in (1..states).rev() {
        let (above, row) = matrix.split_at_mut(last * states);
        let leaving: f64 = row[..last].iter().sum();
        for other in above.chunks_exact_mut(states).filter(|other| other[last] > 0.0) {
            let through = other[last] / leaving;
            other[last] = through;
            other[..last].iter_mut().zip(&row[..last]).for_each(|(entry, onward)| *entry += through * onward);
        }
    }
    let mut shares = vec![1.0];
    for state in 1..states {
        shares.push(shares.iter().enumerate().map(|(from, share)| share * matrix[from * states + state]).sum());
    }
    let total: f64 = shares.iter().sum();
    total.is_finite().then(|| shares.iter().map(|share| share / total).collect())
}

/// The distribution of the next state, given that of the present one.
pub fn step(transitions: &[f64], present: &[f64]) -> Vec<f64> {
    let mut next = vec![0.0; present.len()];
    for (row, mass) in transitions.chunks_exact(present.len()).zip(present) {
        next.iter_mut().zip(row).for_each(|(next, probability)| *next += mass * probability);
    }
    next
}

/// A start probability is in doubt if fewer training sequences than this are expected to have begun in its state.
const LEAST_EXPECTED_STARTS: f64 = 0.5;
/// A long-run share describes a state only if it is at least this part of the state's share of the training steps.
const LEAST_PART_OF_TRAINING_SHARE: f64 = 0.1;
/// Where the training shares are not known, a long-run share below this is that of a state which the chain has left.
const VANISHED_SHARE: f64 = 1e-9;

/// What a start distribution was estimated from, which says how far it can be trusted on other sequences.
#[derive(Clone, Debug, PartialEq)]
pub struct StartEvidence {
    /// n: the number of training sequences, each counted as often as its weight repeats it. At least 1.
    pub weight: f64,
    /// Each state's share of the training steps, or nothing if that is not known.
    pub shares: Vec<f64>,
    /// For each state, whether training left its start probability alone: it was frozen, tied or a structural zero.
    pub held: Vec<bool>,
    /// Whether a pseudocount or a prior was added to the counts of starts.
    pub smoothed: bool,
    /// The training sequences.
    pub corpus: Fingerprint,
}

impl StartEvidence {
    /// Whether n sequences are too few to rule out the state that has this start probability.
    pub fn doubts(&self, probability: f64) -> bool {
        !self.smoothed && self.weight * probability < LEAST_EXPECTED_STARTS
    }

    /// Whether `fitted` says too little about other sequences: a free entry has an expected count under one half.
    pub fn is_thin(&self, fitted: &[f64]) -> bool {
        // A lone free entry is what the others leave.
        self.free().count() > 1 && self.free().any(|state| self.doubts(fitted[state]))
    }

    /// The start of other sequences: ((n − 1) × fitted + shares) / n, as if one training sequence had begun at a
    /// random step. Held entries keep their values, and the shares of the free ones are scaled to what those leave.
    ///
    /// There is none if neither the chain nor the training steps give the free states a share.
    pub fn blend(&self, fitted: &[f64], transitions: &[f64]) -> Option<Vec<f64>> {
        let shares = self.long_run_shares(transitions)?;
        let free_mass: f64 = self.free().map(|state| fitted[state]).sum();
        let free_shares: f64 = self.free().map(|state| shares[state]).sum();
        if free_shares <= 0.0 {
            return None;
        }
        let mut start = fitted.to_vec();
        for state in self.free() {
            let share = free_mass * shares[state] / free_shares;
            let blended = ((self.weight - 1.0) * fitted[state] + share) / self.weight;
            start[state] = blended.min(1.0);
        }
        Some(start)
    }

    /// The stationary distribution. But after a change point the chain never returns to its early states, in which
    /// other sequences may well begin, and then the training shares stand in.
    fn long_run_shares(&self, transitions: &[f64]) -> Option<Vec<f64>> {
        let long_run = stationary(transitions, self.held.len());
        if self.shares.is_empty() {
            return long_run.filter(|long_run| long_run.iter().all(|&share| share >= VANISHED_SHARE));
        }
        let describes_training = |long_run: &Vec<f64>| {
            let mut pairs = long_run.iter().zip(&self.shares);
            pairs.all(|(&share, &training)| share >= LEAST_PART_OF_TRAINING_SHARE * training)
        };
        Some(long_run.filter(describes_training).unwrap_or_else(|| self.shares.clone()))
    }

    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.held.len()).filter(|&state| !self.held[state])
    }
}
