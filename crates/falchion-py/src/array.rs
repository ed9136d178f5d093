//! An array as DLPack describes it.

use std::{fmt, iter};

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::{ImportedDlpack, from_dlpack};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::dtype::Dtype;
use crate::error::{require, tuple};

/// Stands for the address of an empty array, which may be null. It is as aligned as any allocation.
pub const NOWHERE: usize = 256;

/// The arguments that hold indices.
const INDICES: [&str; 3] = ["expert_ids", "expert_map", "offsets"];

/// Where an array's memory is.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    Gpu(u32),
}

/// The stride counts elements, and has no sign. It is 0 where it means nothing: with a length of 1, or
/// no elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Axis {
    pub len: usize,
    pub stride: usize,
}

impl Axis {
    pub const SINGLE: Self = Self { len: 1, stride: 0 };

    /// Whether all its indices, of which there are several, name the same element.
    pub fn is_broadcast(&self) -> bool {
        self.len > 1 && self.stride == 0
    }
}

/// A strided array. On a GPU its elements are aligned.
pub struct Array<'py> {
    /// The argument that it was given as.
    pub name: &'static str,
    /// The library's array with these values.
    pub object: Bound<'py, PyAny>,
    pub dtype: Dtype,
    pub place: Place,
    /// The lowest address of any element.
    pub address: usize,
    /// The bytes from `address` to the end of the highest element.
    pub bytes: usize,
    pub axes: Vec<Axis>,
    /// Whether an axis runs towards lower addresses, which no kernel can follow.
    pub is_reversed: bool,
    /// Keeps the memory allocated.
    _owner: ImportedDlpack,
}

impl<'py> Array<'py> {
    /// Takes over the `capsule` that was exported from `object`.
    pub fn new(
        name: &'static str,
        object: Bound<'py, PyAny>,
        capsule: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let malformed = |error| PyValueError::new_err(format!("{name} is malformed: {error}"));
        let owner = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = owner.validate().map_err(malformed)?;
        let Some(dtype) = Dtype::from_dlpack(tensor.dtype(), INDICES.contains(&name)) else {
            return Dtype::refuse(name, object.getattr("dtype")?);
        };
        let place = Place::new(name, tensor.device())?;

        let is_empty = tensor.num_elements() == 0;
        let strides = tensor.strides_or_compact().map_err(malformed)?;
        let (mut axes, mut bytes) = (Vec::with_capacity(strides.len()), dtype.bytes());
        let mut start = tensor.data_ptr().addr().saturating_add(tensor.byte_offset() as usize);
        let mut is_reversed = false;
        for (&len, &stride) in tensor.shape().iter().zip(strides.iter()) {
            let (len, stride) = (len as usize, if is_empty || len == 1 { 0 } else { stride });
            // An exporter that divides a negative step as unsigned gives a huge stride. This undoes that.
            let step = stride.wrapping_mul(dtype.bytes() as i64) as isize;
            let reach = step.unsigned_abs().saturating_mul(len.saturating_sub(1));
            if step < 0 {
                (start, is_reversed) = (start.saturating_sub(reach), true);
            }
            bytes = bytes.saturating_add(reach);
            axes.push(Axis { len, stride: step.unsigned_abs() / dtype.bytes() });
        }

        let (address, bytes) = if is_empty { (NOWHERE, 0) } else { (start, bytes) };
        let has_memory = address != 0 && isize::try_from(address.saturating_add(bytes)).is_ok();
        require!(has_memory, PyValueError, "{name} has no memory behind its elements");
        require!(
            place == Place::Host || address.is_multiple_of(dtype.bytes()),
            PyValueError,
            "the address of {name} is not a multiple of its element size, so the GPU cannot read it"
        );
        Ok(Self { name, object, dtype, place, address, bytes, axes, is_reversed, _owner: owner })
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// Refuses the array unless it has this `shape`, which it `needs` for this reason.
    pub fn require_shape(&self, shape: &[usize], reason: &str) -> PyResult<()> {
        let (name, has) = (self.name, self.shape());
        require!(
            has == shape,
            PyValueError,
            "{name} has shape {}, but needs {} {reason}",
            tuple(&has),
            tuple(shape)
        );
        Ok(())
    }

    /// Refuses the array unless it has one of these `dtypes`.
    pub fn require_dtype(&self, dtypes: &[Dtype]) -> PyResult<()> {
        let names = || Vec::from_iter(dtypes.iter().map(|it| it.name)).join(" or ");
        require!(
            dtypes.contains(&self.dtype),
            PyTypeError,
            "{} is {}, but must be {}",
            self.name,
            self.dtype,
            names()
        );
        Ok(())
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.axes.iter().fold(1, |len, axis| axis.len.saturating_mul(len))
    }

    /// Whether its elements follow each other in the order of their indices.
    pub fn is_packed(&self) -> bool {
        let step = |inner: usize, axis: &Axis| {
            (axis.len == 1 || axis.stride == inner).then(|| inner * axis.len)
        };
        self.bytes == 0 || !self.is_reversed && self.axes.iter().rev().try_fold(1, step).is_some()
    }

    /// The array's axes if it is broadcast to `shape`, or `None` if it cannot be.
    pub fn broadcast(&self, shape: &[usize]) -> Option<Vec<Axis>> {
        let missing = shape.len().checked_sub(self.axes.len())?;
        let axes = iter::repeat_n(&Axis::SINGLE, missing).chain(&self.axes);
        let stretch = |(&axis, &len): (&Axis, &usize)| {
            (axis.len == len || axis.len == 1).then_some(Axis { len, ..axis })
        };
        axes.zip(shape).map(stretch).collect()
    }
}

impl Place {
    fn new(name: &str, device: DLDevice) -> PyResult<Self> {
        match device.device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => Ok(Self::Host),
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
                Ok(Self::Gpu(device.device_id as u32))
            }
            DLDeviceType(code) => Err(PyValueError::new_err(format!(
                "{name} is on neither an NVIDIA GPU nor the CPU, but on DLPack's device type {code}"
            ))),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the CPU"),
            Self::Gpu(ordinal) => write!(f, "GPU {ordinal}"),
        }
    }
}
