//! The native half of the Python package `falchion`.
//!
//! The Python half knows the array libraries: how each shares an array, allocates and copies one, and
//! names its stream. This half checks the arrays, makes problems of them, and gives those to a `Handle`.

mod array;
mod call;
mod checks;
mod conv;
mod dtype;
mod emulator;
mod error;
mod gpu;
mod grouped;
mod indices;
mod job;
mod layout;
mod library;
mod moe;
mod operands;
mod options;
mod overlap;
mod packing;
mod product;
mod quantize;
mod signals;
mod stack;
mod staging;
mod syrk;
mod warm_up;
mod weights;

/// What the package's functions call, with the library of their first array.
#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    use crate::call::{Call, Output};
    #[pymodule_export]
    use crate::conv::conv;
    #[pymodule_export]
    use crate::grouped::grouped_matmul;
    use crate::library::{Library, Object};
    #[pymodule_export]
    use crate::moe::moe;
    use crate::options::{LinearOptions, Options};
    #[pymodule_export]
    use crate::packing::{
        describe_weight, open_weight, pack_awq, pack_bytes, pack_compressed_tensors, pack_gguf,
        pack_gptq, pack_mxfp4, pack_nvfp4, pack_sparse, unpack_weight,
    };
    #[pymodule_export]
    use crate::quantize::quantize;
    #[pymodule_export]
    use crate::syrk::syrk;
    use crate::warm_up::WarmUp;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    type Optional<'py> = Option<Object<'py>>;

    #[pyfunction]
    #[pyo3(signature = (library, inputs, output, device, _options, /))]
    fn matmul<'py>(
        library: Library<'py>,
        inputs: [Object<'py>; 2],
        output: Output<'py>,
        device: Optional<'py>,
        _options: Object<'py>,
    ) -> PyResult<Object<'py>> {
        let (extras, options) = (Default::default(), Options::MATMUL);
        Call { library, inputs, extras, options, output, device }.run()
    }

    #[pyfunction]
    fn linear<'py>(
        library: Library<'py>,
        inputs: [Object<'py>; 6],
        output: Output<'py>,
        device: Optional<'py>,
        options: LinearOptions<'py>,
    ) -> PyResult<Object<'py>> {
        let [x, weight, extras @ ..] = inputs;
        let extras = extras.map(|extra| Some(extra).filter(|extra| !extra.is_none()));
        let (inputs, options) = ([x, weight], Options::linear(options)?);
        Call { library, inputs, extras, options, output, device }.run()
    }

    #[pyfunction]
    fn warm_up<'py>(
        library: Library<'py>,
        weight: Object<'py>,
        max_rows: isize,
        epilogue: (bool, Option<Vec<usize>>, Optional<'py>),
        device: Optional<'py>,
        options: LinearOptions<'py>,
    ) -> PyResult<()> {
        let ((has_bias, scales, out_dtype), options) = (epilogue, Options::linear(options)?);
        WarmUp { library, weight, max_rows, has_bias, scales, options, out_dtype, device }.run()
    }
}
