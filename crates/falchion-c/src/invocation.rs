//! From the arguments of a C function to a launch.

use std::ffi::c_int;
use std::slice;

use falchion::Math;
use falchion::gemm::Scalar;
use falchion::numbers::ElementType::{self, Bf16, C32, C64, F16, F32, F64};
use falchion_blas::{Arguments, BadArgument, Factors, Routine};

use crate::context::Context;
use crate::status::{Failure, NOT_SUPPORTED};

/// The values of `cudaDataType` that the library has kernels for.
const DATA_TYPES: [(c_int, ElementType); 6] =
    [(0, F32), (1, F64), (2, F16), (4, C32), (5, C64), (14, Bf16)];

/// The values of `falchionComputeType_t`, with the real type of α and β, and any arithmetic in place of the handle's.
const COMPUTE_TYPES: [(c_int, ElementType, Option<Math>); 8] = [
    (64, F16, None),
    (65, F16, None),
    (68, F32, None),
    (69, F32, Some(Math::Standard)),
    (70, F64, None),
    (71, F64, None),
    (77, F32, Some(Math::Tf32)),
    (256, F32, Some(Math::SplitF32)),
];

/// The arguments that BLAS itself lacks. Those that a function lacks too are `None`.
#[derive(Default)]
pub struct Extras {
    /// The types of A, B and C.
    pub types: [Option<c_int>; 3],
    pub compute_type: Option<c_int>,
    /// The strides of A, B and C. Without them, a batch has arrays of pointers.
    pub strides: [Option<i64>; 3],
    pub batch_count: Option<i64>,
}

impl Extras {
    /// The types of A, B and C, where the function's name says `element`. Then that of α and β, and any arithmetic of the call's own.
    fn types(
        &self,
        element: ElementType,
    ) -> Result<([ElementType; 3], ElementType, Option<Math>), Failure> {
        let unknown = |name: &str, value: c_int| {
            Failure(NOT_SUPPORTED, format!("{name} is {value}, which falchion.h does not list"))
        };
        let find = |index: usize| {
            let Some(value) = self.types[index].or(self.types[0]) else { return Ok(element) };
            DATA_TYPES
                .iter()
                .find(|it| it.0 == value)
                .map(|it| it.1)
                .ok_or_else(|| unknown(["Atype", "Btype", "Ctype"][index], value))
        };
        let elements @ [.., c] = [find(0)?, find(1)?, find(2)?];
        let Some(value) = self.compute_type else {
            return Ok((
                elements,
                if self.types[0].is_some() { c.scalar() } else { element },
                None,
            ));
        };
        let &(_, real, math) = COMPUTE_TYPES
            .iter()
            .find(|it| it.0 == value)
            .ok_or_else(|| unknown("computeType", value))?;
        match c {
            F16 if real == F16 => Ok((elements, F16, math)),
            _ if real == c.scalar().part() => Ok((elements, c.scalar(), math)),
            _ => Err(Failure(
                NOT_SUPPORTED,
                format!("computeType is {value}, which does not suit a C of {c}"),
            )),
        }
    }
}

impl Context {
    /// Checks a call and queues it.
    ///
    /// # Safety
    /// The pointers must be as the header asks.
    pub unsafe fn invoke(
        &self,
        routine: Routine,
        element: ElementType,
        arguments: Arguments,
        extras: Extras,
    ) -> Result<(), Failure> {
        let (elements, of_scalars, own_math) = extras.types(element)?;
        let call = arguments.check(routine, elements[0])?;
        let stride = |index: usize| {
            extras.strides[index]
                .map(|it| BadArgument::at_least(["strideA", "strideB", "strideC"][index], it, 0))
        };
        let strides = [stride(0).transpose()?, stride(1).transpose()?, stride(2).transpose()?];
        let count =
            extras.batch_count.map(|it| BadArgument::at_least("batchCount", it, 0)).transpose()?;
        if call.matrices[2].is_empty() || count == Some(0) {
            return Ok(());
        }
        let [of_alpha, of_beta] = routine.scalars(of_scalars);
        // SAFETY: the conditions are the same.
        let scalars @ [alpha, _] = unsafe {
            let beta = if routine == Routine::Trmm {
                0.into()
            } else {
                self.scalar("beta", arguments.beta, of_beta)?
            };
            [self.scalar("alpha", arguments.alpha, of_alpha)?, beta]
        };
        for (name, matrix) in ["A", "B", "C"].into_iter().zip(call.matrices) {
            if matrix.address == 0
                && !matrix.is_empty()
                && (name == "C" || call.reads_factors(alpha))
            {
                return Err(Failure::null(name));
            }
        }
        let math = match own_math.unwrap_or(self.math()) {
            Math::Tf32 if self.handle.device().capability() < 80 => Math::Standard,
            math if elements == [F32; 3] => math,
            _ => Math::Standard,
        };
        let (factors, stream) = (Factors { elements, scalars, math }, self.stream()?);
        let batched = |index: usize, matrix: falchion::gemm::RawMatrix| {
            strides[index].map_or(matrix.pointer_array(false), |it| matrix.batch_stride(it))
        };
        // SAFETY: the conditions are the same.
        unsafe {
            match count {
                Some(count) => call.run_gemms(factors, count, batched, &self.handle, &stream)?,
                None => call.run(factors, &self.handle, &stream)?,
            }
        };
        Ok(())
    }

    /// # Safety
    /// Unless it is null, the `address` must hold an `element`, where the pointer mode says.
    unsafe fn scalar(
        &self,
        name: &str,
        address: usize,
        element: ElementType,
    ) -> Result<Scalar<'static>, Failure> {
        // SAFETY: the conditions are the same.
        unsafe {
            match self.state().has_device_scalars {
                _ if address == 0 => Err(Failure::null(name)),
                true => Ok(Scalar::from_raw(element, address as _)),
                false => Ok(element
                    .decode(slice::from_raw_parts(address as *const u8, element.unit_bytes()))
                    .into()),
            }
        }
    }
}
