//! Saving the result as a `.npy` file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use falchion_core::{ElementType, Float, f16};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use super::checkpoint;
use super::operand::Operand;
use crate::output_file;

/// Refuses now a `path` that could not be written after the work, or would replace a checkpoint.
pub fn check_destination<'a>(
    path: &Path,
    operands: impl Iterator<Item = &'a Operand>,
) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    let resolved = fs::canonicalize(path).ok();
    let mut checkpoints =
        operands.filter_map(|operand| fs::canonicalize(operand.checkpoint.as_ref()?).ok());
    let is_checkpoint =
        checkpoint::has_extension(path) || checkpoints.any(|read| Some(read) == resolved);
    ensure!(!is_checkpoint, "{}: the result is a .npy file, not a safetensors file", context());
    let is_directory = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
    ensure!(!is_directory, "{}: it names a directory", context());

    match fs::metadata(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).with_context(context),
        // Opening a pipe and closing it again would end it for its reader.
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => rehearse(path),
    }
}

/// Begins to write `path`, and gives up at the point where only the contents are missing.
fn rehearse(path: &Path) -> Result<()> {
    let mut was_opened = false;
    let outcome = output_file::write(path, |_| {
        was_opened = true;
        bail!("a rehearsal")
    });
    if was_opened { Ok(()) } else { outcome }
}

/// Saves `elements`, which come row after row, and returns the type that the file has.
pub fn save<T: Float>(path: &Path, extent: [usize; 2], elements: &[T]) -> Result<ElementType> {
    let saved_type = if T::TYPE == ElementType::F16 { ElementType::F16 } else { ElementType::F32 };
    output_file::write(path, |file| match saved_type {
        ElementType::F16 => {
            write(file, extent, bytemuck::cast_slice::<T, f16>(elements).iter().copied())
        }
        _ => write(file, extent, elements.iter().map(|element| element.to_f32())),
    })?;
    Ok(saved_type)
}

fn write<T: AutoSerialize>(
    file: &mut dyn Write,
    extent: [usize; 2],
    elements: impl Iterator<Item = T>,
) -> Result<()> {
    let shape = extent.map(|extent| extent as u64);
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(elements)?;
    Ok(writer.finish()?)
}
