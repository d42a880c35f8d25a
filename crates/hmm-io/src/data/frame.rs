//! Tables that are in memory already, such as those of pandas and polars. They are read by the rules of files.

use foldhash::HashMap;

use super::assemble::{self, Assembler};
use super::block::Block;
use super::cell::composed;
use super::error::{Fault, Result, listed};
use super::head::{self, Head, SAMPLE_ROWS};
use super::plan::Plan;
use super::rearrange::Order;
use super::schema::{Role, Schema};
use super::strings::Dictionary;
use super::timeline::Timeline;
use super::{DataError, Dataset, Kind, ReadOptions, SourceColumns, Spacing, StringKind, Typed, choose};

/// Gives the first so many rows of some columns.
pub type Fetch<'a> = dyn Fn(&[usize], usize) -> Result<Vec<Typed>, DataError> + 'a;

/// A table in memory. Of its cells, only a sample and the columns in use are fetched.
pub struct Frame<'a> {
    /// The names of its columns.
    pub names: Vec<String>,
    /// Whether someone chose those names, rather than their being numbered.
    pub named: bool,
    /// The columns that are observed only if they are asked for, such as an index.
    pub index: Vec<usize>,
    /// The number of rows.
    pub rows: usize,
    /// The lengths of the sequences that lie end to end in it, if no column tells them apart.
    pub lengths: Option<&'a [usize]>,
    /// Gives its cells.
    pub fetch: &'a Fetch<'a>,
    /// Whether a column is known to hold times that rise by the same amount in every row. Such a column need not be
    /// fetched, which would take several times as long as scoring its rows does.
    pub is_even: &'a dyn Fn(usize) -> bool,
}

/// What [`read_frame`] would do with each column.
pub struct FramePlan {
    /// Which columns have which job.
    pub columns: SourceColumns,
    /// Each of the corpus's columns, and what it is read as. That is [`Kind::Auto`] if its cells decide.
    pub kinds: Vec<(String, Kind)>,
    /// The frame's columns whose cells are looked at.
    pub used: Vec<String>,
}

/// Chooses the columns by the first rows, without reading the frame.
pub fn plan_frame(frame: &Frame, options: &ReadOptions) -> Result<FramePlan, DataError> {
    options.check()?;
    let mut head = frame.head(options)?;
    let schema = Schema::new(&mut head, options, &[])?;
    let plan = Plan::new(&mut head, &schema, options)?;
    let mut columns = SourceColumns::default();
    columns.add(&plan);
    let used = head.names.into_iter().zip(plan.used_columns()).filter_map(|(name, is_used)| is_used.then_some(name));
    let observed = schema.fields.into_iter().filter(|field| field.role == Role::Observed);
    let kinds = observed.map(|field| (field.name, if field.is_guessed { Kind::Auto } else { field.kind }));
    Ok(FramePlan { columns, kinds: kinds.collect(), used: used.collect() })
}

/// Reads a frame as one corpus. Unless columns are named, all but dates and the index are observed.
pub fn read_frame(frame: &Frame, options: &ReadOptions) -> Result<Dataset, DataError> {
    assemble::read(options, true, |assembler, options| frame.feed(assembler, options).map_err(Fault::counting_rows))
}

/// Where a model's columns are among those of an array, which are called `x0`, `x1`, …
pub fn match_array(model_columns: &[String], width: usize) -> Result<Vec<usize>, DataError> {
    let mut head = Head::unnamed(super::Format::Npy, "an array", width);
    let mut options = ReadOptions::default();
    options.remembered.observed = true;
    let columns = choose::locate(&mut head, &options, model_columns)?;
    // Only a model that skips or reorders columns can have been fitted to some of a wider array's.
    let count = columns.len();
    if width > count && columns.iter().copied().eq(0..count) {
        let cause = format!("the model has {count} column(s), {}, but the data has {width}", listed(model_columns));
        return Err(Fault::new(cause).into());
    }
    Ok(columns)
}

impl Typed {
    /// A column that holds these `values`. Each code is 1 more than the index of one, or 0 if the cell is missing.
    pub fn of_codes(values: &Self, codes: Vec<u32>, kind: StringKind) -> Self {
        let strings = (0..values.rows()).map(|row| values.text(row)).collect();
        Self::Strings { strings, codes, kind }
    }
}

impl Frame<'_> {
    fn head(&self, options: &ReadOptions) -> Result<Head> {
        head::check_width(self.names.len())?;
        if self.rows == 0 || self.names.is_empty() {
            return Err(Fault::no_observations());
        }
        let all: Vec<usize> = (0..self.names.len()).collect();
        let mut head = Head::named(None, "a frame", self.names.clone());
        head.named = self.named;
        head.index.clone_from(&self.index);
        head.sample = self.columns(&all, self.rows.min(SAMPLE_ROWS))?;
        if options.observed.is_empty() || options.observed.iter().any(|request| request.columns.is_empty()) {
            let is_data = |&column: &usize| !self.index.contains(&column) && !head.holds_times(column);
            head.customary = all.iter().copied().filter(is_data).collect();
        }
        if let Some(labels) = &options.labels {
            // For a frame they cannot be the path of a file.
            head.find(labels)?;
        }
        Ok(head)
    }

    fn feed(&self, assembler: &mut Assembler, options: &ReadOptions) -> Result<()> {
        let mut head = self.head(options)?;
        let mut plan = assembler.begin(None, &mut head, options)?;
        if self.rows > SAMPLE_ROWS {
            self.skip_even_times(&mut plan, &head, assembler, options)?;
        }

        let mut columns = head.sample;
        if self.rows > SAMPLE_ROWS {
            let is_used = plan.used_columns();
            let used: Vec<usize> = (0..self.names.len()).filter(|&column| is_used[column]).collect();
            for (whole, column) in self.columns(&used, self.rows)?.into_iter().zip(used) {
                columns[column] = whole;
            }
        }
        let mut block = plan.block();
        if let Some(lengths) = self.lengths {
            let total = lengths.iter().try_fold(0_usize, |total, &length| total.checked_add(length));
            if plan.sequence.is_some() || total != Some(self.rows) || lengths.contains(&0) {
                let cause = "lengths must be at least 1 and add up to the rows, and cannot go with a sequence column";
                return Err(DataError::Options(cause.into()).into());
            }
            for length in lengths {
                block.begin("");
                block.rows += length;
            }
        }
        let gathered = plan.sequence.and_then(|column| gather(&columns[column], &mut block));
        if gathered.is_some() {
            plan.sequence = None;
        }
        block.lines.mark(0, 0);
        plan.push_columns(columns, self.rows, |row| row, &mut block)?;
        assembler.push_whole(block, gathered.unwrap_or_default())
    }

    /// Takes the clock out of the plan if the sample shows all that its times would: a step, and no holes.
    fn skip_even_times(
        &self,
        plan: &mut Plan,
        head: &Head,
        assembler: &mut Assembler,
        options: &ReadOptions,
    ) -> Result<()> {
        let Some(clock) = plan.clock.as_ref().filter(|_| plan.sequence.is_none() && self.lengths.is_none()) else {
            return Ok(());
        };
        let [column] = clock.columns[..] else { return Ok(()) };
        let Typed::Times { moments, .. } = &head.sample[column] else { return Ok(()) };
        if matches!(options.spacing, Spacing::Surveyed) || !(self.is_even)(column) {
            return Ok(());
        }
        if clock.is_named {
            let lengths = vec![moments.len()].into();
            let timeline =
                Timeline { column: &head.names[column], lengths: &lengths, origin: assembler.origin(), options };
            let Ok(timed) = timeline.follow(moments.clone().into()) else { return Ok(()) };
            // In a closed stretch, the sample may lack holes that later rows have.
            if timed.steps.is_some() || timed.grid.as_ref().is_some_and(|grid| !grid.closed.is_empty()) {
                return Ok(());
            }
            assembler.grid = timed.grid;
        }
        plan.clock = None;
        Ok(())
    }

    fn columns(&self, which: &[usize], rows: usize) -> Result<Vec<Typed>> {
        let columns = (self.fetch)(which, rows)?;
        if columns.len() != which.len() || columns.iter().any(|column| column.rows() != rows || !column.is_valid()) {
            return Err(Fault::new("the frame did not give the cells that were asked for"));
        }
        Ok(columns)
    }
}

/// If sequences are interleaved, starts each one in the block, and gives the order of rows that suits those starts.
/// This counting sort needs all the ids at once, but is much faster than following them row by row.
fn gather(ids: &Typed, block: &mut Block) -> Option<Order> {
    /// Runs of one id that are longer than this, on average, cost little.
    const SHORT_RUN: usize = 16;
    let rows = ids.rows();
    let changes = (1..rows).step_by(SHORT_RUN).filter(|&row| ids.key(row) != ids.key(row - 1)).count();
    if changes * SHORT_RUN * SHORT_RUN < rows {
        return None;
    }
    let mut names = Dictionary::default();
    let mut known = HashMap::default();
    let mut sequences = Vec::with_capacity(rows);
    for row in 0..rows {
        let look_up = || Some(ids.text(row)).filter(|id| !id.is_empty()).map(|id| names.code(&composed(&id)) - 1);
        sequences.push((*known.entry(ids.key(row)?).or_insert_with(look_up))?);
    }

    let mut lengths = vec![0; names.strings().len()];
    for &sequence in &sequences {
        lengths[sequence as usize] += 1;
    }
    let mut next_rows = Vec::new();
    for (name, length) in names.strings().iter().zip(lengths) {
        next_rows.push(block.rows);
        block.begin(name);
        block.rows += length;
    }
    let mut sources = hmm_core::bulk::zeros(rows);
    for (row, &sequence) in sequences.iter().enumerate() {
        sources[next_rows[sequence as usize]] = row;
        next_rows[sequence as usize] += 1;
    }
    Some(Order::new(sources.into()))
}
