//! Packing a checkpoint's tensors, which Python has brought to the host.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use falchion::numbers::{ElementType, bf16, e4m3, f16, with_element};
use falchion::packed::{
    self, Awq, CompressedTensors, Format, GlobalScale, Gptq, GptqVersion, PackedWeight, Table,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyByteArray;

use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::weights;

const WORDS: &[&str] = &["int32", "uint32"];
const NIBBLES: &[&str] = &["uint8", "float4_e2m1fn_x2"];
/// NumPy and CuPy have no 8-bit floats, so their bits will do.
const E4M3: &[&str] = &["float8_e4m3fn", "uint8"];

/// A weight's bytes, its packing, and any warning.
type Packed<'py> = PyResult<(Bound<'py, PyByteArray>, String, Option<String>)>;

/// A tensor's name, dtype, shape and row-major bytes.
#[derive(FromPyObject)]
pub struct Tensor(String, String, Vec<usize>, PyBackedBytes);

/// The elements of a tensor, and its shape as a matrix.
struct Owned<T>(Vec<T>, [usize; 2]);

impl Tensor {
    /// The elements of a tensor with one of these `dtypes` and so many axes. Those after the first are joined.
    fn owned<T: Pod>(&self, dtypes: &[&str], rank: usize) -> PyResult<Owned<T>> {
        let Self(name, dtype, shape, bytes) = self;
        require!(
            dtypes.contains(&&dtype[..]),
            PyTypeError,
            "{name} is {dtype}, but must be {}",
            dtypes.join(" or ")
        );
        require!(
            shape.len() == rank,
            PyValueError,
            "{name} has shape {}, but needs {rank} dimensions",
            tuple(shape)
        );
        Ok(Owned(pod_collect_to_vec(bytes), [shape[0], shape[1..].iter().product()]))
    }

    fn matrix<T: Pod>(&self, dtypes: &[&str]) -> PyResult<Owned<T>> {
        self.owned(dtypes, 2)
    }

    fn indices(&self) -> PyResult<Vec<i32>> {
        if self.1 != "int64" {
            return Ok(self.owned(&["int32", "uint32", "int64"], 1)?.0);
        }
        let clamped = |index: i64| index.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        Ok(self.owned(&["int64"], 1)?.0.into_iter().map(clamped).collect())
    }
}

impl<T: Copy> Owned<T> {
    fn table(&self) -> PyResult<Table<'_, T>> {
        Table::new(&self.0, self.1).map_err(refusal)
    }
}

/// Evaluates `body` with the `Table` of the tensor `scales` under that name, in whichever float it has.
macro_rules! with_scales {
    ($scales:ident => $body:expr) => {
        match &$scales.1[..] {
            "float16" => with_scales!($scales as f16 => $body),
            "bfloat16" => with_scales!($scales as bf16 => $body),
            _ => with_scales!($scales as f32 => $body),
        }
    };
    ($scales:ident as $type:ty => $body:expr) => {{
        let owned = $scales.matrix::<$type>(&["float16", "bfloat16", "float32"])?;
        let $scales = owned.table()?;
        $body
    }};
}

#[pyfunction]
pub fn pack_gptq(
    py: Python<'_>,
    tensors: [Tensor; 3],
    g_idx: Option<Tensor>,
    groups: (u32, Option<usize>),
    is_v2: bool,
) -> Packed<'_> {
    let ([qweight, qzeros, scales], (bits, group_size)) = (tensors, groups);
    let (qweight, qzeros) = (qweight.matrix(WORDS)?, qzeros.matrix(WORDS)?);
    let (qweight, qzeros, g_idx) =
        (qweight.table()?, qzeros.table()?, g_idx.map(|it| it.indices()).transpose()?);
    let (g_idx, version) =
        (g_idx.as_deref(), if is_v2 { GptqVersion::V2 } else { GptqVersion::V1 });
    with_scales!(scales => {
        pack(py, || PackedWeight::from_gptq(Gptq { qweight, qzeros, scales, g_idx, bits, group_size, version }))
    })
}

#[pyfunction]
pub fn pack_awq(py: Python<'_>, tensors: [Tensor; 3], group_size: Option<usize>) -> Packed<'_> {
    let [qweight, qzeros, scales] = tensors;
    let (qweight, qzeros) = (qweight.matrix(WORDS)?, qzeros.matrix(WORDS)?);
    let (qweight, qzeros) = (qweight.table()?, qzeros.table()?);
    with_scales!(scales => pack(py, || PackedWeight::from_awq(Awq { qweight, qzeros, scales, group_size })))
}

#[pyfunction]
pub fn pack_compressed_tensors(
    py: Python<'_>,
    tensors: [Tensor; 2],
    optional: [Option<Tensor>; 2],
    weight_shape: [usize; 2],
    groups: (u32, Option<usize>),
) -> Packed<'_> {
    let ([codes, weight_scale], [zeros, indices], (bits, group_size)) = (tensors, optional, groups);
    let (codes, zeros) = (codes.matrix(WORDS)?, zeros.map(|it| it.matrix(WORDS)).transpose()?);
    let (weight_packed, weight_zero_point) =
        (codes.table()?, zeros.as_ref().map(Owned::table).transpose()?);
    let indices = indices.map(|it| it.indices()).transpose()?;
    let weight_g_idx = indices.as_deref();
    with_scales!(weight_scale => {
        let layer =
            CompressedTensors { weight_packed, weight_scale, weight_zero_point, weight_g_idx, weight_shape, bits, group_size };
        pack(py, || PackedWeight::from_compressed_tensors(layer))
    })
}

#[pyfunction]
pub fn pack_bytes(
    py: Python<'_>,
    tensors: [Tensor; 2],
    block: [usize; 2],
    is_float: bool,
) -> Packed<'_> {
    let [weight, scales] = tensors;
    if is_float {
        let codes = weight.matrix(E4M3)?;
        let codes = codes.table()?;
        return with_scales!(scales => pack(py, || PackedWeight::from_fp8(codes, scales, block)));
    }
    let codes = weight.matrix(&["int8"])?;
    let codes = codes.table()?;
    with_scales!(scales => pack(py, || PackedWeight::from_int8(codes, scales, block)))
}

#[pyfunction]
pub fn pack_mxfp4(py: Python<'_>, tensors: [Tensor; 2]) -> Packed<'_> {
    let [blocks, scales] = tensors;
    let rank = if matches!(blocks.2[..], [_, _, 16]) { 3 } else { 2 };
    let (blocks, scales) =
        (blocks.owned(NIBBLES, rank)?, scales.matrix(&["uint8", "float8_e8m0fnu"])?);
    let (blocks, scales) = (blocks.table()?, scales.table()?);
    pack(py, || PackedWeight::from_mxfp4(blocks, scales))
}

#[pyfunction]
pub fn pack_nvfp4(py: Python<'_>, tensors: [Tensor; 2], global: f32, divides: bool) -> Packed<'_> {
    let [weight, scales] = tensors;
    let (weight, scales) = (weight.matrix(NIBBLES)?, scales.matrix::<e4m3>(E4M3)?);
    let (weight, scales) = (weight.table()?, scales.table()?);
    let global = if divides { GlobalScale::Divisor(global) } else { GlobalScale::Factor(global) };
    pack(py, || PackedWeight::from_nvfp4(weight, scales, global))
}

#[pyfunction]
pub fn pack_gguf<'py>(
    py: Python<'py>,
    blocks: Tensor,
    kind: &str,
    shape: [usize; 2],
) -> Packed<'py> {
    let Tensor(name, dtype, _, bytes) = blocks;
    require!(dtype == "uint8", PyTypeError, "{name} is {dtype}, but must be uint8");
    pack(py, || PackedWeight::from_gguf(&bytes, kind.parse()?, shape))
}

#[pyfunction]
pub fn pack_sparse(py: Python<'_>, weight: Tensor) -> Packed<'_> {
    let Tensor(name, dtype, ..) = &weight;
    let is_narrow = |element: &ElementType| matches!(element.bits(), 8 | 16);
    let element = Dtype::named(dtype).map(|it| it.element).filter(is_narrow);
    let wrong = || {
        PyTypeError::new_err(format!(
            "{name} is {dtype}, but must be a float of 16 or 8 bits, int8 or uint8"
        ))
    };
    with_element!(element.ok_or_else(wrong)?, T => {
        let values = weight.matrix::<T>(&[dtype])?;
        let values = values.table()?;
        pack(py, || PackedWeight::sparse(values))
    })
}

/// Checks the `bytes` of a saved weight.
#[pyfunction]
pub fn open_weight(py: Python<'_>, bytes: PyBackedBytes) -> Packed<'_> {
    pack(py, || PackedWeight::from_bytes(bytes.to_vec()))
}

/// The bytes of a weight's values as `f32`.
#[pyfunction]
pub fn unpack_weight(py: Python<'_>, bytes: PyBackedBytes) -> PyResult<Bound<'_, PyByteArray>> {
    let values = on_all_cores(py, || Ok(PackedWeight::from_bytes(bytes.to_vec())?.unpack()))?;
    Ok(PyByteArray::new(py, cast_slice(&values)))
}

/// The shape of a weight with this `packing`, the name of its format, and whether it is sparse.
#[pyfunction]
pub fn describe_weight(packing: &str) -> PyResult<((usize, usize), String, bool)> {
    let layout = weights::layout(packing)?;
    Ok((
        layout.shape().into(),
        layout.format().to_string(),
        matches!(layout.format(), Format::Sparse(_)),
    ))
}

fn pack(
    py: Python<'_>,
    make: impl FnOnce() -> Result<PackedWeight, packed::Error> + Send,
) -> Packed<'_> {
    let weight = on_all_cores(py, make)?;
    let warning = weight.warning().map(str::to_owned);
    Ok((PyByteArray::new(py, weight.as_bytes()), weights::packing(weight.layout()), warning))
}

fn on_all_cores<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, packed::Error> + Send,
) -> PyResult<T> {
    // A fork leaves a shared pool without its threads, so each call has a pool of its own.
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(std::io::Error::other)?;
    py.detach(|| pool.install(work)).map_err(refusal)
}

fn refusal(error: packed::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}
