//! One problem in cuBLASLt's descriptors.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::*;
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::*;
use cudarc::cublaslt::sys::cublasLtReductionScheme_t::*;
use cudarc::cublaslt::sys::{self, cublasLtMatmulAlgo_t as Algorithm};
use falchion::Stream;
use falchion::layout::Matrix;

use super::cublas_api::{Api, Object};
use super::cublas_types::{Scalar, Types};
use crate::arithmetic::output_holds_partial_sums;
use crate::error::{Error, Result};
use crate::problem::{Epilogue, Problem};
use crate::vectors::VectorAddresses;

pub const WORKSPACE_BYTES: usize = 32 << 20;
const CHOICES: usize = 8;

/// Two attributes and a value of CUDA 12.9, which the bindings to 12.0 lack.
const A_SCALE_MODE: u32 = 31;
const B_SCALE_MODE: u32 = 32;
const OUTER_VECTOR: u32 = 3;

/// All arguments of `cublasLtMatmul` but the memory and the algorithm.
pub struct Matmul {
    api: &'static Api,
    operation: Object<sys::cublasLtMatmulDescOpaque_t>,
    /// B, A and D: cuBLAS is column-major, so it computes Dᵀ = Bᵀ·Aᵀ.
    layouts: [Object<sys::cublasLtMatrixLayoutOpaque_t>; 3],
    /// α and β.
    scalars: [Scalar; 2],
    /// The ways of adding up split-K slices that keep the accumulators' precision.
    reduction_schemes: sys::cublasLtReductionScheme_t,
    handle: Object<sys::cublasLtContext>,
}

impl Matmul {
    /// Describes a `problem` whose D is row-major. Each run reads `vectors`.
    pub fn new(problem: &Problem, vectors: VectorAddresses) -> Result<Self> {
        let api = Api::get()?;
        let ([m, n, k], [order_a, order_b, order_d]) =
            (problem.size.map(|side| side as u64), problem.orders);
        let types @ Types { matrices: [type_a, type_b, type_d], compute, scale } =
            Types::of(problem)?;
        let beta = problem.addend_factor().unwrap_or_default();

        // A row-major matrix is its column-major transpose, which is what the product takes.
        let is_transposed = |order| order == Matrix::ColumnMajor;
        let layout = |element, order, rows: u64, columns: u64| -> Result<_> {
            let [ld, lines] = if is_transposed(order) { [rows, columns] } else { [columns, rows] };
            let (count, stride) = (problem.batches as i32, (rows * columns) as i64);
            // SAFETY: the functions are those for layouts, and the attributes have these types.
            unsafe {
                let create = |raw| (api.create_layout)(raw, element, ld, lines, ld as i64);
                let layout = Object::new("a layout", create, api.destroy_layout)?;
                layout
                    .set(api.set_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT as u32, count)
                    .check("set the batch count")?;
                layout
                    .set(api.set_layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET as u32, stride)
                    .check("set the batch stride")?;
                Ok(layout)
            }
        };
        // SAFETY: each pair of functions is for one kind of object.
        let (operation, handle) = unsafe {
            let create = |raw| (api.create_operation)(raw, compute, scale);
            (
                Object::new("a descriptor", create, api.destroy_operation)?,
                Object::new("a handle", |raw| (api.create_handle)(raw), api.destroy_handle)?,
            )
        };
        let matmul = Self {
            api,
            operation,
            layouts: [
                layout(type_b, order_b, k, n)?,
                layout(type_a, order_a, m, k)?,
                layout(type_d, order_d, m, n)?,
            ],
            scalars: [types.scalar(problem.alpha)?, types.scalar(beta)?],
            reduction_schemes: match output_holds_partial_sums(problem) {
                true => CUBLASLT_REDUCTION_SCHEME_MASK,
                false => CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
            },
            handle,
        };
        for (attribute, order) in
            [(CUBLASLT_MATMUL_DESC_TRANSA, order_b), (CUBLASLT_MATMUL_DESC_TRANSB, order_a)]
        {
            // SAFETY: the attribute is a 32-bit integer.
            unsafe {
                matmul.set("transposition", attribute as u32, i32::from(is_transposed(order)))
            }?;
        }
        matmul.fuse(problem.epilogue, vectors)?;
        Ok(matmul)
    }

    /// The algorithms that the heuristic ranks first, of which there is at least one.
    pub fn heuristic_choices(&self) -> Result<Vec<Algorithm>> {
        let (api, [b, a, d]) = (self.api, self.layouts.each_ref().map(|layout| layout.raw));
        let (mut found, mut count) = ([MaybeUninit::zeroed(); CHOICES], 0);
        let lack = "algorithm for this problem";
        // SAFETY: the descriptors are live, the attributes have these types, and the library fills
        // the first `count` results.
        let found: &[sys::cublasLtMatmulHeuristicResult_t] = unsafe {
            let create = |raw| (api.create_preference)(raw);
            let preference = Object::new("a preference", create, api.destroy_preference)?;
            let (bytes, schemes) = (WORKSPACE_BYTES as u64, self.reduction_schemes as u32);
            preference
                .set(api.set_preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES as u32, bytes)
                .check("limit the workspace")?;
            preference
                .set(api.set_preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK as u32, schemes)
                .check("limit the reduction schemes")?;
            let (handle, operation) = (self.handle.raw, self.operation.raw);
            let (most, results) = (CHOICES as i32, found.as_mut_ptr().cast());
            (api.heuristic)(
                handle,
                operation,
                b,
                a,
                d,
                d,
                preference.raw,
                most,
                results,
                &mut count,
            )
            .check_support(lack)?;
            found[..count as usize].assume_init_ref()
        };
        // The other fields of a result are valid only if its state says so.
        let usable =
            found.iter().filter(|it| it.state == sys::cublasStatus_t::CUBLAS_STATUS_SUCCESS);
        match Vec::from_iter(usable.map(|result| result.algo)) {
            none if none.is_empty() => Err(Error::CublasLacks(lack.to_owned())),
            algorithms => Ok(algorithms),
        }
    }

    /// Queues the product. C is D.
    ///
    /// # Safety
    /// The pointers must be to the problem's packed matrices and to [`WORKSPACE_BYTES`] of workspace.
    /// They and the vectors stay valid while it runs.
    pub unsafe fn run(
        &self,
        algorithm: &Algorithm,
        [a, b]: [*const c_void; 2],
        d: *mut c_void,
        workspace: *mut c_void,
        stream: &Stream,
    ) -> Result<()> {
        let [layout_b, layout_a, layout_d] = self.layouts.each_ref().map(|layout| layout.raw);
        let [alpha, beta] = self.scalars.each_ref().map(std::ptr::from_ref);
        // SAFETY: the descriptors are live, and the caller vouches for the memory.
        let status = unsafe {
            (self.api.matmul)(
                self.handle.raw,
                self.operation.raw,
                alpha.cast(),
                b,
                layout_b,
                a,
                layout_a,
                beta.cast(),
                d,
                layout_d,
                d,
                layout_d,
                algorithm,
                workspace,
                WORKSPACE_BYTES,
                stream.as_raw().cast(),
            )
        };
        status.check("queue the product")
    }

    fn fuse(&self, epilogue: Epilogue, vectors: VectorAddresses) -> Result<()> {
        let VectorAddresses { bias, scales } = vectors;
        // SAFETY: each attribute has the type of its value.
        unsafe {
            if epilogue.has_bias() {
                let kind = match epilogue {
                    Epilogue::BiasGelu => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS,
                    Epilogue::BiasRelu => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS,
                    _ => sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS,
                };
                self.set("epilogue with a bias", CUBLASLT_MATMUL_DESC_EPILOGUE as u32, kind)?;
                self.set("bias", CUBLASLT_MATMUL_DESC_BIAS_POINTER as u32, bias)?;
            }
            if epilogue == Epilogue::RowColumnScale {
                // cuBLASLt's B is Falchion's A.
                let sides = [
                    (B_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER),
                    (A_SCALE_MODE, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER),
                ];
                for ((mode, pointer), scales) in sides.into_iter().zip(scales) {
                    self.set("scales for rows and columns before CUDA 12.9", mode, OUTER_VECTOR)?;
                    self.set("scales", pointer as u32, scales)?;
                }
            }
        }
        Ok(())
    }

    /// Sets an attribute of the operation, which asks for `feature`.
    ///
    /// # Safety
    /// `V` must be the attribute's type.
    unsafe fn set<V>(&self, feature: &str, attribute: u32, value: V) -> Result<()> {
        // SAFETY: the caller vouches for the value.
        unsafe { self.operation.set(self.api.set_operation, attribute, value) }
            .check_support(feature)
    }
}
