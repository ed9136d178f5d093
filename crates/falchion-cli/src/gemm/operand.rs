//! An array in a file: found and measured first, and read only when all else is in order.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use falchion::{Buffer, Stream};
use falchion_core::ElementType;

use super::Arguments;
use super::shape::Shape;
use super::stack::{self, Stack};
use super::survey::{Role, Survey};
use super::underflow::{self, Underflow};
use crate::arrays::number::{check_conversion, round_into};
use crate::arrays::source::Source;
use crate::arrays::stored::{StoredArray, StoredType};

/// The elements that are read from the file at a time.
const CHUNK: usize = 1 << 16;

/// An operand's file. It prints as its role and the user's words for it: `A (x.npy)`.
pub struct Operand {
    pub source: Source,
    pub role: Role,
    /// Whether the last two axes of the array are to be swapped.
    is_transposed: bool,
    /// Whether something multiplies the operand, and with it the errors of its conversion. What
    /// underflow takes from a plain addend is less than the result's own rounding.
    is_amplified: bool,
    label: String,
}

impl Operand {
    /// Reads the header of the file that `argument`, one of the `arguments`, names.
    pub fn open(role: Role, argument: &Path, arguments: &Arguments) -> Result<Self> {
        let (is_transposed, is_amplified) = match role {
            Role::A => (arguments.transpose_a, true),
            Role::B => (arguments.transpose_b, true),
            Role::C => (false, arguments.beta.is_some_and(|beta| beta.magnitude() > 1.0)),
            Role::Bias => (false, false),
        };
        let note = if is_transposed { ", transposed" } else { "" };
        let label = format!("{} ({}{note})", role.name(), argument.display());
        let raw_type = arguments.raw_type.map(StoredType::Float);
        let source =
            Source::open(argument, raw_type).with_context(|| format!("cannot read {label}"))?;
        Ok(Self { source, role, is_transposed, is_amplified, label })
    }

    pub fn array(&self) -> &StoredArray {
        &self.source.array
    }

    /// The operand's shape in the product, if it is a matrix or a batch of them.
    pub fn shape(&self) -> Result<Shape> {
        let (batches, rows, columns) = match self.array().shape[..] {
            [rows, columns] => (None, rows, columns),
            [batches, rows, columns] => (Some(batches.try_into()?), rows, columns),
            ref axes => bail!("{self} needs 2 axes, or 3 for a batch, but has {}", axes.len()),
        };
        let extent = [rows.try_into()?, columns.try_into()?];
        Ok(Shape { batches, extent }.transposed_if(self.is_transposed))
    }

    /// Refuses a `target` that would drop the imaginary parts, or in which it would be too large.
    pub fn check_target(&self, target: ElementType) -> Result<()> {
        let stored = self.array().stored_type;
        ensure!(
            target.is_complex() || !stored.is_complex(),
            "{self} is {stored}, and {target} has no imaginary part; pass --type c32 or --type c64"
        );
        self.shape()?.check_size(target).with_context(|| format!("{self} is too large"))
    }

    /// Reads the elements, rounds each once to `target` and copies them to the device.
    pub fn upload(&self, stream: &Stream, target: ElementType) -> Result<(Stack, Survey)> {
        let by_columns = self.array().is_column_major != self.is_transposed;
        let stored = self.shape()?.transposed_if(by_columns);
        let pitch = stack::pitch(target, stored.extent[1]);
        let (lines, survey) = self
            .read(target, stored, by_columns, pitch)
            .with_context(|| format!("cannot read {self}"))?;
        let stack = Stack::upload(stream, target, stored, by_columns, &lines)
            .with_context(|| format!("cannot upload {self}"))?;
        Ok((stack, survey))
    }

    /// Uploads a vector or a row that is known to have `length` elements, rounded once to `target`.
    pub fn upload_vector(
        &self,
        stream: &Stream,
        target: ElementType,
        length: usize,
    ) -> Result<(Buffer<u8>, Survey)> {
        let row = Shape { batches: None, extent: [1, length] };
        let (elements, survey) =
            self.read(target, row, false, length).with_context(|| format!("cannot read {self}"))?;
        let buffer = Buffer::from_slice(stream, &elements)
            .with_context(|| format!("cannot upload {self}"))?;
        Ok((buffer, survey))
    }

    /// The file's lines as `target`, matrix after matrix and `pitch` elements apart. They are the
    /// operand's columns if `by_columns`, and otherwise its rows.
    fn read(
        &self,
        target: ElementType,
        stored: Shape,
        by_columns: bool,
        pitch: usize,
    ) -> Result<(Vec<u8>, Survey)> {
        let (array, shape) = (self.array(), stored.transposed_if(by_columns));
        let (count, size) = (stored.elements(), array.stored_type.bytes());
        let (mut elements, target_size) = (Vec::new(), target.unit_bytes());
        elements.try_reserve_exact(stored.lines() * pitch * target_size)?;
        elements.resize(stored.lines() * pitch * target_size, 0);
        let mut survey = Survey::new(self.role, shape);
        let can_underflow = count > 0 && self.is_amplified && !array.stored_type.fits(target);
        let mut underflow =
            can_underflow.then(|| Underflow::new(self.role, shape, target)).flatten();
        let cure = || underflow::cure(self.role, "down", "up");

        let mut positions = positions(stored, array.is_column_major);
        self.source.read(|file| {
            let mut bytes = Vec::new();
            for start in (0..count).step_by(CHUNK) {
                bytes.resize(CHUNK.min(count - start) * size, 0);
                file.read_exact(&mut bytes)?;
                let chunk = (start..).zip(bytes.chunks_exact(size));
                for ((index, element), [matrix, line, place]) in chunk.zip(&mut positions) {
                    let value = array.decode(element, target);
                    let at = ((matrix * stored.extent[0] + line) * pitch + place) * target_size;
                    let rounded = round_into(&mut elements[at..][..target_size], target, value);
                    check_conversion(value, rounded, target, || array.position(index), cure)?;

                    let position =
                        if by_columns { [matrix, place, line] } else { [matrix, line, place] };
                    survey.add(position, value);
                    if let Some(underflow) = &mut underflow {
                        underflow.add(position, value, rounded);
                    }
                }
            }
            Ok(())
        })?;
        let loss = underflow.as_ref().map_or(Ok(None), Underflow::judge)?;
        survey.warning = loss.map(|loss| format!("in {self}, {loss}"));
        Ok((elements, survey))
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

/// The matrix, the line and the place in the line of each element, in the file's order.
fn positions(stored: Shape, is_column_major: bool) -> impl Iterator<Item = [usize; 3]> {
    let lengths = [stored.matrices(), stored.extent[0], stored.extent[1]];
    // In Fortran's order the first axis varies fastest, so the matrices of a batch take turns.
    let fastest_first = if is_column_major { [0, 2, 1] } else { [2, 1, 0] };
    std::iter::successors(Some([0; 3]), move |&last| {
        let mut position = last;
        for axis in fastest_first {
            position[axis] += 1;
            if position[axis] < lengths[axis] {
                return Some(position);
            }
            position[axis] = 0;
        }
        None
    })
}
