//! A corpus checked against a model's columns and laid out in batches.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::LANES;
use super::layout::{Batch, Layout};
use super::source::{Source, Unpacked};
use super::stored::{self, Stored};
use crate::emission::{Block, Factor, Schema, Support, ZERO_PROBABILITIES};
use crate::store::Window;
use crate::vector::{Buffer, Level};
use crate::{Column, Corpus, Error, Facts, Model, Parameter, Result, Store, Symbols, Values, markov};

/// What to do with a symbol outside the model's alphabet, when the model has no `<unk>`, and with a 0 under a family
/// of positive amounts that was fitted to none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unseen {
    /// Fail with [`Error::UnseenSymbol`].
    #[default]
    Refuse,
    /// Treat it as a missing value.
    Missing,
}

/// How to pack a corpus. The defaults suit a single pass of inference.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packing {
    /// What to do with symbols that the model has never seen.
    pub unseen: Unseen,
    /// Keep the data in lanes, which takes as much room as the corpus and speeds up repeated sweeps.
    /// A corpus in the temporary file is always kept.
    pub keep: bool,
    /// Restrict each labelled step to the state of that name.
    pub labels: bool,
    /// The instruction set, if not the widest. For tests and benchmarks.
    pub level: Option<Level>,
    /// The longest piece and window, if not chosen by cost. Results change only by rounding. For tests.
    pub cuts: Option<(usize, usize)>,
}

/// A corpus ready for sweeps by any model with the families, columns and alphabets it was packed for.
#[derive(Debug)]
pub struct Packed {
    pub(super) corpus: Corpus,
    pub(super) layout: Layout,
    pub(super) level: Level,
    pub(super) window: Option<usize>,
    pub(super) packing: Packing,
    /// One for each factor, and then the labels if they are used.
    pub(super) sources: Vec<Source>,
    /// Buffers of totals that earlier sweeps are done with. Fresh ones would cost a page fault each 4 kB.
    pub(super) spare: Mutex<Vec<Buffer>>,
    /// If the corpus is kept: each source in lanes, and each batch's constants.
    stored: Vec<Stored>,
    constants: Store<[f64; LANES]>,
    schemas: Vec<(String, Arc<Schema>)>,
    unseen: usize,
}

impl Packed {
    /// Finds the model's columns in the corpus, by name or else by position, and validates their values.
    pub fn new(model: &Model, corpus: &Corpus, packing: Packing) -> Result<Self> {
        crate::catch_failed_reads(|| Self::build(model, corpus, packing))
    }

    fn build(model: &Model, corpus: &Corpus, packing: Packing) -> Result<Self> {
        let mut columns = model.columns_in(corpus)?.into_iter();
        let (mut sources, mut unseen) = (Vec::new(), 0);
        for factor in model.factors() {
            let columns: Vec<_> = columns.by_ref().take(factor.schema().columns.len()).cloned().collect();
            sources.push(bind(factor, corpus, columns, packing.unseen, &mut unseen)?);
        }
        if let Some(labels) = corpus.labels().filter(|_| packing.labels) {
            sources.push(bind_labels(model, corpus, labels)?);
        }
        let packing = Packing { keep: packing.keep || !corpus.is_in_memory(), ..packing };
        let forgets = || markov::is_irreducible(model.transitions(), model.states());
        let mut packed = Self {
            corpus: corpus.clone(),
            layout: Layout::new(corpus, packing.cuts.map(|cuts| cuts.0), forgets)?,
            level: packing.level.unwrap_or_else(Level::new),
            window: packing.cuts.map(|cuts| cuts.1.max(1)),
            packing,
            sources,
            spare: Mutex::default(),
            stored: Vec::new(),
            constants: Store::default(),
            schemas: model.factors().iter().map(|factor| (factor.family().spec(), factor.schema().clone())).collect(),
            unseen,
        };
        if packing.keep {
            let store = |source| Stored::new(source, packed.level, &packed.layout);
            packed.stored = packed.sources.iter().map(store).collect::<Result<_>>()?;
            if packed.sources.iter().any(Source::has_constants) {
                packed.constants = Store::blank(packed.layout.batches.len())?;
                let sources = &packed.sources;
                stored::fill(
                    &packed.layout,
                    (&mut packed.constants).into(),
                    |batches| batches.len(),
                    |batch, out, _| out.take(1).fill(0..1, |out| out[0] = constants(sources, batch)),
                )?;
            }
        }
        Ok(packed)
    }

    /// The corpus that was packed.
    pub fn corpus(&self) -> &Corpus {
        &self.corpus
    }

    /// Whether sweeps know the state of every step.
    pub fn is_fully_labelled(&self) -> bool {
        self.corpus.labels().is_some_and(|labels| self.packing.labels && labels.counts()[0] == 0)
    }

    /// How many observations were unseen symbols that count as missing.
    pub fn unseen(&self) -> usize {
        self.unseen
    }

    /// The corpus's columns, in the order of the model's.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.sources[..self.schemas.len()].iter().flat_map(Source::columns)
    }

    /// The sequence of each piece, in the corpus's order.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = usize> {
        self.layout.pieces().map(|(_, piece)| piece.sequence)
    }

    /// For a factor over symbols, the model's code for each of the column's.
    pub(crate) fn recode(&self, factor: usize) -> &[u32] {
        match self.sources.get(factor) {
            Some(Source::Symbols { recode, .. }) => recode,
            _ => &[],
        }
    }

    pub(super) fn check(&self, model: &Model) -> Result<()> {
        let same = |((spec, schema), factor): (&(String, Arc<Schema>), &Factor)| {
            schema == factor.schema() && *spec == factor.family().spec()
        };
        if self.schemas.len() == model.factors().len() && self.schemas.iter().zip(model.factors()).all(same) {
            return Ok(());
        }
        Err(Error::Settings("the corpus was packed for a model with other families, columns or symbols".into()))
    }

    /// Some steps of a batch that has `before` steps of others before it.
    pub(super) fn block<'a>(
        &'a self,
        (batch, before): (&Batch, usize),
        source: usize,
        steps: Range<usize>,
        room: &'a mut Unpacked,
    ) -> Block<'a> {
        match self.stored.get(source) {
            Some(stored) => stored.block(self.level, before + steps.start..before + steps.end, source, room),
            None => self.sources[source].block(self.level, batch, steps, room),
        }
    }

    /// Brings in from the temporary file, at one go, steps that are about to be gone over. They count from the
    /// start of the first batch.
    pub(super) fn stage(&self, steps: Range<usize>, room: &mut Unpacked) {
        self.stored.iter().enumerate().for_each(|(source, stored)| stored.stage(steps.clone(), source, room));
    }

    /// The parameter-free part of the log-likelihood of each piece of batch number `index`.
    pub(super) fn constants(&self, index: usize, batch: &Batch, window: &mut Window) -> [f64; LANES] {
        if self.constants.is_empty() {
            constants(&self.sources, batch)
        } else {
            self.constants.view(index..index + 1, window)[0]
        }
    }
}

fn constants(sources: &[Source], batch: &Batch) -> [f64; LANES] {
    let mut constants = [0.0; LANES];
    sources.iter().for_each(|source| source.add_constants(batch, &mut constants));
    constants
}

impl Model {
    /// The corpus's column for each of the model's, by name or else by position.
    /// Position only counts when no name matches, so that a misspelt or reordered column is never taken for another.
    pub fn columns_in<'a>(&self, corpus: &'a Corpus) -> Result<Vec<&'a Column>> {
        let wanted: Vec<_> = self.factors().iter().flat_map(|factor| &factor.schema().columns).collect();
        let by_name: HashMap<_, _> = corpus.columns().iter().map(|column| (column.name(), column)).collect();
        let found: Vec<_> = wanted.iter().filter_map(|name| by_name.get(name.as_str()).copied()).collect();
        if found.is_empty() && wanted.len() == by_name.len() {
            return Ok(corpus.columns().iter().collect());
        }
        match wanted.iter().find(|name| !by_name.contains_key(name.as_str())) {
            None => Ok(found),
            Some(name) => {
                let names: Vec<_> = corpus.columns().iter().map(Column::name).collect();
                Err(Error::Corpus(format!("the model needs the column {name}, but the data has {}", names.join(", "))))
            }
        }
    }
}

fn bind(
    factor: &Factor,
    corpus: &Corpus,
    mut columns: Vec<Column>,
    unseen: Unseen,
    count: &mut usize,
) -> Result<Source> {
    let family = factor.family();
    let mut facts = Facts::NONE;
    for (index, column) in columns.iter_mut().enumerate() {
        family.support().check(family.name(), corpus, column)?;
        if family.support() == Support::Symbols {
            *column = column.to_symbols()?;
        } else if column.facts().is_some_and(|facts| facts.min == 0.0) && has_never_seen_zero(factor, index) {
            *column = without_zeros(column, corpus, unseen, count)?;
        }
        facts = facts.join(column.facts().unwrap_or(Facts::NONE));
    }
    let Values::Symbols(symbols) = columns[0].values() else {
        return Ok(Source::Numbers { columns, family: family.clone(), facts });
    };
    let recode = recode(symbols, &factor.schema().symbols, Some(Schema::UNKNOWN));
    if let Some(row) = first_unmatched(symbols, &recode) {
        if unseen == Unseen::Refuse {
            let (column, symbol) = (columns[0].name().into(), symbols.get(row).unwrap_or_default().into());
            return Err(Error::UnseenSymbol { place: corpus.place(row), column, symbol });
        }
        *count +=
            symbols.counts().iter().zip(&recode).skip(1).filter(|pair| *pair.1 == 0).map(|pair| pair.0).sum::<usize>();
    }
    Ok(Source::Symbols { column: columns.swap_remove(0), recode })
}

/// Whether a column's mass at 0 was left out of the model, as it is for data without zeros.
fn has_never_seen_zero(factor: &Factor, column: usize) -> bool {
    let is_mass = |parameter: &&Parameter| parameter.shape.name == ZERO_PROBABILITIES && parameter.shape.optional;
    let masses = factor.parameters().iter().find(is_mass);
    masses.is_some_and(|masses| (0..factor.states()).all(|state| masses.of_state(state)[column] == 0.0))
}

/// Treats the zeros of a column as unseen symbols are.
fn without_zeros(column: &Column, corpus: &Corpus, unseen: Unseen, count: &mut usize) -> Result<Column> {
    if unseen == Unseen::Refuse {
        let row = column.as_numbers().position(|value| value == 0.0).unwrap_or(0);
        return Err(Error::UnseenZero { place: corpus.place(row), column: column.name().into() });
    }
    *count += column.as_numbers().filter(|&value| value == 0.0).count();
    let values = column.as_numbers().map(|value| if value == 0.0 { f64::NAN } else { value });
    Ok(Column::stored_numbers(column.name(), Store::collect(values)?))
}

fn bind_labels(model: &Model, corpus: &Corpus, labels: &Symbols) -> Result<Source> {
    let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
    let recode = recode(labels, &names, None);
    if let Some(row) = first_unmatched(labels, &recode) {
        let cause = format!("the model has no state named {:?}", labels.get(row).unwrap_or_default());
        return Err(Error::Value { place: corpus.place(row), column: "labels".into(), cause });
    }
    Ok(Source::Symbols { column: Column::symbols("labels", labels.clone()), recode })
}

/// Each of the column's codes as a code into `alphabet`, or that of `fallback`, or 0.
fn recode(symbols: &Symbols, alphabet: &[String], fallback: Option<&str>) -> Vec<u32> {
    if std::ptr::eq(&**symbols.alphabet(), alphabet) || **symbols.alphabet() == *alphabet {
        return (0..=alphabet.len() as u32).collect();
    }
    let codes: HashMap<&str, u32> = alphabet.iter().map(String::as_str).zip(1..).collect();
    let fallback = fallback.and_then(|symbol| codes.get(symbol)).copied().unwrap_or(0);
    let known = symbols.alphabet().iter().map(|symbol| codes.get(symbol.as_str()).copied().unwrap_or(fallback));
    std::iter::once(0).chain(known).collect()
}

fn first_unmatched(symbols: &Symbols, recode: &[u32]) -> Option<usize> {
    if !recode[1..].contains(&0) {
        return None;
    }
    symbols.codes().iter().position(|code| code > 0 && recode[code as usize] == 0)
}
