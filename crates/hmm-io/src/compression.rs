//! gzip and zstd: written when a file's name asks for them, and read when its first bytes show them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Compresses what `fill` writes into `file`.
    pub fn encode(self, file: &File, fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(file, flate2::Compression::default());
                fill(&mut encoder)?;
                encoder.try_finish()
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                fill(&mut encoder)?;
                encoder.do_finish()
            }
        }
    }
}

/// Buffered bytes from any source.
pub type Stream = BufReader<Box<dyn Read + Send>>;

/// Opens a file, and decompresses it if it is compressed.
pub fn open(path: &Path) -> io::Result<Stream> {
    decompress(File::open(path)?)
}

pub(crate) fn decompress(source: impl Read + Send + 'static) -> io::Result<Stream> {
    let mut raw: Stream = BufReader::new(Box::new(source));
    Ok(match raw.fill_buf()? {
        [0x1f, 0x8b, ..] => BufReader::new(Box::new(MultiGzDecoder::new(raw))),
        // The second is a skippable frame, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            BufReader::new(Box::new(zstd::Decoder::with_buffer(raw)?))
        }
        _ => raw,
    })
}
