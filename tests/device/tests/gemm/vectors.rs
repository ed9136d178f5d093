//! The part of the harness that makes a case a fused linear operation.

use std::ops::Range;

use falchion::fusion::Vector;
use falchion::gemm::Problem;
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Stored, with_element};
use falchion::{Activation, Buffer, Stream};
use falchion_reference::{self as reference, Gemm as Reference};

use crate::case::POISON;
use crate::place::{Fit, Place};
use crate::types::sample;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scales {
    None,
    Single,
    Each,
}

#[derive(Clone, Copy, Debug)]
pub struct Layer {
    /// The scales of the rows and of the columns.
    pub scales: [Scales; 2],
    pub has_bias: bool,
    pub activation: Activation,
    pub is_gated: bool,
    pub range: Option<[f32; 2]>,
    pub fit: Fit,
    /// Whether each batch has its own row scales, column scales and bias.
    pub is_batched: [bool; 3],
}

/// A fused linear operation with its vectors on the device, where poison surrounds them.
pub struct Vectors {
    layer: Layer,
    scales: [Option<Rows>; 2],
    bias: Option<Rows>,
}

/// One vector, or one for each batch.
struct Rows {
    buffer: Buffer<u8>,
    place: Place,
    /// The copy that the kernel reads if each batch has its own. Packed ones are column-major.
    batched: Option<(Buffer<u8>, Place)>,
}

impl Layer {
    /// An operation with every vector.
    pub const fn new(activation: Activation) -> Self {
        Self {
            scales: [Scales::Each; 2],
            has_bias: true,
            activation,
            is_gated: false,
            range: None,
            fit: Fit::Padded,
            is_batched: [false; 3],
        }
    }

    /// An operation with no vector.
    pub const fn bare(activation: Activation) -> Self {
        Self { scales: [Scales::None; 2], has_bias: false, ..Self::new(activation) }
    }

    /// The columns of D, if B has `n`.
    pub fn columns(self, n: usize) -> usize {
        if self.is_gated { n / 2 } else { n }
    }

    /// The vectors for a D of the type `D`.
    pub fn upload<D: Stored>(
        self,
        stream: &Stream,
        extent: [usize; 2],
        batches: usize,
        is_exact: bool,
    ) -> Vectors {
        self.upload_in(D::ELEMENT, stream, extent, batches, is_exact)
    }

    /// The vectors for a D of the type `output`.
    pub fn upload_in(
        self,
        output: ElementType,
        stream: &Stream,
        [m, n]: [usize; 2],
        batches: usize,
        is_exact: bool,
    ) -> Vectors {
        let scales = [(0, m), (1, n)].map(|(index, length)| match self.scales[index] {
            Scales::None => None,
            Scales::Single => {
                Some(self.rows(stream, (index, ElementType::F32), [batches, 1], is_exact))
            }
            Scales::Each => {
                Some(self.rows(stream, (index, ElementType::F32), [batches, length], is_exact))
            }
        });
        let bias = self.has_bias.then(|| self.rows(stream, (2, output), [batches, n], is_exact));
        Vectors { layer: self, scales, bias }
    }

    fn rows(
        self,
        stream: &Stream,
        (index, element): (usize, ElementType),
        [batches, length]: [usize; 2],
        is_exact: bool,
    ) -> Rows {
        let is_batched = self.is_batched[index];
        let place = Place::new(
            element,
            [if is_batched { batches } else { 1 }, length],
            RowMajor,
            self.fit,
            1,
        );
        // A scale of 0 would hide the product, and a bias of 0 would hide itself.
        let drawn = sample(element, 4 * place.len() + 64, is_exact, 1000 + index as u64);
        let is_not_zero = |value: &&[u8]| element.decode(value).re != 0.0;
        let values =
            Vec::from_iter(drawn.chunks(element.unit_bytes()).filter(is_not_zero)).concat();
        let batched = is_batched.then(|| {
            let order = if self.fit == Fit::Packed { ColumnMajor } else { RowMajor };
            let place = Place::new(element, [batches, length], order, self.fit, 1);
            (place.upload(stream, &values, POISON), place)
        });
        Rows { buffer: place.upload(stream, &values, POISON), place, batched }
    }
}

impl Vectors {
    pub fn give_to<'a>(&'a self, mut problem: Problem<'a>) -> Problem<'a> {
        let Layer { activation, is_gated, range, .. } = self.layer;
        let [rows, columns] =
            self.scales.each_ref().map(|scales| scales.as_ref().map(Rows::vector));
        problem = rows.into_iter().fold(problem, Problem::row_scales);
        problem = columns.into_iter().fold(problem, Problem::column_scales);
        if let Some(bias) = &self.bias {
            problem = with_element!(bias.place.element, T => problem.bias(bias.vector::<T>()));
        }
        problem =
            range.into_iter().fold(problem, |problem, [least, most]| problem.clamp(least, most));
        if is_gated { problem.gated(activation) } else { problem.activation(activation) }
    }

    /// Makes `reference` the fused linear operation of one `batch`, or of the group that has these `rows`.
    pub fn describe<'a>(
        &'a self,
        mut reference: Reference<'a>,
        batch: usize,
        rows: Range<usize>,
    ) -> Reference<'a> {
        let Layer { activation, is_gated, range, scales, .. } = self.layer;
        let [all_rows, columns] = self
            .scales
            .each_ref()
            .map(|scales| scales.as_ref().map(|scales| scales.of(batch).typed_row(&scales.buffer)));
        let rows = if scales[0] == Scales::Single { 0..1 } else { rows };
        let row_scales = all_rows.map(|scales| scales.range(rows).unwrap());
        reference = row_scales.into_iter().fold(reference, Reference::row_scales);
        reference = columns.into_iter().fold(reference, Reference::column_scales);
        reference = self
            .bias
            .iter()
            .map(|bias| bias.of(batch).view(&bias.buffer))
            .fold(reference, Reference::bias);
        reference = range.into_iter().fold(reference, |it, [least, most]| it.clamp(least, most));
        let activation = match activation {
            Activation::Identity => reference::Activation::Identity,
            Activation::Relu => reference::Activation::Relu,
            Activation::Gelu => reference::Activation::Gelu,
            Activation::GeluTanh => reference::Activation::GeluTanh,
            Activation::FastGeluTanh => reference::Activation::FastGeluTanh,
            Activation::Silu => reference::Activation::Silu,
            other => panic!("the reference lacks {other:?}"),
        };
        if is_gated { reference.gated(activation) } else { reference.activation(activation) }
    }
}

impl Rows {
    fn vector<T: Stored>(&self) -> Vector<'_, T> {
        match &self.batched {
            Some((buffer, place)) => Vector::batched(place.typed_view(buffer)),
            None => self.place.typed_row(&self.buffer).into(),
        }
    }

    /// Where the vector of a `batch` lies in the buffer.
    fn of(&self, batch: usize) -> Place {
        self.place.row(if self.batched.is_some() { batch } else { 0 })
    }
}
