//! Time as a quantity.
//!
//! A cell becomes a [`Moment`] by one of the [`Patterns`]. `order` sorts each sequence's moments, a [`Survey`] sums up
//! the gaps between them, and from that training decides the [`Grid`], which says how many steps a gap leaves out.

mod grid;
mod moment;
pub mod order;
mod patterns;
mod survey;
mod timetable;

pub use grid::{Grid, Notation, Unit};
pub use moment::{Form, Moment, Reading};
pub use patterns::{LastDay, Patterns, is_date};
pub use survey::{Survey, are_many_ties};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;
