//! An option that the user gives is obeyed or refused, never ignored.

use super::head::Head;
use super::plan::Plan;
use super::{BlankLines, DataError, Format, Gaps, Layout, ReadOptions};

/// The options that no input so far has had a use for, each with what it is for.
pub struct Unused(Vec<(&'static str, &'static str)>);

impl Unused {
    /// Those that this input has no use for.
    pub fn of(head: &Head, plan: &Plan, options: &ReadOptions) -> Self {
        let remembered = options.remembered;
        let is_delimited = matches!(head.format, Some(Format::Csv | Format::Tsv));
        let is_column = head.format == Some(Format::Text) && !head.sequence_per_line;
        let is_binary = matches!(head.format, None | Some(Format::Npy | Format::Parquet));
        let is_wide = plan.is_wide() || head.sequence_per_line;
        let has_bins = head.is_track() || head.chromosome.is_some();
        let takes_blank_lines = |meaning| match meaning {
            BlankLines::Missing => is_delimited || is_column,
            BlankLines::Separator => is_delimited && plan.sequence.is_none() || !head.is_table(),
            BlankLines::Skip => head.format != Some(Format::Conllu),
        };
        let takes_gaps = |gaps| match gaps {
            Gaps::Missing | Gaps::Split => plan.is_timed() || head.is_track(),
            Gaps::Ignore => true,
            Gaps::Zero => head.is_track(),
        };
        let checks = [
            ("tokens", "plain text", !remembered.tokens && options.tokens.is_some_and(|t| head.tokens != Some(t))),
            ("layout", "tables", !remembered.layout && options.layout == Some(Layout::Wide) && !is_wide),
            ("sequence", "tables", !remembered.sequence && options.sequence.is_some() && head.is_track()),
            ("time", "tables with a row for each step", !remembered.time && options.time.is_some() && !plan.is_timed()),
            (
                "time-format",
                "a named time",
                !remembered.time_format && options.time_format.is_some() && !plan.is_timed(),
            ),
            (
                "gaps",
                "a named time or a genome track",
                !remembered.gaps && options.gaps.is_some_and(|g| !takes_gaps(g)),
            ),
            ("bin-size", "genome tracks", !remembered.bin_size && options.bin_size.is_some() && !has_bins),
            ("separator", "tables of text", !remembered.separator && options.separator.is_some() && !is_delimited),
            ("header", "tables of text", options.header.is_some_and(|has| !is_delimited && has != head.named)),
            ("encoding", "text", options.encoding.is_some() && is_binary),
            (
                "blank-lines",
                "tables of text with no sequence column",
                options.blank_lines.is_some_and(|m| !takes_blank_lines(m)),
            ),
        ];
        Self(
            checks
                .into_iter()
                .filter(|&(.., is_unused)| is_unused)
                .map(|(option, purpose, _)| (option, purpose))
                .collect(),
        )
    }

    /// Those that neither has a use for.
    pub fn and(mut self, other: Option<Self>) -> Self {
        self.0.retain(|option| other.as_ref().is_none_or(|other| other.0.contains(option)));
        self
    }

    /// `description` says what the data was read as.
    pub fn refuse(&self, description: &str, options: &ReadOptions) -> Result<(), DataError> {
        let Some(&(option, purpose)) = self.0.first() else { return Ok(()) };
        let option = options.voice.option(option);
        Err(DataError::Options(format!("{option} is for {purpose}, and would do nothing to this data ({description})")))
    }
}
