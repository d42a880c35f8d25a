//! Which families may be ranked against each other: only those whose likelihoods measure the same thing.

use hmm_core::emission::{Families, Support};
use hmm_core::{Column, Corpus, Error, Result};
use itertools::Itertools;

use super::Choice;
use crate::Group;
use crate::template::by_kind;

/// What a likelihood is the probability, or the density, of.
fn measure(support: Support, are_whole: bool) -> &'static str {
    match support {
        Support::Shares => "a probability mass given each row's total",
        _ if support.is_discrete() || are_whole => "a probability",
        _ => "a density",
    }
}

fn check(choice: &Choice, columns: &[&Column]) -> Result<()> {
    let are_whole = columns.iter().all(|column| column.facts().is_some_and(|facts| facts.whole));
    let measures: Vec<_> =
        choice.families.iter().map(|family| (family.spec(), measure(family.support(), are_whole))).collect();
    match measures.iter().find(|other| other.1 != measures[0].1) {
        None => Ok(()),
        Some((other, its)) => Err(Error::Settings(format!(
            "{} and {other} cannot be ranked against each other: the one's likelihood is {}, and the other's is {its}",
            measures[0].0, measures[0].1,
        ))),
    }
}

/// Every way to take one family for each choice, if there are no more than `most`.
pub(super) fn combinations(
    corpus: &Corpus,
    choices: &[Choice],
    families: &Families,
    most: usize,
) -> Result<Vec<Vec<Group>>> {
    let mut settled = Vec::new();
    for choice in choices {
        let columns = corpus.columns_named(&choice.columns)?;
        if choice.families.is_empty() {
            settled.extend(by_kind(&columns, families)?);
        } else {
            check(choice, &columns)?;
            settled.push(choice.clone());
        }
    }
    let mut combinations = vec![Vec::new()];
    for Choice { columns, families } in settled {
        let families: Vec<_> = families.into_iter().unique_by(|family| family.spec()).collect();
        if combinations.len() * families.len() > most {
            return Err(Error::Settings(format!(
                "there are more than {} candidates; name fewer families or states",
                super::MOST_CANDIDATES
            )));
        }
        let groups: Vec<_> = families.into_iter().map(|family| Group { columns: columns.clone(), family }).collect();
        let extended = |start: &Vec<Group>| {
            groups.iter().map(|group| [&start[..], std::slice::from_ref(group)].concat()).collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extended).collect();
    }
    Ok(combinations)
}

/// A combination as `--family` would give it.
pub(super) fn name(groups: &[Group]) -> String {
    match groups {
        [only] => only.family.spec(),
        _ => groups
            .iter()
            .map(|group| format!("{}={}", group.columns.join(","), group.family.spec()))
            .collect::<Vec<_>>()
            .join(" "),
    }
}
