//! The checkpoint file, which `docs/scaling.md` describes.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use hmm_core::binary::Format;
use hmm_core::{Error, Result, Store};

use super::{Entries, Identity};

pub(super) const FORMAT: Format = Format { name: "checkpoint", magic: *b"\x89HMC\r\n\x1a\n", version: 1 };

/// Whose checkpoint it is, and the key and length of each entry that follows.
type Header<Whose, Key> = (Whose, Vec<(Key, u64)>);

pub(super) fn write(path: &Path, identity: &Identity, entries: &Entries) -> Result<()> {
    let header: Header<_, _> = (identity, entries.iter().map(|(key, entry)| (key, entry.len() as u64)).collect());
    let header = FORMAT.to_bytes(&header);
    let write = || {
        // Replacing a link would cut it and pass on its mode of 0777, so replace what it points to. That must exist
        // to be found, and an empty file is a checkpoint with no entries.
        if path.is_symlink() && !path.exists() {
            File::create(path)?;
        }
        let mut out = BufWriter::new(AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))?);
        [&FORMAT.magic[..], &(header.len() as u64).to_le_bytes(), &header]
            .iter()
            .try_for_each(|part| out.write_all(part))?;
        entries.values().flat_map(|entry| entry.chunks()).try_for_each(|bytes| out.write_all(&bytes))?;
        out.into_inner()?.commit()
    };
    write().map_err(|cause: io::Error| Error::Fault(format!("cannot write the checkpoint {}: {cause}", path.display())))
}

/// The entries in the file, if it is the checkpoint of this job. A missing or empty file has none.
pub(super) fn read(path: &Path, identity: &Identity) -> Result<Entries> {
    let advise =
        |cause: &str, advice: &str| Error::Fault(format!("cannot resume from {}: {cause}; {advice}", path.display()));
    let refuse =
        |cause: &dyn ToString| advise(&cause.to_string(), "delete it or name another checkpoint to start afresh");
    let foreign = || advise("it is not a checkpoint", "name another file");
    let mut file = match path.metadata() {
        Ok(found) if !found.is_file() => return Err(foreign()),
        Ok(found) if found.len() > 0 => BufReader::new(File::open(path).map_err(|cause| refuse(&cause))?),
        _ => return Ok(Entries::new()),
    };
    let mut next = |length: u64| {
        let mut bytes = Vec::new();
        file.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes).map_err(|cause| refuse(&cause))
    };
    let start = next(16)?;
    let length = start.strip_prefix(&FORMAT.magic).and_then(|length| length.try_into().ok());
    let header = next(u64::from_le_bytes(length.ok_or_else(foreign)?))?;
    let (whose, lengths): Header<Identity, String> = FORMAT.decode(&header).map_err(|error| refuse(&error))?;
    if let Some(difference) = whose.difference(identity) {
        return Err(refuse(&format!("it is the checkpoint of a run with {difference}")));
    }
    let entry = |(key, length)| {
        let (bytes, mut entry) = (next(length)?, Store::default());
        FORMAT.body(&bytes).map_err(|error| refuse(&error))?;
        entry.append(&bytes).map(|()| (key, entry.into()))
    };
    lengths.into_iter().map(entry).collect()
}
