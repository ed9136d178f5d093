//! One array of a `.npz` file, which is a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::{lookup, npy};
use crate::arrays::stored::{StoredArray, StoredType};

pub fn is_plausible(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06")
}

/// Locates the array `name`, and gives the number of its member. `raw_type` is as for `.npy`.
pub fn read_header(
    file: &File,
    name: Option<&str>,
    raw_type: Option<StoredType>,
) -> Result<(StoredArray, usize)> {
    let mut archive = open(file)?;
    ensure!(
        !archive.file_names().any(|member| member.ends_with("/data.pkl")),
        "it is a PyTorch pickle; save the tensors with safetensors.torch.save_file"
    );
    let arrays = (archive.file_names().enumerate())
        .filter_map(|(number, member)| Some((member.strip_suffix(".npy")?.to_owned(), number)));
    let number = lookup::find(arrays, name, |_| true)?;

    let member = archive.by_index(number)?;
    let bytes = member.size();
    Ok((npy::read_header(member, bytes, raw_type)?, number))
}

/// Lets `read` have a member's bytes from `offset` on, and then compares their checksum.
pub fn read_member(
    file: &File,
    number: usize,
    offset: u64,
    read: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut archive = open(file)?;
    let mut member = archive.by_index(number)?;
    io::copy(&mut (&mut member).take(offset), &mut io::sink())?;
    read(&mut member)?;
    io::copy(&mut member, &mut io::sink())?;
    Ok(())
}

fn open(file: &File) -> Result<ZipArchive<BufReader<&File>>> {
    ZipArchive::new(BufReader::new(file)).context("the archive is cut off or damaged")
}
