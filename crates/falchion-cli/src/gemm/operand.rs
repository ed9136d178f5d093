//! A matrix in a file: found and measured first, and read only when all else is in order.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use falchion::{DeviceMatrix, MatrixView, Stream};
use falchion_core::ElementType;

use super::number::{Number, check_conversion, is_complex};
use super::stored::StoredArray;
use super::{checkpoint, npy};

/// The elements that are read from the file at a time.
const CHUNK: usize = 1 << 16;

/// It prints as its role and the user's words for it: `A (x.npy)`.
pub struct Operand {
    pub extent: [usize; 2],
    pub array: StoredArray,
    /// The file, if it is a safetensors file.
    pub checkpoint: Option<PathBuf>,
    label: String,
    file: File,
}

/// An operand on the device, in the order that its file had.
pub struct Uploaded<T> {
    matrix: DeviceMatrix<T>,
    is_transposed: bool,
    /// The largest magnitude of a real or imaginary part. NaN counts as infinite.
    pub largest: f64,
}

impl Operand {
    /// Reads the header of the file that `argument` names.
    pub fn open(role: &str, argument: &Path) -> Result<Self> {
        let label = format!("{role} ({})", argument.display());
        Self::open_as(label.clone(), argument).with_context(|| format!("cannot read {label}"))
    }

    fn open_as(label: String, argument: &Path) -> Result<Self> {
        let (path, tensor) = split(argument);
        ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
        let (file, mut start) = (File::open(path)?, Vec::new());
        (&file).take(16).read_to_end(&mut start)?;
        ensure!(!start.is_empty(), "the file is empty");

        let (array, checkpoint) = if start.starts_with(npy::MAGIC) {
            ensure!(tensor.is_none(), "a .npy file holds one array, which takes no name");
            (npy::read_header(&file)?, None)
        } else if checkpoint::is_plausible(&start) || checkpoint::has_extension(path) {
            (checkpoint::read_header(&file, tensor)?, Some(path.to_owned()))
        } else {
            bail!("it is neither a .npy nor a safetensors file");
        };
        let [rows, columns] = array.shape[..] else {
            bail!("a matrix has 2 dimensions, but its shape is {:?}", array.shape);
        };
        Ok(Self { extent: [rows.try_into()?, columns.try_into()?], array, checkpoint, label, file })
    }

    /// Refuses a `target` that would drop the imaginary parts.
    pub fn check_target(&self, target: ElementType) -> Result<()> {
        let stored = self.array.stored_type;
        ensure!(
            is_complex(target) || !stored.is_complex(),
            "{self} is {stored}, and {target} has no imaginary part; pass --type c32 or --type c64"
        );
        Ok(())
    }

    /// Reads the elements, rounds each once to `T` and copies them to the device.
    pub fn upload<T: Number>(&self, stream: &Stream) -> Result<Uploaded<T>> {
        let (elements, largest) = self.read().with_context(|| format!("cannot read {self}"))?;
        let ([rows, columns], is_transposed) = (self.extent, self.array.is_column_major);
        let (lines, line_length) = if is_transposed { (columns, rows) } else { (rows, columns) };
        let matrix = DeviceMatrix::from_slice(stream, lines, line_length, &elements)
            .with_context(|| format!("cannot upload {self}"))?;
        Ok(Uploaded { matrix, is_transposed, largest })
    }

    /// The elements in the file's order, and their largest magnitude.
    fn read<T: Number>(&self) -> Result<(Vec<T>, f64)> {
        let (count, size) = (self.extent[0] * self.extent[1], self.array.stored_type.bytes());
        let (mut elements, mut largest) = (Vec::new(), 0f64);
        elements.try_reserve_exact(count)?;
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.seek(SeekFrom::Start(self.array.offset))?;
        while elements.len() < count {
            bytes.resize(CHUNK.min(count - elements.len()) * size, 0);
            file.read_exact(&mut bytes)?;
            for element in bytes.chunks_exact(size) {
                let value = self.array.decode(element, T::TYPE);
                let rounded = T::round(value);
                check_conversion(value, rounded.value(), T::TYPE, || {
                    self.position(elements.len())
                })?;
                let magnitude = value.re.abs().max(value.im.abs());
                largest = largest.max(if value.is_nan() { f64::INFINITY } else { magnitude });
                elements.push(rounded);
            }
        }
        Ok((elements, largest))
    }

    /// The row and column of the file's element number `index`.
    fn position(&self, index: usize) -> (usize, usize) {
        let [rows, columns] = self.extent;
        if self.array.is_column_major {
            (index % rows, index / rows)
        } else {
            (index / columns, index % columns)
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl<T: Number> Uploaded<T> {
    pub fn view(&self) -> MatrixView<'_, T> {
        if self.is_transposed { self.matrix.view().t() } else { self.matrix.view() }
    }
}

/// Splits `FILE:TENSOR`. Both parts may hold colons, so the file is the longest one that exists.
fn split(argument: &Path) -> (&Path, Option<&str>) {
    let text = argument.to_str().filter(|_| !argument.is_file()).unwrap_or_default();
    text.rmatch_indices(':')
        .map(|(colon, _)| (Path::new(&text[..colon]), &text[colon + 1..]))
        .find(|(path, _)| path.is_file())
        .map_or((argument, None), |(path, name)| (path, Some(name).filter(|name| !name.is_empty())))
}
