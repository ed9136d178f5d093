//! tensor_core_gemm
