//! The arguments of a product that are no arrays.

use falchion::gemm::Problem;
use falchion::numbers::ElementType::F32;
use falchion::{Activation, Error, Handle, Math};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::dtype::Dtype;
use crate::indices::Form;
use crate::library::{Library, Object};
use crate::operands::takes_vector;
use crate::weights::{self, Weights};

/// The first compute capability whose tensor cores take `tf32`.
const TF32_CAPABILITY: u32 = 80;

/// `activation`, `gated`, `batch_invariant`, `fast_accum`, and a packed weight's `packing`.
pub type LinearOptions<'py> = (Option<Object<'py>>, bool, bool, bool, Option<PyBackedStr>);

#[derive(Clone, Copy)]
pub struct Options {
    pub form: Form,
    pub weights: Weights,
    /// With any, the product takes the kernels of a fused linear operation.
    activation: Option<Activation>,
    is_batch_invariant: bool,
    allows_tf32: bool,
    allows_fp8_sums: bool,
}

impl Options {
    pub const MATMUL: Self = Self {
        form: Form::Matmul,
        weights: Weights::Matrix,
        activation: None,
        is_batch_invariant: false,
        allows_tf32: false,
        allows_fp8_sums: false,
    };

    pub fn linear(
        (name, is_gated, is_batch_invariant, allows_fp8_sums, packing): LinearOptions<'_>,
    ) -> PyResult<Self> {
        let form = if is_gated { Form::Gated } else { Form::Linear };
        let activation = name.as_ref().map(activation).transpose()?;
        let weights = packing
            .map(|it| weights::layout(&it))
            .transpose()?
            .map_or(Weights::Matrix, Weights::Packed);
        Ok(Self {
            form,
            weights,
            activation,
            is_batch_invariant,
            allows_fp8_sums,
            allows_tf32: false,
        })
    }

    /// The options for a product of this dtype of the `input` and of the `result`, by the library's settings.
    pub fn for_dtypes(self, input: Dtype, result: Dtype, library: &Library<'_>) -> PyResult<Self> {
        let is_f32 = (input.element, result.element) == (F32, F32);
        let allows_fp8_sums = self.allows_fp8_sums && input.element.is_fp8();
        Ok(Self { allows_tf32: is_f32 && library.allows_tf32()?, allows_fp8_sums, ..self })
    }

    /// The same for a convolution, which has settings of its own.
    pub fn for_conv(input: Dtype, result: Dtype, library: &Library<'_>) -> PyResult<Self> {
        let is_f32 = (input.element, result.element) == (F32, F32);
        Ok(Self { allows_tf32: is_f32 && library.allows_tf32_conv()?, ..Self::MATMUL })
    }

    /// The options that take the kernels for a bias whatever its shape, if the dtypes have such.
    pub fn with_bias(self, input: Dtype, result: Dtype) -> Self {
        if takes_vector(input, result) { self.fused() } else { self }
    }

    /// The options that take the kernels of a fused linear operation.
    pub fn fused(self) -> Self {
        Self { activation: self.activation.or(Some(Activation::Identity)), ..self }
    }

    pub fn needs_row_major_d(&self) -> bool {
        self.form == Form::Gated || self.is_batch_invariant || self.needs_one_product()
    }

    /// Whether all the axes of x before its last must be the rows of one matrix.
    pub fn needs_one_product(&self) -> bool {
        self.weights != Weights::Matrix
    }

    pub fn is_batch_invariant(&self) -> bool {
        self.is_batch_invariant
    }

    /// Calls `attempt` with `tf32` if that is allowed and `handle` has kernels for it, and otherwise with the options' own.
    pub fn with_best_math<T>(
        &self,
        handle: &Handle,
        attempt: impl Fn(Math) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let may_try = self.allows_tf32 && handle.device().capability() >= TF32_CAPABILITY;
        let own = if self.allows_fp8_sums { Math::Fp8Sums } else { Math::Standard };
        match may_try.then(|| attempt(Math::Tf32)) {
            None | Some(Err(Error::Unsupported(_))) => attempt(own),
            Some(outcome) => outcome,
        }
    }

    pub fn apply<'a>(&self, problem: Problem<'a>) -> Problem<'a> {
        let problem = match (self.form, self.activation) {
            (Form::Gated, gate) => problem.gated_stacked(gate.unwrap_or(Activation::Identity)),
            (_, Some(activation)) => problem.activation(activation),
            (_, None) => problem,
        };
        if self.is_batch_invariant { problem.batch_invariant() } else { problem }
    }
}

/// The activation of a gate of experts, which may also be gpt-oss's.
pub fn gate(name: &Object<'_>) -> PyResult<Activation> {
    if name.eq("clamped_swiglu")? {
        return Ok(Activation::ClampedSwiglu);
    }
    activation(name).map_err(|error| {
        PyValueError::new_err(format!("{}, or 'clamped_swiglu'", error.value(name.py())))
    })
}

pub fn activation(name: &Object<'_>) -> PyResult<Activation> {
    match name.extract::<String>().as_deref() {
        Ok("relu") => Ok(Activation::Relu),
        Ok("gelu") => Ok(Activation::Gelu),
        Ok("gelu_tanh") => Ok(Activation::GeluTanh),
        Ok("fast_gelu_tanh") => Ok(Activation::FastGeluTanh),
        Ok("silu") => Ok(Activation::Silu),
        _ => Err(PyValueError::new_err(format!(
            "activation is {name:?}, but must be 'relu', 'gelu', 'gelu_tanh', 'fast_gelu_tanh', \
             'silu' or None"
        ))),
    }
}
