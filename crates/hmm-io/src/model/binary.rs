//! The binary format, and the only use of bincode.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | `89 48 4D 4D 0D 0A 1A 0A`, which a text-mode copy would damage |
//! | 4 | The format version, little-endian |
//! | 4 | The CRC-32 of the rest, little-endian |
//! | rest | A [`Record`] in bincode 2's standard encoding: little-endian, with variable-length integers |

use std::io::{self, Write};

use bincode::config::standard;
use hmm_core::Result;

use super::record::Record;
use super::{VERSION, check_version, invalid};

const MAGIC: &[u8; 8] = b"\x89HMM\r\n\x1a\n";

pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == MAGIC.first()
}

pub(super) fn encode(record: &Record, out: &mut dyn Write) -> io::Result<()> {
    let body = bincode::serde::encode_to_vec(record, standard()).map_err(io::Error::other)?;
    [MAGIC, &VERSION.to_le_bytes()[..], &crc32fast::hash(&body).to_le_bytes(), &body]
        .iter()
        .try_for_each(|part| out.write_all(part))
}

pub(super) fn decode(bytes: &[u8]) -> Result<Record> {
    let damaged = |cause: &str| invalid(format!("the binary model is truncated or corrupt: {cause}"));
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| damaged("it does not begin with the magic number"))?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("its header is incomplete"))?;
    let (checksum, body) = rest.split_first_chunk().ok_or_else(|| damaged("its header is incomplete"))?;
    check_version(u32::from_le_bytes(*version).into())?;
    if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum does not match"));
    }
    // bincode allocates a string's claimed length before reading it, so the limit follows the file's size.
    let decoded = match body.len() {
        ..0x4_0000 => bincode::serde::decode_from_slice(body, standard().with_limit::<0x40_0000>()),
        0x4_0000..0x100_0000 => bincode::serde::decode_from_slice(body, standard().with_limit::<0x1000_0000>()),
        _ => bincode::serde::decode_from_slice(body, standard().with_limit::<0xffff_ffff>()),
    };
    match decoded.map_err(|error| damaged(&error.to_string()))? {
        (record, length) if length == body.len() => Ok(record),
        _ => Err(damaged("bytes follow the model")),
    }
}
