//! The families that a column could follow, going by its values alone.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use hmm_core::emission::{Families, Family, Support, with_zeros};
use hmm_core::{Column, Corpus, Facts, Result};

use crate::template::by_kind;
use crate::{Choice, Group};

/// The most distinct whole numbers that may be categories.
const MOST_CATEGORIES: usize = 100;
/// With fewer rows than this for each, new data would soon bring a new number.
const ROWS_PER_CATEGORY: usize = 10;
/// Whole numbers with no more distinct values than this may well be codes or ratings.
const FEW_VALUES: usize = 12;
/// Whole numbers may be skewed amounts if they reach this. Below it, families of counts do that job.
const LEAST_AMOUNT: f64 = 20.0;
/// Angles come this close to both ends of a turn, and pass them by no more than rounding does.
const NEAR_END: f64 = 0.1;
const PAST_END: f64 = 0.02;
/// Fewer zeros than this cannot capture a state.
const FEWEST_ZEROS: usize = 3;

/// Some columns, and the families that they may have. A slot with a choice has one column.
pub struct Slot {
    pub columns: Vec<String>,
    /// The default first.
    pub families: Vec<Arc<dyn Family>>,
    /// Whether its column has only a few distinct values.
    pub has_few_values: bool,
    /// Slots with the same number share a group, if they come to the same family.
    kin: usize,
}

impl Slot {
    pub fn is_contested(&self) -> bool {
        self.families.len() > 1
    }

    pub fn group(&self, pick: usize) -> Group {
        Group { columns: self.columns.clone(), family: self.families[pick].clone() }
    }
}

pub fn slots(corpus: &Corpus, choices: &[Choice], families: &Families) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    for choice in choices {
        if !choice.families.is_empty() {
            let Choice { columns, families } = choice.clone();
            slots.push(Slot { columns, families, has_few_values: false, kin: slots.len() });
            continue;
        }
        let kin = slots.len();
        for alike in by_kind(&corpus.columns_named(&choice.columns)?, families)? {
            for column in corpus.columns_named(&alike.columns)? {
                let families = contenders(column, corpus.observations(), alike.families[0].clone(), families)?;
                let may_be_codes = families[1..].iter().any(|family| family.support() == Support::Symbols);
                let has_few_values = may_be_codes && column.distinct_numbers(FEW_VALUES).is_some();
                slots.push(Slot { columns: vec![column.name().into()], families, has_few_values, kin });
            }
        }
    }
    Ok(slots)
}

/// The groups, when each slot takes the family that `picks` has for it.
pub fn groups(slots: &[Slot], picks: &[usize]) -> Vec<Group> {
    let mut groups: Vec<(usize, Group)> = Vec::new();
    for (slot, &pick) in slots.iter().zip(picks) {
        let spec = slot.families[pick].spec();
        match groups.iter_mut().find(|(kin, group)| *kin == slot.kin && group.family.spec() == spec) {
            Some((_, group)) => group.columns.extend_from_slice(&slot.columns),
            None => groups.push((slot.kin, slot.group(pick))),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

fn contenders(
    column: &Column,
    rows: usize,
    default: Arc<dyn Family>,
    families: &Families,
) -> Result<Vec<Arc<dyn Family>>> {
    let mut contenders = vec![default];
    let Some(facts) = column.facts().filter(|&facts| facts.min < facts.max && !Support::Binary.holds(facts)) else {
        return Ok(contenders);
    };
    let of = |support: Support| {
        let suits =
            move |family: &&Arc<dyn Family>| family.support() == support && !family.suggestions(&[facts]).is_empty();
        families.iter().filter(suits).filter(move |_| support == Support::Symbols || support.holds(facts)).cloned()
    };
    let mut inflatable = vec![contenders[0].clone()];
    if facts.whole {
        contenders.extend(of(Support::Counts));
        // Without a resolution, a density cannot stand for a probability.
        if column.resolution().is_some() {
            contenders.extend(of(Support::Reals).next());
            inflatable.extend(of(Support::Reals).next());
            if facts.max >= LEAST_AMOUNT {
                contenders.extend(of(Support::NonNegative).chain(of(Support::Positive)));
            }
        }
        let most = MOST_CATEGORIES.min(rows / ROWS_PER_CATEGORY);
        if facts.max - facts.min < most as f64 || column.distinct_numbers(most).is_some() {
            contenders.extend(of(Support::Symbols).next());
        }
    } else if fills_a_turn(facts) {
        contenders.extend(of(Support::Angles).next());
        inflatable.extend(of(Support::Angles).next());
    }
    let may_be_zero = facts.min <= 0.0 && facts.max >= 0.0;
    if may_be_zero && column.as_numbers().filter(|&value| value == 0.0).nth(FEWEST_ZEROS - 1).is_some() {
        for family in inflatable {
            contenders.push(with_zeros(family)?);
        }
    }
    Ok(itertools::Itertools::unique_by(contenders.into_iter(), |family| family.spec()).collect())
}

fn fills_a_turn(facts: Facts) -> bool {
    let is_near = |overshoot: f64| (-NEAR_END..=PAST_END).contains(&overshoot);
    [-PI, 0.0].into_iter().any(|start| is_near(start - facts.min) && is_near(facts.max - start - TAU))
}
