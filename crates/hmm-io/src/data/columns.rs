//! A column of the whole corpus, while blocks are added to it.

use hmm_core::{Column, Result, Store, StoredCodes, Symbols, limits, memory, with_codes};

use super::block::Cells;
use super::cell::composed;
use super::rearrange::Order;
use super::strings::Dictionary;

/// What a distinct symbol takes besides its text, in the dictionary and then in the sorted alphabet.
const BYTES_PER_SYMBOL: usize = 128;

pub enum Growing {
    Numbers(Store<f64>),
    Symbols(Dictionary, StoredCodes),
}

impl Growing {
    /// An empty column of the same kind.
    pub fn like(cells: &Cells) -> Self {
        match cells {
            Cells::Numbers(_) => Self::Numbers(Store::default()),
            Cells::Symbols(..) => Self::Symbols(Dictionary::default(), StoredCodes::default()),
        }
    }

    /// Appends cells of the same kind, translating their codes.
    pub fn append(&mut self, cells: &Cells) -> Result<()> {
        match (self, cells) {
            (Self::Numbers(values), Cells::Numbers(more)) => values.append(more),
            (Self::Symbols(dictionary, codes), Cells::Symbols(local, more)) => {
                let present = local.strings().iter().map(|symbol| dictionary.code(&composed(symbol)));
                let global: Vec<u32> = [0].into_iter().chain(present).collect();
                let symbols = dictionary.strings();
                limits::check("symbols", symbols.len(), limits::MAX_SYMBOLS)?;
                memory::check("the list of distinct symbols", BYTES_PER_SYMBOL * symbols.len() + 3 * symbols.bytes())?;
                with_codes!(more, more => codes.extend(symbols.len() as u32, more.iter().map(|&code| global[code as usize])))
            }
            _ => unreachable!("all blocks follow one schema"),
        }
    }

    /// The finished column, with its rows in `order`.
    /// Its alphabet is sorted: as numbers if all symbols are integers, otherwise by bytes.
    pub fn into_column(self, name: &str, order: &Order) -> Result<Column> {
        let (dictionary, mut codes) = match self {
            Self::Numbers(values) => return Ok(Column::stored_numbers(name, order.arrange(values)?)),
            Self::Symbols(dictionary, codes) => (dictionary, codes),
        };
        let mut sorted: Vec<(&str, usize)> = dictionary.strings().iter().zip(1..).collect();
        sorted.sort_unstable();
        if sorted.iter().all(|(symbol, _)| symbol.parse::<i128>().is_ok()) {
            sorted.sort_by_cached_key(|(symbol, _)| symbol.parse::<i128>().ok());
        }
        let mut rank = vec![0; sorted.len() + 1];
        sorted.iter().zip(1_u32..).for_each(|(&(_, code), position)| rank[code] = position);
        with_codes!(&mut codes, codes => codes.edit(0..codes.len(), 1 << 18, |_, codes| {
            codes.iter_mut().for_each(|code| *code = rank[*code as usize] as _);
        }))?;
        let alphabet: Vec<String> = sorted.into_iter().map(|(symbol, _)| symbol.to_owned()).collect();
        Ok(Column::symbols(name, Symbols::new(alphabet, with_codes!(map codes, codes => order.arrange(codes)?))))
    }
}
