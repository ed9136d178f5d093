//! Compiling the kernels of `linear` for one weight, before their first use.

use std::ptr;

use falchion::gemm::{Problem, RawMatrix};
use falchion::layout::Matrix::RowMajor;
use falchion::numbers::ElementType::{Bf16, F16};
use falchion::{Device, Handle, MAX_WARM_ROWS, Math};
use pyo3::prelude::*;

use crate::array::{NOWHERE, Place};
use crate::dtype::Dtype;
use crate::error::{exception, require, tuple};
use crate::indices::Form;
use crate::layout::storage;
use crate::library::{Library, Object};
use crate::options::Options;
use crate::weights::{self, BLOCK, Weights};
use crate::{checks, gpu};

/// The arguments, as the caller gave them.
pub struct WarmUp<'py> {
    pub library: Library<'py>,
    pub weight: Object<'py>,
    pub max_rows: isize,
    pub has_bias: bool,
    /// The shape of the weight's scales, if it has any.
    pub scales: Option<Vec<usize>>,
    pub options: Options,
    pub out_dtype: Option<Object<'py>>,
    pub device: Option<Object<'py>>,
}

impl WarmUp<'_> {
    pub fn run(self) -> PyResult<()> {
        let Self { library, max_rows, .. } = &self;
        let weight = library.input("weight", &self.weight)?;
        checks::places(&weight, [].into_iter(), self.device.as_ref())?;
        let rows = usize::try_from(*max_rows).unwrap_or(usize::MAX);
        require!(
            rows <= MAX_WARM_ROWS,
            PyValueError,
            "max_rows is {max_rows}, but must be from 0 to {MAX_WARM_ROWS}"
        );
        let asked = self.out_dtype.as_ref().map(|dtype| library.dtype(dtype)).transpose()?;
        let weight = match self.options.weights {
            Weights::Packed(layout) => {
                let x = asked.filter(|it| it.element == F16).unwrap_or(Dtype::of(Bf16));
                weights::as_matrix(weight, layout, x)?
            }
            _ => weight,
        };
        let shape = weight.shape();
        require!(
            shape.len() == 2,
            PyValueError,
            "weight has shape {}, but needs (n, k)",
            tuple(&shape)
        );

        let (input, [n, k]) = (weight.dtype, [shape[0], shape[1]]);
        let blocks = [n, k].map(|side| side.div_ceil(BLOCK));
        let has_blocks =
            input.element.is_fp8() && blocks != [1, 1] && self.scales.as_deref() == Some(&blocks);
        let output =
            asked.or(Dtype::of_product(input, input, self.scales.is_some())).unwrap_or(input);
        let options = match self.options.for_dtypes(input, output, library)? {
            options if self.scales.is_some() && !has_blocks => options.fused(),
            options if self.has_bias => options.with_bias(input, output),
            options => options,
        };
        let columns = n >> u32::from(options.form == Form::Gated);
        // A weight that no kernel takes as it lies is packed for each call.
        let (address, (order, ld)) = match storage([weight.axes[0], weight.axes[1]]) {
            Some(storage) if !weight.is_reversed => (weight.address, storage),
            _ => (NOWHERE, (RowMajor, k)),
        };
        let problem = move |m, math: Math| {
            let matrix = |dtype: Dtype, address, extent, order, ld| {
                RawMatrix::new(dtype.element, ptr::without_provenance(address), extent, order, ld)
            };
            let x = matrix(input, NOWHERE, [m, k], RowMajor, k);
            let weight = matrix(input, address, [k, n], order.transposed(), ld);
            let y = matrix(output, NOWHERE, [m, columns], RowMajor, columns);
            // SAFETY: it is only planned.
            let problem = unsafe {
                match options.weights {
                    Weights::Packed(layout) => Problem::from_raw_weight(
                        x,
                        (layout, ptr::without_provenance(address)),
                        None,
                        y,
                    ),
                    _ => Problem::from_raw([x, weight], None, y, 1)
                        .with_absent_scales([has_blocks, false]),
                }
            };
            options.apply(problem).math(math)
        };
        let handle = match weight.place {
            Place::Host => Handle::new(&Device::emulator()).map_err(exception)?,
            Place::Gpu(ordinal) => gpu::handle(ordinal)?.clone(),
        };
        let warm_up = |math| handle.warm_up((1..=rows).map(|m| problem(m, math)));
        library.py().detach(|| options.with_best_math(&handle, warm_up)).map_err(exception)
    }
}
