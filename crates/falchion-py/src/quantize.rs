//! One call of `quantize`.

use std::{ptr, slice};

use falchion::gemm::RawQuantize;
use falchion::numbers::ElementType::{Bf16, E4m3, F16, F32};
use falchion::{Buffer, Error};
use pyo3::prelude::*;

use crate::array::{Array, Place};
use crate::dtype::Dtype;
use crate::error::{exception, require};
use crate::library::{Library, Object};
use crate::weights::BLOCK;
use crate::{checks, emulator, gpu, signals};

/// The codes and the scales of `x`.
#[pyfunction]
pub fn quantize<'py>(
    library: Library<'py>,
    x: Object<'py>,
    has_powers_of_two: bool,
    device: Option<Object<'py>>,
) -> PyResult<(Object<'py>, Object<'py>)> {
    let x = library.input("x", &x)?;
    checks::places(&x, [].into_iter(), device.as_ref())?;
    let (dtype, shape) = (x.dtype, x.shape());
    require!(
        matches!(dtype.element, F16 | Bf16 | F32),
        PyTypeError,
        "x is {dtype}, but must be float16, bfloat16 or float32"
    );
    require!(!shape.is_empty(), PyValueError, "x has no dimensions");
    let (leading, k) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let (rows, blocks) = (leading.iter().product(), k.div_ceil(BLOCK));

    let (x, strides) = match x.axes[..] {
        _ if x.is_packed() => (x, [k, 1]),
        [down, across] if !x.is_reversed && x.place != Place::Host => {
            (x, [down.stride, across.stride])
        }
        _ => (library.packed(&x, shape.len())?, [k, 1]),
    };
    let codes = library.empty(&x.object, &shape, Dtype::of(E4m3))?;
    let scales = library.empty(&x.object, &[leading, &[blocks]].concat(), Dtype::of(F32))?;
    let matrices = [(x.address, strides), (codes.address, [k, 1]), (scales.address, [blocks, 1])];
    let job =
        RawQuantize { element: dtype.element, extent: [rows, k], matrices, has_powers_of_two };
    let outcome = match x.place {
        Place::Host => {
            let bytes = [&x, &codes, &scales].map(|it: &Array| it.bytes);
            // SAFETY: the three are packed arrays on the host, of which the last two are new.
            library.py().detach(|| unsafe { emulate(job, bytes) })
        }
        Place::Gpu(ordinal) => {
            let (_, stream) = gpu::current(ordinal, &library)?;
            // SAFETY: the three are on this GPU, and the library uses them in the order of this stream.
            library.py().detach(|| unsafe { job.run(&stream) }).map_err(Error::from)
        }
    };
    signals::raised().map_or(outcome.map_err(exception), Err)?;
    Ok((codes.object, scales.object))
}

/// # Safety
/// The matrices of `job` must be so many `bytes` of the host's memory, and the last two must be writable.
unsafe fn emulate(mut job: RawQuantize, bytes: [usize; 3]) -> Result<(), Error> {
    let (stream, on_host) = (emulator::device().new_stream()?, job.matrices.map(|matrix| matrix.0));
    // SAFETY: the caller vouches for x.
    let x = Buffer::from_slice(&stream, unsafe {
        slice::from_raw_parts(on_host[0] as *const u8, bytes[0])
    })?;
    let mut buffers = [x, Buffer::zeros(&stream, bytes[1])?, Buffer::zeros(&stream, bytes[2])?];
    for (matrix, buffer) in job.matrices.iter_mut().zip(&mut buffers) {
        matrix.0 = buffer.as_mut_slice().device_ptr_mut(&stream)?.addr();
    }
    // SAFETY: each is an allocation of its own on the emulator.
    unsafe { job.run(&stream) }?;
    for (buffer, target) in buffers.iter().zip(on_host).skip(1) {
        let results = buffer.to_vec(&stream)?;
        // SAFETY: the caller vouches for the results' arrays.
        unsafe { ptr::copy_nonoverlapping(results.as_ptr(), target as *mut u8, results.len()) };
    }
    Ok(())
}
