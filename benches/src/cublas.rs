//! The peer: cuBLASLt, loaded at run time.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use anyhow::{Result, bail, ensure};
use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{
    self, cublasComputeType_t as Compute, cublasLtMatmulDescAttributes_t as Attribute,
    cudaDataType_t as Type,
};
use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream};

use crate::suite::Row;

const WORKSPACE_BYTES: usize = 32 << 20;
const CHOICES: usize = 8;

/// One problem, with the algorithms that cuBLASLt's heuristic ranks first.
pub struct Peer {
    handle: sys::cublasLtHandle_t,
    operation: sys::cublasLtMatmulDesc_t,
    /// B, A and D: cuBLAS is column-major, so it computes Dᵀ = Bᵀ·Aᵀ.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    one: Scalar,
    algorithms: Vec<sys::cublasLtMatmulAlgo_t>,
    workspace: Buffer<u8>,
}

/// The bits of α or β, from the lowest on, with room for a complex one.
type Scalar = u128;

struct Types {
    input: Type,
    output: Type,
    compute: Compute,
    scale: Type,
    one: Scalar,
}

impl Types {
    /// For fp8 the default is accurate accumulation, as Falchion's is.
    fn of(element: ElementType) -> Result<Self> {
        use {Compute::*, Type::*};
        let (input, output, compute, scale) = match element {
            ElementType::F16 => (CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::Bf16 => (CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::E4m3 => (CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::S8 => (CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I),
            ElementType::Tf32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            ElementType::F32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::F64 => (CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F),
            ElementType::C32 => (CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, CUDA_C_32F),
            ElementType::C64 => (CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, CUDA_C_64F),
            other => bail!("the benchmark has no peer for {other}"),
        };
        let one = match scale {
            CUDA_R_32I => 1,
            CUDA_R_32F | CUDA_C_32F => 1f32.to_bits().into(),
            _ => 1f64.to_bits().into(),
        };
        Ok(Self { input, output, compute, scale, one })
    }
}

impl Peer {
    /// Asks the heuristic for its choices for `row`.
    pub fn new(stream: &Stream, row: &Row) -> Result<Self> {
        let ([m, n, k], [order_a, order_b]) = (row.size.map(|side| side as u64), row.orders());
        let Types { input, output, compute, scale, one } = Types::of(row.element)?;
        let operation = lt::create_matmul_desc(compute, scale)?;
        let describe = |attribute, order, rows: u64, columns: u64| {
            // A row-major matrix is its column-major transpose, which is what the product takes.
            let transpose = i32::from(order == Matrix::ColumnMajor);
            // SAFETY: the attribute is a 32-bit integer.
            unsafe {
                lt::set_matmul_desc_attribute(
                    operation,
                    attribute,
                    (&raw const transpose).cast(),
                    4,
                )
            }?;
            let (contiguous, strided) =
                if transpose == 1 { (rows, columns) } else { (columns, rows) };
            lt::create_matrix_layout(input, contiguous, strided, contiguous as i64)
        };
        let layouts = [
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSA, order_b, k, n)?,
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSB, order_a, m, k)?,
            lt::create_matrix_layout(output, n, m, n as i64)?,
        ];
        let strides = row.strides();
        for (layout, stride) in layouts.into_iter().zip([strides.b, strides.a, strides.d]) {
            use sys::cublasLtMatrixLayoutAttribute_t::*;
            let (count, stride) = (row.batches as i32, stride as i64);
            let set = lt::set_matrix_layout_attribute;
            // SAFETY: the attributes are integers of these sizes.
            unsafe {
                set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, (&raw const count).cast(), 4)?;
                set(
                    layout,
                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                    (&raw const stride).cast(),
                    8,
                )?;
            }
        }
        let (handle, workspace) = (lt::create_handle()?, Buffer::zeros(stream, WORKSPACE_BYTES)?);
        let mut peer = Self { handle, operation, layouts, one, algorithms: Vec::new(), workspace };
        peer.algorithms = peer.heuristic_choices()?;
        ensure!(peer.choices() > 0, "cuBLASLt has no algorithm for {row}");
        Ok(peer)
    }

    /// How many algorithms there are.
    pub fn choices(&self) -> usize {
        self.algorithms.len()
    }

    /// Queues D = A·B by algorithm `choice`.
    ///
    /// # Safety
    /// The pointers must be to the row's packed matrices, and stay valid while it runs.
    pub unsafe fn run(
        &mut self,
        choice: usize,
        [a, b]: [*const c_void; 2],
        d: *mut c_void,
        stream: &Stream,
    ) -> Result<()> {
        let ([layout_b, layout_a, layout_d], alpha, beta) =
            (self.layouts, self.one, Scalar::default());
        let workspace = self.workspace.as_mut_slice().device_ptr_mut(stream)?;
        // SAFETY: the descriptors are live, and the caller vouches for the matrices.
        unsafe {
            lt::matmul(
                self.handle,
                self.operation,
                (&raw const alpha).cast(),
                (&raw const beta).cast(),
                b,
                layout_b,
                a,
                layout_a,
                d,
                layout_d,
                d,
                layout_d,
                &self.algorithms[choice],
                workspace.cast(),
                WORKSPACE_BYTES,
                stream.as_raw().cast(),
            )
        }?;
        Ok(())
    }

    fn heuristic_choices(&self) -> Result<Vec<sys::cublasLtMatmulAlgo_t>> {
        let limit =
            sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
        let (preference, bytes, [b, a, d]) =
            (lt::create_matmul_pref()?, WORKSPACE_BYTES, self.layouts);
        let (mut found, mut count) = ([MaybeUninit::uninit(); CHOICES], 0);
        let (results, most) = (found.as_mut_ptr().cast(), CHOICES as i32);
        // SAFETY: the descriptors are live, and the library fills the first `count` results.
        unsafe {
            lt::set_matmul_pref_attribute(
                preference,
                limit,
                (&raw const bytes).cast(),
                size_of_val(&bytes),
            )?;
            sys::cublasLtMatmulAlgoGetHeuristic(
                self.handle,
                self.operation,
                b,
                a,
                d,
                d,
                preference,
                most,
                results,
                &mut count,
            )
            .result()?;
            lt::destroy_matmul_pref(preference)?;
            let found: &[sys::cublasLtMatmulHeuristicResult_t] =
                found[..count as usize].assume_init_ref();
            Ok(found.iter().map(|result| result.algo).collect())
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: the handles are ours, and are not used again.
        unsafe {
            self.layouts.into_iter().for_each(|layout| _ = lt::destroy_matrix_layout(layout));
            _ = lt::destroy_matmul_desc(self.operation);
            _ = lt::destroy_handle(self.handle);
        }
    }
}
