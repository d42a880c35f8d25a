//! Files in and out: [`data`] reads corpora, [`model`] reads and writes models, and [`output`] writes any file
//! atomically.

pub mod compression;
pub mod data;
pub mod model;
pub mod output;
