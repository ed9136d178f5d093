//! simt_gemm
