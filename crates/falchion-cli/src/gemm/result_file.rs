//! Saving the result as a `.npy` file.

use std::convert::identity;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use falchion_core::{ElementType, bf16, c32, c64, f16};
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};

use super::checkpoint;
use super::number::Number;
use super::operand::Operand;
use super::problem::Problem;
use super::shape::Shape;
use crate::output_file;

/// Refuses now a `path` that could not be written after the work, or would replace a checkpoint or
/// the bias.
pub fn check_destination(path: &Path, problem: &Problem) -> Result<()> {
    let context = || format!("cannot write {}", path.display());
    let is_replaced = |operand: &Operand| output_file::is_same(path, &operand.path);
    let mut checkpoints = problem.operands().filter(|operand| operand.is_checkpoint);
    let is_checkpoint = checkpoint::has_extension(path) || checkpoints.any(is_replaced);
    ensure!(!is_checkpoint, "{}: the result is a .npy file, not a safetensors file", context());
    ensure!(!problem.bias.iter().any(is_replaced), "{}: it holds the bias", context());
    output_file::check(path)
}

/// Saves `values`, which come in C order, as `element`. Returns how many are then not finite, or
/// are at a limit of an integer type other than 0.
pub fn save(
    path: &Path,
    shape: Shape,
    element: ElementType,
    values: impl Iterator<Item = c64>,
) -> Result<usize> {
    let mut extremes = 0;
    output_file::write(path, |file| {
        extremes = match element {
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
        }?;
        Ok(())
    })?;
    Ok(extremes)
}

fn write<T: Number, Saved: AutoSerialize>(
    file: &mut dyn Write,
    shape: Shape,
    values: impl Iterator<Item = c64>,
    widen: impl Fn(T) -> Saved,
) -> Result<usize> {
    let shape = Vec::from_iter(shape.axes().into_iter().map(|length| length as u64));
    let mut writer = WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    let limits = [f64::INFINITY, f64::NEG_INFINITY].map(|beyond| T::round(beyond.into()));
    let mut extremes = 0;
    for element in values.map(T::round) {
        let is_limit = limits.contains(&element) && element != T::default();
        extremes += usize::from(is_limit || !element.value().is_finite());
        writer.push(&widen(element))?;
    }
    writer.finish()?;
    Ok(extremes)
}
