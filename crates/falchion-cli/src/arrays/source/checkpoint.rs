//! Finding one tensor in a safetensors file, without reading the others.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use falchion_core::ElementType;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::lookup;
use crate::arrays::stored::{StoredArray, StoredType, require_bytes};

/// The file starts with the length of its JSON header.
const LENGTH_BYTES: usize = 8;
/// The format's own limit.
pub const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Whether a file that begins with `start` can be in this format, which has no magic number.
pub fn is_plausible(start: &[u8]) -> bool {
    start.get(LENGTH_BYTES) == Some(&b'{')
}

pub fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "safetensors")
}

/// Locates the tensor `name`, which a file with just one tensor does not need.
pub fn read_header(mut file: &File, name: Option<&str>) -> Result<StoredArray> {
    let file_bytes = file.metadata()?.len();
    let mut length = [0; LENGTH_BYTES];
    require_bytes(file_bytes, 0, LENGTH_BYTES as u64)?;
    file.rewind()?;
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    ensure!(
        length <= MAX_HEADER_BYTES,
        "it is not a safetensors file: its header would have {length} bytes, and the limit is \
         {MAX_HEADER_BYTES}"
    );
    require_bytes(file_bytes, LENGTH_BYTES as u64, length)?;

    let mut json = vec![0; length as usize];
    file.read_exact(&mut json)?;
    let metadata: Metadata = serde_json::from_slice(&json).context("the header is damaged")?;
    let data_offset = file.stream_position()?;
    require_bytes(file_bytes, data_offset, metadata.data_len() as u64)?;

    let tensor = lookup::find(metadata.tensors(), name, |it| matches!(it.shape.len(), 2 | 3))?;
    Ok(StoredArray {
        shape: tensor.shape.iter().map(|&extent| extent as u64).collect(),
        stored_type: stored_type(tensor.dtype)?,
        is_big_endian: false,
        is_column_major: false,
        offset: data_offset + tensor.data_offsets.0 as u64,
    })
}

fn stored_type(dtype: Dtype) -> Result<StoredType> {
    let name = dtype.to_string();
    let named = || ElementType::ALL.iter().filter_map(|&it| Some((it.safetensors_name()?, it)));
    Ok(match (dtype, named().find(|&(known, _)| known == name)) {
        (_, Some((_, element))) => StoredType::of(element),
        (Dtype::BOOL, _) => StoredType::Bool,
        (Dtype::I64, _) => StoredType::Signed(8),
        (Dtype::U64, _) => StoredType::Unsigned(8),
        _ => {
            let floats = named().filter(|(_, element)| !element.is_integer()).map(|(name, _)| name);
            bail!("its type {dtype} is not {} or an integer", Vec::from_iter(floats).join(", "))
        }
    })
}
