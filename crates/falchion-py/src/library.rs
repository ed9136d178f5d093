//! The caller's array library, through its `Library` in the Python half.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::array::Array;
use crate::dtype::Dtype;

pub type Object<'py> = Bound<'py, PyAny>;

#[derive(FromPyObject)]
pub struct Library<'py>(Object<'py>);

impl<'py> Library<'py> {
    pub fn py(&self) -> Python<'py> {
        self.0.py()
    }

    /// The argument of this `name`, to be read.
    pub fn input(&self, name: &'static str, object: &Object<'py>) -> PyResult<Array<'py>> {
        Array::new(name, object.clone(), &self.call("export_input", (object, name))?)
    }

    /// As [`input`](Self::input), for an argument that may be `None`.
    pub fn optional(
        &self,
        name: &'static str,
        object: &Object<'py>,
    ) -> PyResult<Option<Array<'py>>> {
        (!object.is_none()).then(|| self.input(name, object)).transpose()
    }

    /// The caller's `out`, or a new array that stands in for one that DLPack cannot describe.
    pub fn out(&self, object: &Object<'py>) -> PyResult<Array<'py>> {
        self.export("out", self.call("writable", (object,))?)
    }

    /// A new array on the device of `like`, to be returned.
    pub fn empty(&self, like: &Object<'py>, shape: &[usize], dtype: Dtype) -> PyResult<Array<'py>> {
        self.export("the result", self.call("empty", (like, self.tuple(shape)?, dtype.name))?)
    }

    /// As [`empty`](Self::empty), with the second axis innermost.
    pub fn empty_channels_last(
        &self,
        like: &Object<'py>,
        shape: &[usize],
        dtype: Dtype,
    ) -> PyResult<Array<'py>> {
        self.export(
            "the result",
            self.call("empty_channels_last", (like, self.tuple(shape)?, dtype.name))?,
        )
    }

    /// A new array with the shape, the dtype and the device of `like`, which lasts only for this call.
    pub fn temporary(&self, like: &Array<'py>) -> PyResult<Array<'py>> {
        let arguments = (&like.object, self.tuple(&like.shape())?, like.dtype.name);
        self.export(like.name, self.call("temporary", arguments)?)
    }

    /// A copy of `array` whose last `rank` axes are row-major. Any other that was broadcast still is.
    pub fn packed(&self, array: &Array<'py>, rank: usize) -> PyResult<Array<'py>> {
        let arguments = (&array.object, self.tuple(&array.shape())?, array.dtype.name, rank);
        self.export(array.name, self.call("packed", arguments)?)
    }

    /// The `array` if it is packed, and otherwise a copy that is.
    pub fn dense(&self, array: Array<'py>) -> PyResult<Array<'py>> {
        if array.is_packed() { Ok(array) } else { self.packed(&array, array.axes.len()) }
    }

    /// Writes `source`, which is broadcast if need be, to `target`.
    pub fn copy(&self, target: &Object<'py>, source: &Object<'py>) -> PyResult<()> {
        self.call("copy", (target, source)).map(drop)
    }

    /// A new array with the sum of two that have the same shape, which lasts only for this call.
    pub fn sum(&self, first: &Array<'py>, second: &Array<'py>) -> PyResult<Array<'py>> {
        let sum = self.temporary(second)?;
        self.call("add", (&sum.object, &first.object, &second.object))?;
        Ok(sum)
    }

    /// Whether the library's settings let products of `float32` round their inputs to `tf32`.
    pub fn allows_tf32(&self) -> PyResult<bool> {
        self.call("allows_tf32", ())?.extract()
    }

    /// The same for convolutions.
    pub fn allows_tf32_conv(&self) -> PyResult<bool> {
        self.call("allows_tf32_conv", ())?.extract()
    }

    /// The array's strides in bytes.
    pub fn steps(&self, object: &Object<'py>) -> PyResult<Vec<isize>> {
        self.call("steps", (object,))?.extract()
    }

    /// Memory for the work that is queued next on the device of `like`, if the library can lend any.
    pub fn workspace(&self, like: &Object<'py>, bytes: usize) -> PyResult<Option<Array<'py>>> {
        let object = self.call("workspace", (like, bytes))?;
        (!object.is_none()).then(|| self.export("the workspace", object)).transpose()
    }

    /// The `CUstream` that is current on this GPU.
    pub fn stream(&self, ordinal: u32) -> PyResult<usize> {
        self.call("stream", (ordinal,))?.extract()
    }

    /// The caller's `out_dtype`.
    pub fn dtype(&self, dtype: &Object<'py>) -> PyResult<Dtype> {
        let name: String = self.call("dtype_name", (dtype,))?.extract()?;
        Dtype::named(&name).map_or_else(|| Dtype::refuse("out_dtype", name), Ok)
    }

    /// Tells the library that `out` has new contents.
    pub fn mark_written(&self, out: &Object<'py>) -> PyResult<()> {
        self.call("mark_written", (out,)).map(drop)
    }

    /// An array that has been checked, or is new.
    pub fn export(&self, name: &'static str, object: Object<'py>) -> PyResult<Array<'py>> {
        let capsule = self.call("export", (&object, name))?;
        Array::new(name, object, &capsule)
    }

    fn tuple(&self, shape: &[usize]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(self.py(), shape)
    }

    fn call(&self, method: &str, arguments: impl PyCallArgs<'py>) -> PyResult<Object<'py>> {
        // On its first use `intern!` waits for the GIL under a lock, which a fork could leave held.
        self.0.call_method1(PyString::intern(self.py(), method), arguments)
    }
}
