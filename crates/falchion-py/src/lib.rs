//! The native half of the Python package `falchion`.
//!
//! The Python half knows the array libraries: how each shares an array, allocates and copies one, and
//! names its stream. This half checks the arrays, makes problems of them, and gives those to a `Handle`.

mod array;
mod call;
mod checks;
mod dtype;
mod emulator;
mod error;
mod gpu;
mod indices;
mod layout;
mod library;
mod operands;
mod overlap;
mod product;
mod signals;
mod staging;
mod warm_up;

/// What the package's functions call, with the library of their first array.
#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    use crate::call::{Call, Output};
    use crate::indices::Form;
    use crate::library::Library;
    use crate::warm_up::WarmUp;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn matmul<'py>(
        library: Library<'py>,
        inputs: [Bound<'py, PyAny>; 2],
        output: Output<'py>,
        device: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (form, bias, activation) = (Form::Matmul, None, None);
        Call { library, form, inputs, bias, activation, output, device }.run()
    }

    #[pyfunction]
    fn linear<'py>(
        library: Library<'py>,
        inputs: (Bound<'py, PyAny>, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>),
        output: Output<'py>,
        device: Option<Bound<'py, PyAny>>,
        activation: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (x, weight, bias) = inputs;
        let (form, inputs) = (Form::Linear, [x, weight]);
        Call { library, form, inputs, bias, activation, output, device }.run()
    }

    #[pyfunction]
    fn warm_up<'py>(
        library: Library<'py>,
        weight: Bound<'py, PyAny>,
        max_rows: isize,
        epilogue: (bool, Option<Bound<'py, PyAny>>, Option<Bound<'py, PyAny>>),
        device: Option<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let (has_bias, activation, out_dtype) = epilogue;
        WarmUp { library, weight, max_rows, has_bias, activation, out_dtype, device }.run()
    }
}
