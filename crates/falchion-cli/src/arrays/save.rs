//! Saving the result as a `.npy` file.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use falchion_core::{Element, ElementType, Saturation, c32, c64, f16};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use super::number::as_result;
use super::source::{Format, Source, is_checkpoint_name};
use crate::output_file;

/// Refuses now a `path` that could not be written after the work, or would replace the bias or a
/// file that holds other tensors too. Each of the `sources` comes with whether it is the bias.
pub fn check_destination<'a>(
    path: &Path,
    sources: impl Iterator<Item = (&'a Source, bool)>,
) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    let refusal = |kind| format!("{}: the result is a .npy file, not a {kind} file", context());
    ensure!(!is_checkpoint_name(path), refusal("safetensors"));
    for (source, is_bias) in sources {
        if source.paths.iter().any(|read| output_file::is_same(path, read)) {
            match source.format {
                Format::Safetensors => bail!(refusal("safetensors")),
                Format::Npz { .. } => bail!(refusal(".npz")),
                Format::Npy => ensure!(!is_bias, "{}: it holds the bias", context()),
            }
        }
    }
    output_file::check(path)
}

/// Whether a result of this type is saved as `f32`, since NumPy lacks the type.
pub fn is_widened(element: ElementType) -> bool {
    element == ElementType::Bf16 || element.is_fp8()
}

/// Saves `values`, which come in C order, as `element`.
pub fn npy(
    path: &Path,
    shape: &[usize],
    element: ElementType,
    values: impl Iterator<Item = c64>,
) -> Result<()> {
    let values = values.map(|value| as_result(value, element));
    output_file::write(path, |file| match element {
        _ if is_widened(element) => write::<f32>(file, shape, values),
        ElementType::F16 => write::<f16>(file, shape, values),
        ElementType::F32 => write::<f32>(file, shape, values),
        ElementType::F64 => write::<f64>(file, shape, values),
        ElementType::C32 => write::<c32>(file, shape, values),
        ElementType::C64 => write::<c64>(file, shape, values),
        ElementType::S8 => write::<i8>(file, shape, values),
        ElementType::U8 => write::<u8>(file, shape, values),
        ElementType::S32 => write::<i32>(file, shape, values),
        _ => bail!("a .npy file cannot hold {element}"),
    })
}

fn write<T: Element + Pod + AutoSerialize>(
    file: &mut dyn Write,
    shape: &[usize],
    values: impl Iterator<Item = c64>,
) -> Result<()> {
    let shape = Vec::from_iter(shape.iter().map(|&length| length as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(values.map(|value| {
        let mut element = T::default();
        T::TYPE.encode(value, Saturation::Overflow, bytemuck::bytes_of_mut(&mut element));
        element
    }))?;
    Ok(writer.finish()?)
}
