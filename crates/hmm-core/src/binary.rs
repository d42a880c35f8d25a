//! The envelope of every binary format, and the only use of bincode.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | The format's magic number |
//! | 4 | The format's version, little-endian |
//! | 4 | The CRC-32 of the rest, little-endian |
//! | rest | The contents in bincode 2's standard encoding: little-endian, with variable-length integers |

use bincode::config::standard;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One kind of binary file or message.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What it holds, as a singular noun for messages.
    pub name: &'static str,
    /// The bytes that it begins with.
    pub magic: [u8; 8],
    /// The version that this release reads and writes.
    pub version: u32,
}

/// Why bytes could not be decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They are in another version of the format.
    #[error("the format version is {found}, but this program reads version {known}; a newer release may read it")]
    Version {
        /// Their version.
        found: u64,
        /// The format's.
        known: u32,
    },
    /// They are damaged, or in another format.
    #[error("the binary {name} is truncated or corrupt: {cause}")]
    Damaged {
        /// The format's name.
        name: &'static str,
        /// What is wrong.
        cause: String,
    },
}

impl Format {
    /// `contents` in the envelope. They must be plain data: numbers, strings, and lists and tuples of those.
    pub fn to_bytes(&self, contents: &impl Serialize) -> Vec<u8> {
        let mut bytes = [&self.magic[..], &self.version.to_le_bytes(), &[0; 4]].concat();
        let header = bytes.len();
        bincode::serde::encode_into_std_write(contents, &mut bytes, standard())
            .expect("plain data encodes into memory");
        let checksum = crc32fast::hash(&bytes[header..]);
        bytes[header - 4..header].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// Checks the envelope, and gives what is in it.
    pub fn body<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8], DecodeError> {
        let rest =
            bytes.strip_prefix(&self.magic).ok_or_else(|| self.damaged("it does not begin with the magic number"))?;
        let (version, rest) = rest.split_first_chunk().ok_or_else(|| self.damaged("its header is incomplete"))?;
        let (checksum, body) = rest.split_first_chunk().ok_or_else(|| self.damaged("its header is incomplete"))?;
        self.check_version(u32::from_le_bytes(*version).into())?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(self.damaged("its checksum does not match"));
        }
        Ok(body)
    }

    /// Checks the envelope and decodes its contents, in memory that is bounded by the number of bytes.
    pub fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, DecodeError> {
        let body = self.body(bytes)?;
        // bincode allocates a string's claimed length before reading it, so the limit follows the file's size.
        let decoded = match body.len() {
            ..0x4_0000 => bincode::serde::decode_from_slice(body, standard().with_limit::<0x40_0000>()),
            0x4_0000..0x100_0000 => bincode::serde::decode_from_slice(body, standard().with_limit::<0x1000_0000>()),
            _ => bincode::serde::decode_from_slice(body, standard().with_limit::<0xffff_ffff>()),
        };
        match decoded.map_err(|error| self.damaged(error.to_string()))? {
            (contents, length) if length == body.len() => Ok(contents),
            _ => Err(self.damaged(format!("bytes follow the {}", self.name))),
        }
    }

    /// Fails unless this release reads the version `found`.
    pub fn check_version(&self, found: u64) -> Result<(), DecodeError> {
        if found == u64::from(self.version) { Ok(()) } else { Err(DecodeError::Version { found, known: self.version }) }
    }

    /// The error for contents that decode but make no sense.
    pub fn damaged(&self, cause: impl Into<String>) -> DecodeError {
        DecodeError::Damaged { name: self.name, cause: cause.into() }
    }
}
