//! CoNLL-U: a word on each line, in ten fields, and a blank line after each sentence.

use super::{Opened, Syntax};
use crate::data::block::Block;
use crate::data::chunks::Chunk;
use crate::data::error::{Fault, Result};
use crate::data::head::{Head, SAMPLE_ROWS};
use crate::data::plan::Plan;
use crate::data::{Format, Tokens};

const FIELDS: [&str; 10] = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
const FORM: usize = 1;

struct Conllu;

pub fn recognises(text: &str) -> bool {
    text.lines().take(10).any(|line| ["# sent_id =", "# newdoc", "# text ="].iter().any(|key| line.starts_with(key)))
}

pub fn open(text: &str) -> Opened {
    let mut head = Head::named(Format::Conllu, "CoNLL-U", FIELDS.map(String::from).into());
    (head.customary, head.tokens) = (vec![FORM], Some(Tokens::Words));
    let words = text.lines().filter(|line| !line.starts_with('#')).take(SAMPLE_ROWS);
    head.set_sample(&words.map(|line| line.split('\t').collect()).collect::<Vec<Vec<_>>>());
    (head, Box::new(Conllu))
}

impl Syntax for Conllu {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        let mut fields = Vec::new();
        for (content, line) in text.lines().map(str::trim_ascii).zip(chunk.line..) {
            if content.is_empty() {
                block.begin("");
            } else if let Some(comment) = content.strip_prefix('#') {
                if let Some((_, id)) = comment.split_once('=').filter(|(key, _)| key.trim() == "sent_id") {
                    block.begin(id.trim());
                }
            } else {
                fields.clear();
                fields.extend(content.split('\t'));
                if fields.len() != FIELDS.len() {
                    let cause = format!("a word has 10 fields separated by tabs, but this line has {}", fields.len());
                    return Err(Fault::new(cause).on_line(line));
                }
                // Ranges (3-4) repeat their words, and decimals (8.1) are words that the sentence leaves out.
                if !fields[0].contains(['-', '.']) {
                    plan.push(&fields[..], line, block)?;
                }
            }
        }
        Ok(())
    }
}
