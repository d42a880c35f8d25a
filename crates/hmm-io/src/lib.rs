//! Files in and out: [`data`] reads corpora.

pub mod data;
