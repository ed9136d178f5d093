//! A problem's types and scalars, as cuBLASLt takes them.

use cudarc::cublaslt::sys::{cublasComputeType_t as Compute, cudaDataType_t as Type};
use falchion::numbers::{ElementType, c64};
use falchion::{Math, f16};

use crate::error::{Error, Result};
use crate::problem::Problem;

/// The bits of α or β, from the lowest on, with room for a complex one.
pub type Scalar = u128;

pub struct Types {
    /// The types of A, B and D.
    pub matrices: [Type; 3],
    pub compute: Compute,
    pub scale: Type,
}

impl Types {
    /// For fp8 the default is accurate accumulation, as Falchion's is.
    pub fn of(problem: &Problem) -> Result<Self> {
        use {Compute::*, Type::*};
        let [a, b, d] = problem.stored_types().map(|element| match element {
            ElementType::F16 => Ok(CUDA_R_16F),
            ElementType::Bf16 => Ok(CUDA_R_16BF),
            ElementType::E4m3 => Ok(CUDA_R_8F_E4M3),
            ElementType::E5m2 => Ok(CUDA_R_8F_E5M2),
            ElementType::S8 => Ok(CUDA_R_8I),
            ElementType::S32 => Ok(CUDA_R_32I),
            ElementType::F32 => Ok(CUDA_R_32F),
            ElementType::F64 => Ok(CUDA_R_64F),
            ElementType::C32 => Ok(CUDA_C_32F),
            ElementType::C64 => Ok(CUDA_C_64F),
            other => Err(Error::CublasLacks(format!("product of {other}"))),
        });
        let matrices @ [input, _, output] = [a?, b?, d?];
        let (compute, scale) = match (input, problem.math) {
            (_, Math::Tf32) => (CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            (_, Math::F16Sums) => (CUBLAS_COMPUTE_16F, CUDA_R_16F),
            (CUDA_R_8I, _) if output == CUDA_R_32I => (CUBLAS_COMPUTE_32I, CUDA_R_32I),
            (CUDA_R_8I, _) => (CUBLAS_COMPUTE_32I, CUDA_R_32F),
            (CUDA_R_64F | CUDA_C_64F, _) => (CUBLAS_COMPUTE_64F, input),
            (CUDA_C_32F, _) => (CUBLAS_COMPUTE_32F, CUDA_C_32F),
            _ => (CUBLAS_COMPUTE_32F, CUDA_R_32F),
        };
        Ok(Self { matrices, compute, scale })
    }

    pub fn scalar(&self, c64 { re, im }: c64) -> Result<Scalar> {
        let half = f16::from_f64(re);
        Ok(match self.scale {
            Type::CUDA_R_32I if f64::from(re as i32) == re => (re as i32).cast_unsigned().into(),
            Type::CUDA_R_16F if half.to_f64() == re => half.to_bits().into(),
            Type::CUDA_R_32F | Type::CUDA_C_32F => {
                bytemuck::cast::<_, u64>([re as f32, im as f32]).into()
            }
            Type::CUDA_R_64F | Type::CUDA_C_64F => bytemuck::cast([re, im]),
            _ => return Err(Error::CublasLacks(format!("α or β of {re} for these types"))),
        })
    }
}
