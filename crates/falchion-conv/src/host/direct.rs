//! What the kernels that are no GEMM have in common.

use falchion_arch::constant::Constant;
use falchion_epilogue::format::Format;
use falchion_epilogue::internal::{FORM, Form, Layer, Operand};
use falchion_epilogue::{LinearCombination, LinearLayer};
use falchion_gemm::Error;
use falchion_gemm::internal::cost::{CARDS, Card};
use falchion_runtime::Device;

use super::copies::Copies;
use super::options::Epilogue;
use super::shape::Shape;
use crate::depthwise::DepthwiseElement;

/// The nanoseconds that one of their launches takes at least.
pub(super) const LAUNCH_NS: f64 = 2500.0;

/// The nanoseconds in which DRAM moves the tensors of a `shape` once, and its `copies` twice.
pub(super) fn memory_ns(shape: &Shape, copies: &Copies, device: &Device) -> f64 {
    let bytes =
        shape.roles().iter().map(|it| it.bytes()).sum::<f64>() + 2.0 * copies.bytes() as f64;
    bytes / CARDS[Card::index_for(device)].read_rate
}

impl Epilogue<'_> {
    /// The output operation for a `shape`, and its form.
    pub(super) fn operation<T: DepthwiseElement, F: Format<T, f32>>(
        &self,
        shape: &Shape,
    ) -> Result<(LinearLayer<T, f32, false, F>, Form), Error> {
        let (absent, beta) =
            (Operand::absent(), self.beta.unwrap_or(if shape.c.is_some() { 1.0 } else { 0.0 }));
        // SAFETY: the epilogue has been checked, and is claimed whenever the kernel runs. A sibling has the size of its type.
        unsafe {
            let mut scales = self
                .scales
                .map(|it| it.vector::<f32>([1; 2]))
                .transpose()?
                .map_or(absent, |it| it.erased().detached());
            if scales.extent.column == 1 {
                (scales.extent.column, scales.strides) = (u32::MAX, [0; 2]);
            }
            let bias = self
                .bias
                .map(|it| it.vector::<T>([1; 2]))
                .transpose()?
                .map_or(absent, |it| it.erased().detached());
            let (activation, range) = (self.activation, self.range.unwrap_or(Layer::UNCLAMPED));
            let layer =
                Layer { scales: [absent, scales], biases: [absent, bias], activation, range };
            let is_fixed = self.alpha == 1.0 && (beta == 0.0 || beta == 1.0);
            let form = Some(layer.form(beta == 1.0))
                .filter(|form| is_fixed && FORM::VALUES.contains(form));
            let alpha = if self.alpha == 0.0 { 1.0 } else { self.alpha };
            let scalars = LinearCombination::<T>::new(alpha as f32, beta as f32).retyped();
            Ok((LinearLayer::new(scalars, layer), form.unwrap_or(Form::OPEN)))
        }
    }
}
