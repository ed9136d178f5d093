//! An operand of a convolution, from its file to the device.

use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use falchion::{Buffer, ImageView, Stream};
use falchion_core::ElementType;

use crate::arrays::number::{Precision, check_conversion, round_into};
use crate::arrays::source::Source;
use crate::gemm::report;

/// An array whose header has been read. It prints as its role and the user's words for it.
pub struct File {
    pub source: Source,
    pub order: Order,
    label: String,
}

/// A shape with the channels last, and the elements from one index to the next along each of its axes.
#[derive(Clone)]
pub struct Order {
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

/// An array's elements in their file's order, on the host and on the device.
pub struct Tensor {
    pub element: ElementType,
    pub order: Order,
    pub bytes: Vec<u8>,
    pub memory: Buffer<u8>,
}

impl Order {
    /// The order of a dense array with these `axes`. The channels are the last or else the second.
    pub fn new(axes: &[usize], is_column_major: bool, has_channels_last: bool) -> Self {
        let faster = |at: usize| if is_column_major { &axes[..at] } else { &axes[at + 1..] };
        let stride = |at| faster(at).iter().fold(1, |all, it| it.saturating_mul(all));
        let (mut shape, mut strides) = (axes.to_vec(), Vec::from_iter((0..axes.len()).map(stride)));
        if !has_channels_last && axes.len() > 1 {
            shape[1..].rotate_left(1);
            strides[1..].rotate_left(1);
        }
        Self { shape, strides }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |all, it| it.saturating_mul(all))
    }
}

impl File {
    pub fn open(role: &str, path: &Path, has_channels_last: bool) -> Result<Self> {
        let label = format!("{role} ({})", path.display());
        let source = Source::open(path, None).with_context(|| format!("cannot read {label}"))?;
        ensure!(
            !source.array.stored_type.is_complex(),
            "{label} is complex, which no convolution takes"
        );
        let axes = Vec::from_iter(source.array.shape.iter().map(|&it| it as usize));
        Ok(Self {
            order: Order::new(&axes, source.array.is_column_major, has_channels_last),
            source,
            label,
        })
    }

    /// Reads the elements as this `element`. It refuses an overflow, and warns if underflow takes half of the digits.
    pub fn read(&self, element: ElementType, stream: &Stream) -> Result<Tensor> {
        let (array, size) = (&self.source.array, element.unit_bytes());
        let (mut bytes, mut largest) = (zeros(self.order.len().saturating_mul(size))?, [0f64; 2]);
        let convert = |file: &mut dyn Read| {
            let (mut file, mut stored) = (BufReader::new(file), vec![0; array.stored_type.bytes()]);
            for (index, target) in bytes.chunks_exact_mut(size).enumerate() {
                file.read_exact(&mut stored)?;
                let value = array.decode(&stored, element);
                let rounded = round_into(target, element, value);
                check_conversion(value, rounded, element, || array.position(index), String::new)?;
                largest =
                    [largest[0].max(value.re.abs()), largest[1].max((value.re - rounded.re).abs())];
            }
            Ok(())
        };
        self.source.read(convert).with_context(|| format!("cannot read {self}"))?;
        if Precision::of(element).is_some_and(|it| largest[1] > it.tolerance() * largest[0]) {
            report::warn(&format!(
                "{self} is too small for {element}, which keeps fewer than half of its digits"
            ));
        }
        let memory =
            Buffer::from_slice(stream, &bytes).with_context(|| format!("cannot upload {self}"))?;
        Ok(Tensor { element, order: self.order.clone(), bytes, memory })
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl Tensor {
    pub fn view(&self) -> Result<ImageView<'_>> {
        Ok(ImageView::untyped(
            self.element,
            self.memory.as_slice(),
            &self.order.shape,
            &self.order.strides,
        )?)
    }

    /// The values in the file's order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.bytes.chunks_exact(self.element.unit_bytes()).map(|it| self.element.decode(it).re)
    }

    /// The value with this number in the order that has the channels innermost.
    pub fn value(&self, mut number: usize) -> f64 {
        let (mut place, size) = (0, self.element.unit_bytes());
        for (extent, stride) in self.order.shape.iter().zip(&self.order.strides).rev() {
            (place, number) = (place + number % extent * stride, number / extent);
        }
        self.element.decode(&self.bytes[place * size..][..size]).re
    }
}

fn zeros(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}
