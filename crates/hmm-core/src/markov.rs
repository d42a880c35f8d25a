//! Facts about a transition matrix alone.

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
