//! Tables that are in memory already, such as those of pandas and polars. They are read by the rules of files.

use super::assemble::{self, Assembler};
use super::error::{Fault, Result, listed};
use super::head::{self, Head, SAMPLE_ROWS};
use super::plan::Plan;
use super::schema::{Role, Schema};
use super::{DataError, Dataset, Kind, ReadOptions, SourceColumns, StringKind, Typed, choose};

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
}

/// What [`read_frame`] would do with each column.
pub struct FramePlan {
    /// Which columns have which job.
    pub columns: SourceColumns,
    /// The corpus's columns for each request.
    pub groups: Vec<Vec<String>>,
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
    Ok(FramePlan { columns, groups: schema.groups, kinds: kinds.collect(), used: used.collect() })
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
            let is_data = |&column: &usize| !self.index.contains(&column) && !head.holds_dates(column);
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
        let plan = assembler.begin(None, &mut head, options)?;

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
        block.lines.mark(0, 0);
        plan.push_columns(columns, self.rows, |row| row, &mut block)?;
        assembler.push_whole(block)
    }

    fn columns(&self, which: &[usize], rows: usize) -> Result<Vec<Typed>> {
        let columns = (self.fetch)(which, rows)?;
        if columns.len() != which.len() || columns.iter().any(|column| column.rows() != rows || !column.is_valid()) {
            return Err(Fault::new("the frame did not give the cells that were asked for"));
        }
        Ok(columns)
    }
}
