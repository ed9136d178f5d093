//! The description of a product, and the ways to check a result against it.

mod layer;
mod lower;

use falchion_core::{ElementType, Stored, c64};
use falchion_runtime::{MatrixView, Stream};

use self::layer::LayerOptions;
use crate::any_matrix::AnyMatrix;
use crate::error::Error;
use crate::host::{HostMatrix, HostProblem};
use crate::kernel;
use crate::options::{Accumulator, Packed, Ties};
use crate::sum::{CompensatedSum, PlainSum};
use crate::tally::Tally;
use crate::verdict::Verdict;

/// α·A·B + β·C, for matrices of any element type in any order.
///
/// An element of a result is right if rounding to its type, to nearest even, can give it from a
/// value that is no further from the `f64` result than the [`Accumulator`] explains. For `f32`:
///
/// > 2⁻²⁴ · ((k + 16) · |α| · Σ|a·b| + 2 · |α · Σa·b| + 2 · |β · c|)
///
/// and the smallest `f32` for each of those roundings, in case it underflows. So a result beyond the
/// type's range must be infinite, or saturated for integers and 8-bit floats, and NaN is right only
/// where the `f64` result is NaN. Each part of a complex element has its own bound. Sums of integers
/// are exact, and so is an integer result if α and β are whole.
///
/// As in BLAS, A and B are not read if α is 0, nor is C if β is 0.
#[derive(Debug)]
#[must_use]
pub struct Gemm<'a> {
    a: AnyMatrix<'a>,
    b_transposed: AnyMatrix<'a>,
    c: Option<AnyMatrix<'a>>,
    alpha: c64,
    beta: c64,
    layer: LayerOptions<'a>,
    /// The kind and number of the terms, if A and B hold bytes of them.
    packed: Option<(Packed, usize)>,
    accumulator: Accumulator,
    tf32_ties: Option<Ties>,
    /// The relative error that each term may have before it is added.
    term_error: f64,
    is_exact: bool,
    batches: usize,
    /// The stored units from one batch to the next, in A, B, C and D.
    batch_strides: [usize; 4],
}

/// Where a check runs.
#[derive(Clone, Copy)]
enum Place {
    Host,
    Device,
}

impl<'a> Gemm<'a> {
    /// The product of `a`, which is m×k, and `b`, which is k×n. Their types may differ.
    ///
    /// Bytes of smaller elements, such as `s4x2`, are packed along K, and must be of one type.
    pub fn new<A: Stored, B: Stored>(a: MatrixView<'a, A>, b: MatrixView<'a, B>) -> Self {
        const {
            let is_packed = A::ELEMENT.bits() < 8 || B::ELEMENT.bits() < 8;
            assert!(
                !is_packed || A::ELEMENT as u8 == B::ELEMENT as u8,
                "packed inputs have one type"
            );
        }
        Self::of(a.into(), b.into())
    }

    /// The product of `a` and `b` as [`new`](Self::new) describes it, for types that are run-time values.
    pub fn untyped(a: AnyMatrix<'a>, b: AnyMatrix<'a>) -> Result<Self, Error> {
        if a.element_type != b.element_type {
            a.require_unpacked()?;
            b.require_unpacked()?;
        }
        Ok(Self::of(a, b))
    }

    fn of(a: AnyMatrix<'a>, b: AnyMatrix<'a>) -> Self {
        let kinds = [Packed::S4, Packed::U4, Packed::B1And];
        let kind = kinds.into_iter().find(|kind| kind.element_type() == a.element_type);
        let is_wide = [a, b].iter().any(|input| input.element_type.part() == ElementType::F64);
        Self {
            a,
            b_transposed: b.t(),
            c: None,
            alpha: c64::ONE,
            beta: c64::ZERO,
            layer: LayerOptions::none(),
            packed: kind.map(|kind| (kind, a.extent[1].saturating_mul(kind.per_byte()))),
            accumulator: if is_wide { Accumulator::F64 } else { Accumulator::F32 },
            tf32_ties: None,
            term_error: 0.0,
            is_exact: false,
            batches: 1,
            batch_strides: [0; 4],
        }
    }

    /// A product of `k` terms that share bytes along the rows of `a` and the columns of `b`. The
    /// spare bits of a last byte are ignored.
    pub fn packed(kind: Packed, k: usize, a: MatrixView<'a, u8>, b: MatrixView<'a, u8>) -> Self {
        let mut gemm = Self { packed: Some((kind, k)), ..Self::new(a, b) };
        gemm.a.element_type = kind.element_type();
        gemm.b_transposed.element_type = kind.element_type();
        gemm
    }

    /// Counts the bits that differ, instead of those that are both set. Other types stay as they are.
    pub fn xor(mut self) -> Self {
        if let Some((kind @ Packed::B1And, _)) = &mut self.packed {
            *kind = Packed::B1Xor;
        }
        self
    }

    /// Lets each element of B be rounded so many `times` to the float `element` first, as a quantised weight is to the
    /// type of the activations. That adds `times` · its unit roundoff · |α| · Σ|a·b| to the bound.
    pub fn rounded_b(self, element: ElementType, times: u32) -> Self {
        let bits = element.float_format().map_or(u64::BITS, |format| format.fraction_bits + 1);
        Self { term_error: f64::from(times) * 0.5f64.powi(bits as i32), ..self }
    }

    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: f32) -> Self {
        self.wide_alpha(f64::from(alpha))
    }

    /// Scales the product by an `f64` or a `c64`, which hold every other scalar exactly.
    pub fn wide_alpha(self, alpha: impl Into<c64>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Adds `beta` times `c`, which is m×n. A second call replaces the first.
    pub fn add(self, beta: f32, c: impl Into<AnyMatrix<'a>>) -> Self {
        self.wide_add(f64::from(beta), c)
    }

    /// Adds `beta` times `c` as [`add`](Self::add) does, for a β that is an `f64` or a `c64`.
    pub fn wide_add(self, beta: impl Into<c64>, c: impl Into<AnyMatrix<'a>>) -> Self {
        Self { beta: beta.into(), c: Some(c.into()), ..self }
    }

    /// Says whether to conjugate A, and whether B. Real elements stay as they are.
    pub fn conjugate(mut self, a: bool, b: bool) -> Self {
        (self.a.is_conjugated, self.b_transposed.is_conjugated) = (a, b);
        self
    }

    /// Sets the precision of the sum and of its scaling. The default is `F64` if an input is `f64`
    /// or `c64`, and `F32` for the rest. For integer inputs it concerns the scaling alone.
    pub fn accumulator(self, accumulator: Accumulator) -> Self {
        Self { accumulator, ..self }
    }

    /// Rounds A and B to the nearest `tf32` first, if they are `f32` or `c32`.
    pub fn round_to_tf32(self, ties: Ties) -> Self {
        Self { tf32_ties: Some(ties), ..self }
    }

    /// Allows no error but the last rounding, for inputs such as small integers on which the
    /// arithmetic is exact.
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// Makes this `count` products, at most 2³¹ − 1. The views are those of batch 0, and `strides` are
    /// the stored units from one batch of A, B, C and D to the next. A stride of 0 shares an input.
    ///
    /// A check is refused unless the last batch lies in the slice that each view was made from.
    pub fn batched(self, count: usize, strides: [usize; 4]) -> Self {
        Self { batches: count, batch_strides: strides, ..self }
    }

    /// Checks `d` in the faster way: on a GPU where it lies, and for the emulator on the host.
    pub fn check<'d>(
        &self,
        stream: &Stream,
        d: impl Into<AnyMatrix<'d>>,
    ) -> Result<Verdict, Error> {
        if stream.device().is_emulator() {
            self.check_on_host(stream, d)
        } else {
            self.check_on_device(stream, d)
        }
    }

    /// Checks `d` with a kernel, which takes a few megabytes whatever the size, and waits for it.
    pub fn check_on_device<'d>(
        &self,
        stream: &Stream,
        d: impl Into<AnyMatrix<'d>>,
    ) -> Result<Verdict, Error> {
        self.check_at(Place::Device, stream, d.into())
    }

    /// Downloads the matrices and checks `d` on all cores. The verdict is the same as the device's.
    pub fn check_on_host<'d>(
        &self,
        stream: &Stream,
        d: impl Into<AnyMatrix<'d>>,
    ) -> Result<Verdict, Error> {
        self.check_at(Place::Host, stream, d.into())
    }

    /// Downloads the matrices and returns the result in `f64`, row after row, unrounded and
    /// unsaturated. If an operand or a scalar is complex, each real part is followed by its imaginary one.
    /// Batches follow one another.
    ///
    /// ```
    /// # use falchion_runtime::{Device, DeviceMatrix};
    /// # let stream = Device::emulator().new_stream()?;
    /// let a = DeviceMatrix::from_slice(&stream, 2, 1, &[1.0f32, 3.0])?;
    /// let gemm = falchion_reference::Gemm::new(a.view(), a.view().t()).alpha(0.5);
    /// assert_eq!(gemm.product(&stream)?, [0.5, 1.5, 1.5, 4.5]);
    /// # Ok::<(), falchion_reference::Error>(())
    /// ```
    pub fn product(&self, stream: &Stream) -> Result<Vec<f64>, Error> {
        let (problem, [m, n]) = (self.problem(stream, false)?, self.result_extent());
        let parts = 1 + usize::from(self.is_complex());
        let rows = m.saturating_mul(self.batches);
        let mut product = bytemuck::try_zeroed_vec(rows.saturating_mul(n).saturating_mul(parts))
            .map_err(|()| Error::OutOfHostMemory(rows, n))?;
        if !product.is_empty() {
            // SAFETY: the matrices come from views that are still borrowed.
            unsafe { HostProblem::download(stream, problem) }?
                .write_product::<CompensatedSum>(&mut product, parts);
        }
        Ok(product)
    }

    fn check_at(&self, place: Place, stream: &Stream, d: AnyMatrix<'_>) -> Result<Verdict, Error> {
        d.require_unpacked()?;
        if self.is_complex() && !d.is_complex() {
            return Err(Error::RealResult(d.element_type));
        }
        let [.., stride] = self.batch_strides;
        let matrix = d.matrix(stream, stride)?;
        let problem = self.problem(stream, matrix.format.is_integer())?;
        d.require_extent(
            "D",
            self.result_extent(),
            if self.layer.is_gated { "the gated A·B" } else { "A·B" },
        )?;
        d.require_batches("D", self.batches, stride)?;
        let is_empty = d.extent.contains(&0) || self.batches == 0;
        let tally = match place {
            _ if is_empty => Tally::default(),
            // SAFETY: the matrices come from views that are still borrowed.
            Place::Device => unsafe { kernel::run(stream, problem, matrix) }?,
            // SAFETY: the matrices come from views that are still borrowed.
            Place::Host => unsafe {
                let copy = HostMatrix::download(stream, matrix, problem.batches)?;
                let on_host = HostProblem::download(stream, problem)?;
                match problem.is_plain(&matrix) {
                    true => on_host.check::<PlainSum>(&copy),
                    false => on_host.check::<CompensatedSum>(&copy),
                }
            },
        };
        Ok(Verdict::new(tally, self.batches > 1))
    }
}
