//! Saving the result as a `.npy` file.

use std::convert::identity;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use falchion_core::{ElementType, bf16, c32, c64, f16};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use super::number::Number;
use super::operand::Operand;
use super::problem::Problem;
use super::shape::Shape;
use super::source::{Format, is_checkpoint_name};
use super::survey::Role;
use crate::output_file;

/// Refuses now a `path` that could not be written after the work, or would replace the bias or a
/// file that holds other tensors too.
pub fn check_destination(path: &Path, problem: &Problem) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    let refusal = |kind| format!("{}: the result is a .npy file, not a {kind} file", context());
    ensure!(!is_checkpoint_name(path), refusal("safetensors"));
    for Operand { source, role, .. } in problem.operands() {
        if source.paths.iter().any(|read| output_file::is_same(path, read)) {
            match source.format {
                Format::Safetensors => bail!(refusal("safetensors")),
                Format::Npz { .. } => bail!(refusal(".npz")),
                Format::Npy => ensure!(*role != Role::Bias, "{}: it holds the bias", context()),
            }
        }
    }
    output_file::check(path)
}

/// Saves `values`, which come in C order, as `element`.
pub fn save(
    path: &Path,
    shape: Shape,
    element: ElementType,
    values: impl Iterator<Item = c64>,
) -> Result<()> {
    output_file::write(path, |file| match element {
        ElementType::F16 => write(file, shape, values, identity::<f16>),
        ElementType::Bf16 => write(file, shape, values, bf16::to_f32),
        ElementType::F32 => write(file, shape, values, identity::<f32>),
        ElementType::F64 => write(file, shape, values, identity::<f64>),
        ElementType::C32 => write(file, shape, values, identity::<c32>),
        ElementType::C64 => write(file, shape, values, identity::<c64>),
        ElementType::S8 => write(file, shape, values, identity::<i8>),
        ElementType::U8 => write(file, shape, values, identity::<u8>),
        ElementType::S32 => write(file, shape, values, identity::<i32>),
        _ => bail!("a .npy file cannot hold {element}"),
    })
}

fn write<T: Number, Saved: AutoSerialize>(
    file: &mut dyn Write,
    shape: Shape,
    values: impl Iterator<Item = c64>,
    widen: impl Fn(T) -> Saved,
) -> Result<()> {
    let shape = Vec::from_iter(shape.axes().into_iter().map(|length| length as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(values.map(T::round).map(widen))?;
    Ok(writer.finish()?)
}
