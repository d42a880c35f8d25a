//! The combinations of families that a selection fits: those that suit the values, and those that win by fit.

use hmm_core::emission::Support;
use hmm_core::{Corpus, Result};
use rayon::prelude::*;

use super::{Choice, MOST_CANDIDATES, Selector, comparable};
use crate::choose::probability;
use crate::{Chooser, Group, Observer};

/// Families are chosen by fit at the first so many state counts. The last of those speaks for all larger ones.
const MOST_CHOICES: usize = 6;

/// One family for each column.
pub(super) struct Form {
    pub groups: Vec<Group>,
    /// As `--family` would give it.
    pub name: String,
    /// What puts its log-likelihood on the scale of the first form's.
    pub offset: f64,
    /// How many of the state counts it is fitted at. Numbers are categories only up to the last at which they won.
    pub counts: usize,
    /// Whether it is the default for counts, which stays unless another wins by a margin.
    pub is_incumbent: bool,
}

impl Selector {
    pub(super) fn forms(&self, corpus: &Corpus, observer: &Observer) -> Result<Vec<Form>> {
        let all = corpus.columns().iter().map(|column| column.name().into());
        let choices = match &self.choices[..] {
            [] => vec![Choice { columns: all.collect(), families: Vec::new() }],
            choices => choices.to_vec(),
        };
        let counts = self.states.clone().count();
        let form = |groups: Vec<Group>, counts: usize| Form {
            name: comparable::name(&groups),
            groups,
            offset: 0.0,
            counts,
            is_incumbent: false,
        };
        let suited = comparable::combinations(corpus, &choices, &self.families, MOST_CANDIDATES / counts)?;
        let mut forms: Vec<Form> = suited.into_iter().map(|groups| form(groups, counts)).collect();
        let is_open = choices.iter().all(|choice| choice.families.len() < 2);
        let are_counts = |group: &Group| group.family.support() == Support::Counts;
        forms[0].is_incumbent = is_open && forms[0].groups.iter().any(are_counts);

        let winners = if is_open { self.winners(corpus, &choices, observer)? } else { Vec::new() };
        for (index, groups) in winners.iter().enumerate() {
            let is_limited = index + 1 < winners.len() && has_numbers_as_categories(groups, corpus);
            let reach = if is_limited { index + 1 } else { counts };
            match forms.iter_mut().find(|form| are_alike(&form.groups, groups)) {
                Some(known) => known.counts = known.counts.max(reach),
                None => forms.push(form(groups.clone(), reach)),
            }
        }

        let measures = |form: &Form| {
            by_column(&form.groups, |group| (group.family.support().is_discrete(), group.family.has_zero_mass()))
        };
        if forms.iter().any(|form| measures(form) != measures(&forms[0])) {
            let base = probability::offset(&forms[0].groups, corpus)?;
            for form in &mut forms[1..] {
                form.offset = probability::offset(&form.groups, corpus)? - base;
            }
        }
        Ok(forms)
    }

    /// The families that win at each of the first state counts.
    fn winners(&self, corpus: &Corpus, choices: &[Choice], observer: &Observer) -> Result<Vec<Vec<Group>>> {
        let choose = |states: usize| {
            let chooser =
                Chooser { states: Some(states), families: self.families.clone(), settings: self.settings.clone() };
            Ok(chooser.choose_observed(corpus, None, choices, observer)?.groups)
        };
        self.states.clone().take(MOST_CHOICES).collect::<Vec<_>>().into_par_iter().map(choose).collect()
    }
}

/// Something about each column's group, in order of the columns' names.
fn by_column<T: Ord + Clone>(groups: &[Group], about: impl Fn(&Group) -> T) -> Vec<(String, T)> {
    let mut columns = Vec::new();
    for group in groups {
        let fact = about(group);
        columns.extend(group.columns.iter().map(|name| (name.clone(), fact.clone())));
    }
    columns.sort_unstable();
    columns
}

fn are_alike(first: &[Group], second: &[Group]) -> bool {
    by_column(first, |group| group.family.spec()) == by_column(second, |group| group.family.spec())
}

fn has_numbers_as_categories(groups: &[Group], corpus: &Corpus) -> bool {
    let mut symbolic =
        groups.iter().filter(|group| group.family.support() == Support::Symbols).flat_map(|group| &group.columns);
    symbolic.any(|name| corpus.column(name).is_ok_and(|column| column.facts().is_some()))
}
