//! Starting models. Each comes from a rough division of some observations among the states: the families guess
//! from each state's moments, and one labelled update turns the division into parameters.

mod kmeans;
mod points;
mod sample;

use hmm_core::emission::{Estimator, Factor, Moments};
use hmm_core::memory::{self, Lease};
use hmm_core::{Codes, Column, Corpus, Model, Packed, Packing, Parameter, Random, Result, Symbols, Unseen, Values};
use rand::{RngExt, SeedableRng};

use self::points::{Items, Space};
pub(crate) use self::sample::sample;
use self::sample::thinned;
use crate::climb::Problem;
use crate::maximise::Rules;
use crate::moves::{has_frozen_emissions, soften};
use crate::template::filled;
use crate::watch::Watch;
use crate::{Expectations, Settings, Topology, footprint, matching};

/// The most values that a start is made from, where labels or a topology leave no room for a smaller sample.
const MOST_VALUES: usize = 1 << 17;

/// Proposes starts for one template on one corpus.
pub(crate) struct Proposer<'a> {
    template: &'a Model,
    watch: &'a Watch<'a>,
    rules: Rules,
    topology: Topology,
    seed: u64,
    /// The observations that are divided among the states, with the model's columns in the model's order.
    corpus: Corpus,
    /// Each row's known state plus 1, or 0.
    known: Option<Vec<u32>>,
    space: Space,
    /// Whether the labels leave nothing for further starts to vary.
    pub fully_labelled: bool,
    /// The memory that each proposal takes while it is made.
    pub bytes_to_propose: usize,
    _lease: Lease,
}

impl<'a> Proposer<'a> {
    pub fn new(problem: &Problem<'a>) -> Result<Self> {
        let Problem { template, packed, rules, watch, .. } = *problem;
        let Settings { topology, seed, .. } = *problem.settings;
        let (whole, mut random) = (packed.corpus(), Random::seed_from_u64(seed));
        let (states, columns) = (template.states(), packed.columns().count());
        let symbols: usize = template.factors().iter().map(|factor| factor.schema().symbols.len()).sum();
        let part = match whole.labels().is_none() && topology == Topology::Ergodic {
            true => sample(
                whole,
                (100 * states).max(if symbols > 0 { 16_384.max(50 * symbols) } else { 1024 }),
                &mut random,
            )?,
            false => thinned(whole, (100 * states).max(MOST_VALUES / columns))?,
        };
        let part = part.as_ref().unwrap_or(whole);
        let names: Vec<_> = packed.columns().map(|column| column.name().to_owned()).collect();
        let as_packed = |(own, packed): (&Column, &Column)| {
            if packed.facts().is_none() { own.to_symbols() } else { Ok(own.clone()) }
        };
        let own =
            part.columns_named(&names)?.into_iter().zip(packed.columns()).map(as_packed).collect::<Result<_>>()?;
        let corpus = Corpus::new(own, part.lengths())?;
        let numeric = packed.columns().filter(|column| column.facts().is_some()).count();
        let bytes_to_propose = corpus.observations() * (12 + 8 * numeric) + 256 * symbols;
        let bytes = corpus.observations() * (4 * columns + 8 * numeric) + bytes_to_propose;
        memory::check("choosing starts", bytes + footprint::fit_on(packed, template))?;
        let lease = memory::reserve("choosing starts", bytes)?;
        let corpus = corpus.loaded();
        let known = part.labels().map(|labels| {
            let state_of = |label: &String| (0..states).position(|state| template.name(state) == *label);
            let states: Vec<_> =
                labels.alphabet().iter().map(|label| state_of(label).map_or(0, |state| state as u32 + 1)).collect();
            labels.codes().iter().map(|code| code.checked_sub(1).map_or(0, |label| states[label as usize])).collect()
        });
        let fully_labelled = known.is_some() && rules.estimator.counting;
        let rules = Rules { estimator: Estimator::default(), stationary: false, ..rules.clone() };
        let space = Space::new(&corpus, &rules.scales.concat(), template.states());
        Ok(Self {
            template,
            watch,
            rules,
            topology,
            seed,
            corpus,
            known,
            space,
            fully_labelled,
            bytes_to_propose,
            _lease: lease,
        })
    }

    /// Start number `index`. Successive ones take turns among ways to divide the observations.
    pub fn propose(&self, index: usize) -> Result<Model> {
        let mut random = Random::seed_from_u64(self.seed ^ (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let states = self.template.states();
        let (mut division, block) = match self.topology {
            _ if self.fully_labelled => (vec![0; self.corpus.observations()], 1),
            Topology::Ergodic => {
                let items = Items::new(&self.space, &self.corpus, index, states, &mut random);
                (items.divide(states, index, &mut random, self.watch)?, items.block)
            }
            _ => (self.divide_in_order(index, &mut random), 1),
        };
        if let Some(known) = &self.known {
            follow_labels(&mut division, known, states, self.topology == Topology::Ergodic, index);
        }
        let guess = self.guess(&division, &mut random)?;
        let mut labels = Codes::default();
        labels.extend(states as u32, division.into_iter());
        let names: Vec<_> = (0..states).map(|state| state.to_string()).collect();
        let corpus = self.corpus.clone().with_labels(Symbols::new(names, labels))?;
        let packed =
            Packed::new(&guess, &corpus, Packing { labels: true, unseen: Unseen::Missing, ..Packing::default() })?;
        let expectations = Expectations::unless(&guess, &packed, &|| self.watch.poll().is_err())?;
        let (mut counted, _) = self.rules.update(&guess, &expectations, &expectations.occupancy())?;
        if self.known.is_none() && self.topology == Topology::Ergodic && has_frozen_emissions(self.template) {
            // A cluster's spread and transitions belong with the frozen mean that is nearest to its own.
            counted = counted.reordered(&matching::to_frozen(self.template, &counted, &self.rules.scales))?;
        }
        let doubt = if block > 1 || self.known.is_some() { 0.05 } else { random.random_range(0.05..0.5) };
        filled(self.template, &soften(&counted, 0.2 / block as f64, doubt)?)
    }

    /// Gives the states consecutive parts of every sequence: equal ones first, and then random ones.
    fn divide_in_order(&self, index: usize, random: &mut Random) -> Vec<u32> {
        let mut total = 0.0;
        let mut next_end = |_| {
            total += if index == 0 { 1.0 } else { random.random_range(0.1..1.0_f64).powi(2) };
            total
        };
        let ends: Vec<f64> = (0..self.template.states()).map(&mut next_end).collect();
        let state = |share: f64| ends.partition_point(|&end| end <= share * total).min(ends.len() - 1) as u32 + 1;
        self.corpus
            .lengths()
            .flat_map(|length| (0..length).map(move |step| state(step as f64 / length as f64)))
            .collect()
    }

    /// Each family's guess from the moments of each state's observations, under a uniform chain.
    fn guess(&self, division: &[u32], random: &mut Random) -> Result<Model> {
        let states = self.template.states();
        let (mut columns, mut factors) = (self.corpus.columns().iter(), Vec::new());
        for (index, (factor, scales)) in self.template.factors().iter().zip(&self.rules.scales).enumerate() {
            let moments: Vec<_> = scales
                .iter()
                .zip(&mut columns)
                .filter_map(|(&scale, column)| moments(column, scale, division, states))
                .collect();
            let mut parameters: Vec<_> =
                factor.parameters().iter().map(|own| Parameter::new(own.shape.clone(), Vec::new())).collect();
            for state in 0..states {
                let mut of_state: Vec<_> = moments.iter().map(|column| column[state]).collect();
                for (own, resolution) in of_state.iter_mut().zip(self.rules.resolutions(index)) {
                    own.deviation = own.deviation.max(*resolution);
                }
                for (parameter, values) in
                    parameters.iter_mut().zip(factor.family().guess(factor.schema(), &of_state, random))
                {
                    match parameter.shape.tie {
                        Some(0) if state > 0 => parameter.values.extend_from_within(..values.len()),
                        _ => parameter.values.extend(values),
                    }
                }
            }
            factors.push(Factor::with_parameters(factor, parameters)?);
        }
        let uniform = 1.0 / states as f64;
        Model::new(vec![uniform; states], vec![uniform; states * states], factors)
    }
}

/// The moments of a numeric column in each state. A state with no values borrows those of another.
fn moments(column: &Column, scale: f64, division: &[u32], states: usize) -> Option<Vec<Moments>> {
    let Values::Numbers(numbers) = column.values() else { return None };
    // Count, first value, and sums of deviations from it and of their squares. Entry 0 is for unassigned rows.
    let mut sums = vec![[0.0; 4]; states + 1];
    for (x, &state) in numbers.values().iter().zip(division).filter(|(x, _)| !x.is_nan()) {
        let [count, origin, sum, squares] = &mut sums[state as usize];
        *origin = if *count == 0.0 { x } else { *origin };
        *count += 1.0;
        *sum += x - *origin;
        *squares += (x - *origin).powi(2);
    }
    let largest = sums
        .iter()
        .copied()
        .max_by(|a, b| a[0].total_cmp(&b[0]))
        .filter(|sums| sums[0] > 0.0)
        .unwrap_or([1.0, 0.0, 0.0, 0.0]);
    let of_state = |&own: &[f64; 4]| {
        let [count, origin, sum, squares] = if own[0] > 0.0 { own } else { largest };
        // One imagined observation a tenth of the scale away keeps a lone value's spread above 0.
        let scatter = (squares - sum * sum / count).max(0.0) + (0.1 * scale).powi(2);
        Moments { mean: origin + sum / count, deviation: (scatter / count).sqrt() }
    };
    Some(sums[1..].iter().map(of_state).collect())
}

/// Makes a division agree with the known states, renaming its clusters after the labels that they overlap most.
/// The first start leaves unlabelled rows unassigned, except for states that have no labels.
fn follow_labels(division: &mut [u32], known: &[u32], states: usize, rename: bool, index: usize) {
    let mut overlaps = vec![0_usize; states * states];
    let mut labelled = vec![false; states + 1];
    for (&cluster, &state) in division.iter().zip(known).filter(|pair| *pair.1 > 0) {
        overlaps[cluster.saturating_sub(1) as usize * states + state as usize - 1] += 1;
        labelled[state as usize] = true;
    }
    let mut names: Vec<_> = (0..=states as u32).map(|cluster| if rename { 0 } else { cluster }).collect();
    let mut pairs: Vec<_> = (0..overlaps.len()).collect();
    pairs.sort_by_key(|&pair| std::cmp::Reverse(overlaps[pair]));
    for (cluster, state) in pairs.into_iter().map(|pair| (pair / states + 1, (pair % states + 1) as u32)) {
        if names[cluster] == 0 && !names.contains(&state) {
            names[cluster] = state;
        }
    }
    for (cluster, &state) in division.iter_mut().zip(known) {
        let guessed = names[*cluster as usize];
        *cluster = if state > 0 || index == 0 && labelled[guessed as usize] { state } else { guessed };
    }
}
