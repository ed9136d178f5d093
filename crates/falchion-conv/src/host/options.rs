//! The options of a convolution, and how they carry over to its product.

use falchion_core::{ElementType, Stored, with_element};
use falchion_epilogue::Activation;
use falchion_epilogue::fusion::Vector;
use falchion_gemm::{Error, Operand, Problem};
use falchion_runtime::{Buffer, MatrixView, Slice};

use super::view::bytes_of;

/// A number for each spatial axis, in the order of the images' shape. One number, or one in an array, serves all axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerAxis {
    /// From W on.
    values: [usize; 3],
    len: usize,
}

impl From<&[usize]> for PerAxis {
    fn from(values: &[usize]) -> Self {
        let from_w =
            |axis: usize| values.iter().rev().nth(axis).or(values.first()).copied().unwrap_or(0);
        Self { values: [0, 1, 2].map(from_w), len: values.len() }
    }
}

impl<const N: usize> From<[usize; N]> for PerAxis {
    fn from(values: [usize; N]) -> Self {
        values.as_slice().into()
    }
}

impl From<usize> for PerAxis {
    fn from(value: usize) -> Self {
        [value].into()
    }
}

impl PerAxis {
    /// The numbers from W on, with `absent` for the axes beyond this `rank`. An error calls them by their `name`.
    pub(super) fn of_rank(
        self,
        name: &str,
        rank: usize,
        absent: usize,
    ) -> Result<[usize; 3], Error> {
        if self.len != 1 && self.len != rank {
            return Err(Error::Geometry(format!(
                "the {name} has {} numbers, but the images have {rank} spatial axes",
                self.len
            )));
        }
        Ok([0, 1, 2].map(|axis| if axis < rank { self.values[axis] } else { absent }))
    }
}

/// A number in device memory for each channel of a result, from a `Slice` or a `&Buffer`.
#[derive(Clone, Copy, Debug)]
pub struct Channels<'a> {
    element: ElementType,
    pub(super) memory: Slice<'a, u8>,
}

impl<'a> Channels<'a> {
    /// All the elements in `memory`, whose type is a run-time value.
    pub fn untyped(element: ElementType, memory: Slice<'a, u8>) -> Self {
        Self { element, memory }
    }

    fn len(&self) -> usize {
        self.memory.len() / self.element.unit_bytes()
    }

    fn check(&self, operand: Operand, element: ElementType, lens: [usize; 2]) -> Result<(), Error> {
        let bytes = element.unit_bytes();
        if self.element != element {
            return Err(Error::wrong_type(operand, self.element, element));
        }
        if !lens.contains(&self.len()) {
            return Err(Error::mismatch(operand, "length", self.len(), lens[0]));
        }
        self.memory
            .address()
            .is_multiple_of(bytes as u64)
            .then_some(())
            .ok_or(Error::misaligned(operand, bytes))
    }

    /// The vector with a row for each of so many `groups`, which a product of so many `batches` takes.
    ///
    /// # Safety
    /// It must hold `T`, and be claimed whenever the product runs. That must read no batch past the groups.
    pub(super) unsafe fn vector<T: Stored>(
        &self,
        [groups, batches]: [usize; 2],
    ) -> Result<Vector<'a, T>, Error> {
        let (start, len) = (self.memory.address() as *const T, self.len());
        // SAFETY: only the memory's own elements are read.
        unsafe {
            if groups == 1 || len == 1 {
                return Ok(Slice::from_raw(start, len).into());
            }
            let (rows, columns) = (batches.max(groups), len / groups);
            Ok(Vector::batched(MatrixView::row_major(
                Slice::from_raw(start, rows * columns),
                rows,
                columns,
                columns,
            )?))
        }
    }
}

impl<'a, T: Stored> From<Slice<'a, T>> for Channels<'a> {
    fn from(slice: Slice<'a, T>) -> Self {
        Self::untyped(T::ELEMENT, bytes_of(slice))
    }
}

impl<'a, T: Stored> From<&'a Buffer<T>> for Channels<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.as_slice().into()
    }
}

/// What becomes of the sums.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    pub(super) alpha: f64,
    pub(super) beta: Option<f64>,
    pub(super) scales: Option<Channels<'a>>,
    pub(super) bias: Option<Channels<'a>>,
    pub(super) activation: Activation,
    pub(super) range: Option<[f32; 2]>,
}

impl<'a> Epilogue<'a> {
    pub(super) const NONE: Self = Self {
        alpha: 1.0,
        beta: None,
        scales: None,
        bias: None,
        activation: Activation::Identity,
        range: None,
    };

    /// Whether there is more than α and β.
    pub(super) fn has_layer(&self) -> bool {
        self.scales.is_some()
            || self.bias.is_some()
            || self.activation != Activation::Identity
            || self.range.is_some()
    }

    /// Checks it against a result with this `element` and so many `channels`.
    pub(super) fn check(&self, element: ElementType, channels: usize) -> Result<(), Error> {
        self.scales.map_or(Ok(()), |it| {
            it.check(Operand::Argument("the vector of scales"), ElementType::F32, [channels, 1])
        })?;
        self.bias.map_or(Ok(()), |it| it.check(Operand::Bias, element, [channels; 2]))
    }

    /// `problem` with these options. It has so many groups, and so many batches.
    ///
    /// # Safety
    /// As for [`Channels::vector`], for an epilogue that has been checked.
    pub(super) unsafe fn on(
        &self,
        mut problem: Problem<'a>,
        counts: [usize; 2],
    ) -> Result<Problem<'a>, Error> {
        if self.alpha != 1.0 {
            problem = problem.alpha(self.alpha);
        }
        if let Some(beta) = self.beta {
            problem = problem.beta(beta);
        }
        // SAFETY: the check saw to the types, and the caller vouches for the rest.
        unsafe {
            if let Some(scales) = self.scales {
                problem = problem.column_scales(scales.vector::<f32>(counts)?);
            }
            if let Some(bias) = self.bias {
                problem = with_element!(bias.element, T => problem.bias(bias.vector::<T>(counts)?), _ => problem);
            }
        }
        if self.activation != Activation::Identity {
            problem = problem.activation(self.activation);
        }
        Ok(match self.range {
            Some([least, most]) => problem.clamp(least, most),
            None => problem,
        })
    }
}
