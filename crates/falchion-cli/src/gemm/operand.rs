//! A matrix in a file: found and measured first, and read only when all else is in order.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use falchion::{DeviceMatrix, MatrixView, Stream};
use falchion_core::Float;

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
    /// Whether it holds no NaN and no infinity.
    pub is_finite: bool,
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

    /// Reads the elements, rounds each once to `T` and copies them to the device.
    pub fn upload<T: Float>(&self, stream: &Stream) -> Result<Uploaded<T>> {
        let (elements, is_finite) = self.read().with_context(|| format!("cannot read {self}"))?;
        let ([rows, columns], is_transposed) = (self.extent, self.array.is_column_major);
        let (lines, line_length) = if is_transposed { (columns, rows) } else { (rows, columns) };
        let matrix = DeviceMatrix::from_slice(stream, lines, line_length, &elements)
            .with_context(|| format!("cannot upload {self}"))?;
        Ok(Uploaded { matrix, is_transposed, is_finite })
    }

    /// The elements in the file's order, and whether they are all finite.
    fn read<T: Float>(&self) -> Result<(Vec<T>, bool)> {
        let (count, size) = (self.extent[0] * self.extent[1], self.array.stored_type.bytes());
        let (mut elements, mut is_finite) = (Vec::new(), true);
        elements.try_reserve_exact(count)?;
        let (mut file, mut bytes) = (&self.file, Vec::new());
        file.seek(SeekFrom::Start(self.array.offset))?;
        while elements.len() < count {
            bytes.resize(CHUNK.min(count - elements.len()) * size, 0);
            file.read_exact(&mut bytes)?;
            for value in bytes.chunks_exact(size).map(|element| self.array.decode(element)) {
                let rounded = T::from_f64(value);
                if !rounded.to_f32().is_finite() {
                    let (position, target) = (self.position(elements.len()), T::TYPE);
                    ensure!(!value.is_finite(), "{value:e} at {position:?} overflows {target}");
                    is_finite = false;
                }
                elements.push(rounded);
            }
        }
        Ok((elements, is_finite))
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

impl<T: Float> Uploaded<T> {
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
