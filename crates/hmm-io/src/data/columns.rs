//! A column of the whole corpus, while blocks are added to it.

use hmm_core::{Column, Result, Store, StoredCodes, Symbols, limits, memory, with_codes};

use super::block::Cells;
use super::cell::Missing;
use super::rearrange::Order;
use super::schema::Field;
use super::strings::Dictionary;
use super::symbols::{self, Meaning};

/// What a distinct symbol takes besides its text, in the dictionary and then in the sorted alphabet.
const BYTES_PER_SYMBOL: usize = 160;

pub enum Growing {
    /// The values, and how many of the missing ones were placeholders.
    Numbers(Store<f64>, usize),
    Symbols(Dictionary, StoredCodes),
}

/// A column with these cells, which stay in memory.
impl From<Cells> for Growing {
    fn from(cells: Cells) -> Self {
        match cells {
            Cells::Numbers(values, placeholders) => Self::Numbers(values.into(), placeholders),
            Cells::Symbols(dictionary, codes) => Self::Symbols(dictionary, codes.into()),
        }
    }
}

impl Growing {
    /// Appends cells of the same kind, translating their codes.
    pub fn append(&mut self, cells: &Cells) -> Result<()> {
        match (self, cells) {
            (Self::Numbers(values, placeholders), Cells::Numbers(more, more_placeholders)) => {
                *placeholders += more_placeholders;
                values.append(more)
            }
            (Self::Symbols(dictionary, codes), Cells::Symbols(local, more)) => {
                let present = local.strings().iter().map(|symbol| dictionary.code(symbol));
                let global: Vec<u32> = [0].into_iter().chain(present).collect();
                let symbols = dictionary.strings();
                limits::check("symbols", symbols.len(), limits::MAX_SYMBOLS)?;
                memory::check("the list of distinct symbols", BYTES_PER_SYMBOL * symbols.len() + 3 * symbols.bytes())?;
                with_codes!(more, more => codes.extend(symbols.len() as u32, more.iter().map(|&code| global[code as usize])))
            }
            _ => unreachable!("all blocks follow one schema"),
        }
    }

    /// The finished column with its rows in `order`, and the number of placeholders in it.
    /// Its alphabet is sorted: as numbers if all symbols are integers, otherwise by bytes.
    pub fn into_column(self, field: &Field, missing: &Missing, order: &Order) -> Result<(Column, usize)> {
        let (dictionary, mut codes) = match self {
            Self::Numbers(values, count) => {
                return Ok((Column::stored_numbers(&field.name, order.arrange(values)?), count));
            }
            Self::Symbols(dictionary, codes) => (dictionary, codes),
        };
        let meanings = symbols::meanings(dictionary.strings(), field, missing);
        let mut placeholders = 0;
        if meanings.contains(&Meaning::Placeholder) {
            let is_placeholder = |&code: &u32| code > 0 && meanings[code as usize - 1] == Meaning::Placeholder;
            placeholders = codes.iter().filter(is_placeholder).count();
        }

        let coded = meanings.iter().zip(1..);
        let mut sorted: Vec<(&str, usize)> =
            coded.filter_map(|(meaning, code)| Some((meaning.symbol()?, code))).collect();
        sorted.sort_unstable();
        if sorted.iter().all(|(symbol, _)| symbol.parse::<i128>().is_ok()) {
            sorted.sort_by_cached_key(|(symbol, _)| symbol.parse::<i128>().ok());
        }
        let mut alphabet = Vec::new();
        let mut rank = vec![0; meanings.len() + 1];
        for spellings in sorted.chunk_by(|a, b| a.0 == b.0) {
            alphabet.push(spellings[0].0.to_owned());
            spellings.iter().for_each(|&(_, code)| rank[code] = alphabet.len() as u32);
        }
        with_codes!(&mut codes, codes => codes.edit(0..codes.len(), 1 << 18, |_, codes| {
            codes.iter_mut().for_each(|code| *code = rank[*code as usize] as _);
        }))?;
        let codes = with_codes!(map codes, codes => order.arrange(codes)?);
        Ok((Column::symbols(&field.name, Symbols::new(alphabet, codes)), placeholders))
    }
}
