//! The file behind an argument, in any of the formats.

mod checkpoint;
mod lookup;
mod npy;
mod npz;
mod shards;

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use self::checkpoint::has_extension as is_checkpoint_name;
use super::stored::{StoredArray, StoredType};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// An array whose header has been read.
pub struct Source {
    pub array: StoredArray,
    /// The file with the elements, and then the index that led to it, if any.
    pub paths: Vec<PathBuf>,
    pub format: Format,
    file: File,
}

#[derive(Clone, Copy)]
pub enum Format {
    Npy,
    Npz { member: usize },
    Safetensors,
}

impl Source {
    /// Opens `FILE` or `FILE:TENSOR`. `raw_type` is what single bytes of no stated type stand for.
    pub fn open(argument: &Path, raw_type: Option<StoredType>) -> Result<Self> {
        let (path, name) = split(argument);
        let (file, start) = open_and_peek(path)?;
        if !shards::is_plausible(&start) {
            return Self::within(path, (file, start), name, raw_type);
        }
        let (name, shard) = shards::find(&file, name)?;
        let shard = path.parent().unwrap_or(path).join(shard);
        let mut source = open_and_peek(&shard)
            .and_then(|opened| Self::within(&shard, opened, Some(&name), raw_type))
            .with_context(|| format!("its shard {}", shard.display()))?;
        source.paths.push(path.to_owned());
        Ok(source)
    }

    /// The array `name` of a file that holds it itself.
    fn within(
        path: &Path,
        (file, start): (File, Vec<u8>),
        name: Option<&str>,
        raw_type: Option<StoredType>,
    ) -> Result<Self> {
        let (array, format) = if start.starts_with(npy::MAGIC) {
            ensure!(name.is_none(), "a .npy file holds one array, which takes no name");
            (npy::read_header(&file, file.metadata()?.len(), raw_type)?, Format::Npy)
        } else if npz::is_plausible(&start) {
            let (array, member) = npz::read_header(&file, name, raw_type)?;
            (array, Format::Npz { member })
        } else if checkpoint::is_plausible(&start) || checkpoint::has_extension(path) {
            (checkpoint::read_header(&file, name)?, Format::Safetensors)
        } else {
            bail!("it is not a .npy, .npz or safetensors file");
        };
        Ok(Self { array, paths: vec![path.to_owned()], format, file })
    }

    /// Lets `read` have the bytes of the elements.
    pub fn read(&self, read: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
        let (mut file, offset) = (&self.file, self.array.offset);
        match self.format {
            Format::Npz { member } => npz::read_member(file, member, offset, read),
            Format::Npy | Format::Safetensors => {
                file.seek(SeekFrom::Start(offset))?;
                read(&mut file)
            }
        }
    }
}

/// The file, at its start, and enough of its first bytes to tell its format.
fn open_and_peek(path: &Path) -> Result<(File, Vec<u8>)> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(LFS_POINTER.len() as u64).read_to_end(&mut start)?;
    file.rewind()?;
    ensure!(!start.is_empty(), "the file is empty");
    ensure!(
        start != LFS_POINTER,
        "it is a Git LFS pointer, and the data has not been downloaded; run `git lfs pull` in its \
         repository"
    );
    Ok((file, start))
}

/// Splits `FILE:TENSOR`. Both parts may hold colons, so the file is the longest one that exists.
fn split(argument: &Path) -> (&Path, Option<&str>) {
    let text = argument.to_str().filter(|_| !argument.is_file()).unwrap_or_default();
    text.rmatch_indices(':')
        .map(|(colon, _)| (Path::new(&text[..colon]), &text[colon + 1..]))
        .find(|(path, _)| path.is_file())
        .map_or((argument, None), |(path, name)| (path, Some(name).filter(|name| !name.is_empty())))
}
