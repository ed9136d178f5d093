/* Falchion's C interface: BLAS 3 on NVIDIA GPUs.
 *
 * The arguments and the constants are cuBLAS's, so a call ports by renaming `cublas` to `falchion` and `CUBLAS` to
 * `FALCHION`. Matrices are column-major, in device memory, and sizes have 64 bits. A routine is queued on the handle's
 * stream and does not wait, and a CUDA graph can capture it.
 *
 * When alpha is 0, A and B are not read. When beta is 0, C is not. C overlaps no other matrix, unless a routine says so.
 *
 * Include this after CUDA's headers, if you use those, so that it takes their complex and half types.
 */

#ifndef FALCHION_H
#define FALCHION_H

#include <stddef.h>
#include <stdint.h>

#ifdef CU_COMPLEX_H_
typedef cuComplex falchionComplex;
typedef cuDoubleComplex falchionDoubleComplex;
#else
typedef struct { float x, y; } falchionComplex;
typedef struct { double x, y; } falchionDoubleComplex;
#endif

#if defined(__CUDA_FP16_H__) && defined(__cplusplus)
typedef __half falchionHalf;
#else
typedef uint16_t falchionHalf;
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct falchionContext *falchionHandle_t;
/* The same type as cudaStream_t and CUstream. */
typedef struct CUstream_st *falchionStream_t;

typedef enum {
    FALCHION_STATUS_SUCCESS = 0,
    FALCHION_STATUS_NOT_INITIALIZED = 1,
    FALCHION_STATUS_ALLOC_FAILED = 3,
    FALCHION_STATUS_INVALID_VALUE = 7,
    FALCHION_STATUS_EXECUTION_FAILED = 13,
    FALCHION_STATUS_INTERNAL_ERROR = 14,
    FALCHION_STATUS_NOT_SUPPORTED = 15
} falchionStatus_t;

typedef enum { FALCHION_OP_N, FALCHION_OP_T, FALCHION_OP_C } falchionOperation_t;
typedef enum { FALCHION_FILL_MODE_LOWER, FALCHION_FILL_MODE_UPPER } falchionFillMode_t;
typedef enum { FALCHION_SIDE_LEFT, FALCHION_SIDE_RIGHT } falchionSideMode_t;
typedef enum { FALCHION_DIAG_NON_UNIT, FALCHION_DIAG_UNIT } falchionDiagType_t;

/* Where alpha and beta lie. In device memory they are read when the routine runs, and they are not of half precision. */
typedef enum { FALCHION_POINTER_MODE_HOST, FALCHION_POINTER_MODE_DEVICE } falchionPointerMode_t;

/* How matrices of float are multiplied. The first two are true single precision. */
typedef enum {
    FALCHION_DEFAULT_MATH = 0,
    FALCHION_PEDANTIC_MATH = 2,
    FALCHION_TF32_TENSOR_OP_MATH = 3,
    /* On Hopper's tensor cores, from two halves for each element, within the error bound of single precision. */
    FALCHION_SPLIT_F32_MATH = 256
} falchionMath_t;

/* The types of the Ex functions. They have the values of cudaDataType, which serves too. */
enum { FALCHION_R_32F = 0, FALCHION_R_64F = 1, FALCHION_R_16F = 2, FALCHION_C_32F = 4, FALCHION_C_64F = 5, FALCHION_R_16BF = 14 };

/* The precision of alpha and beta, which are complex if C is. Sums always have single precision or more. */
typedef enum {
    FALCHION_COMPUTE_16F = 64,
    FALCHION_COMPUTE_16F_PEDANTIC = 65,
    FALCHION_COMPUTE_32F = 68,
    FALCHION_COMPUTE_32F_PEDANTIC = 69,
    FALCHION_COMPUTE_64F = 70,
    FALCHION_COMPUTE_64F_PEDANTIC = 71,
    FALCHION_COMPUTE_32F_FAST_TF32 = 77,
    FALCHION_COMPUTE_32F_SPLIT = 256
} falchionComputeType_t;

/* Falchion chooses the kernel itself, whatever this is. */
typedef enum { FALCHION_GEMM_DEFAULT = -1, FALCHION_GEMM_DEFAULT_TENSOR_OP = 99 } falchionGemmAlgo_t;

/* Why the calling thread's last failure happened, such as "falchionDgemm: lda is 2, but must be at least 3". The text
 * lasts until that thread's next failure. */
const char *falchionGetLastError(void);
const char *falchionGetStatusString(falchionStatus_t status);

/* Makes a handle for the calling thread's current GPU, or for the device that FALCHION_DEVICE names: cuda:N or
 * emulator. Threads may share a handle. */
falchionStatus_t falchionCreate(falchionHandle_t *handle);
falchionStatus_t falchionDestroy(falchionHandle_t handle);

/* The stream must be alive during each call that uses it. At first it is the null stream. */
falchionStatus_t falchionSetStream(falchionHandle_t handle, falchionStream_t stream);
falchionStatus_t falchionGetStream(falchionHandle_t handle, falchionStream_t *stream);
falchionStatus_t falchionSetPointerMode(falchionHandle_t handle, falchionPointerMode_t mode);
falchionStatus_t falchionGetPointerMode(falchionHandle_t handle, falchionPointerMode_t *mode);
falchionStatus_t falchionSetMathMode(falchionHandle_t handle, falchionMath_t mode);
falchionStatus_t falchionGetMathMode(falchionHandle_t handle, falchionMath_t *mode);

/* Device memory for programs without CUDA's runtime, and the only kind that the emulator reaches. It starts as zeros,
 * and lasts until it is freed or the handle is destroyed. Both of those wait for the handle's stream, as the copies do. */
falchionStatus_t falchionMalloc(falchionHandle_t handle, void **pointer, size_t bytes);
falchionStatus_t falchionFree(falchionHandle_t handle, void *pointer);
falchionStatus_t falchionUpload(falchionHandle_t handle, void *device, const void *host, size_t bytes);
falchionStatus_t falchionDownload(falchionHandle_t handle, void *host, const void *device, size_t bytes);

/* C = alpha op(A) op(B) + beta C. */
falchionStatus_t falchionHgemm(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionHalf *alpha, const falchionHalf *A, int64_t lda, const falchionHalf *B, int64_t ldb,
    const falchionHalf *beta, falchionHalf *C, int64_t ldc);
falchionStatus_t falchionSgemm(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const float *alpha, const float *A, int64_t lda, const float *B, int64_t ldb, const float *beta,
    float *C, int64_t ldc);
falchionStatus_t falchionDgemm(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const double *alpha, const double *A, int64_t lda, const double *B, int64_t ldb, const double *beta,
    double *C, int64_t ldc);
falchionStatus_t falchionCgemm(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *B,
    int64_t ldb, const falchionComplex *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZgemm(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda,
    const falchionDoubleComplex *B, int64_t ldb, const falchionDoubleComplex *beta, falchionDoubleComplex *C,
    int64_t ldc);

/* The same for each of a batch, whose matrices lie a stride of elements apart. */
falchionStatus_t falchionHgemmStridedBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionHalf *alpha, const falchionHalf *A, int64_t lda, int64_t strideA,
    const falchionHalf *B, int64_t ldb, int64_t strideB, const falchionHalf *beta, falchionHalf *C, int64_t ldc,
    int64_t strideC, int64_t batchCount);
falchionStatus_t falchionSgemmStridedBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const float *alpha, const float *A, int64_t lda, int64_t strideA, const float *B, int64_t ldb,
    int64_t strideB, const float *beta, float *C, int64_t ldc, int64_t strideC, int64_t batchCount);
falchionStatus_t falchionDgemmStridedBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const double *alpha, const double *A, int64_t lda, int64_t strideA, const double *B, int64_t ldb,
    int64_t strideB, const double *beta, double *C, int64_t ldc, int64_t strideC, int64_t batchCount);
falchionStatus_t falchionCgemmStridedBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionComplex *alpha, const falchionComplex *A, int64_t lda, int64_t strideA,
    const falchionComplex *B, int64_t ldb, int64_t strideB, const falchionComplex *beta, falchionComplex *C,
    int64_t ldc, int64_t strideC, int64_t batchCount);
falchionStatus_t falchionZgemmStridedBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda, int64_t strideA,
    const falchionDoubleComplex *B, int64_t ldb, int64_t strideB, const falchionDoubleComplex *beta,
    falchionDoubleComplex *C, int64_t ldc, int64_t strideC, int64_t batchCount);

/* The same, with arrays in device memory that point to the matrices. */
falchionStatus_t falchionHgemmBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionHalf *alpha, const falchionHalf *const A[], int64_t lda, const falchionHalf *const B[],
    int64_t ldb, const falchionHalf *beta, falchionHalf *const C[], int64_t ldc, int64_t batchCount);
falchionStatus_t falchionSgemmBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const float *alpha, const float *const A[], int64_t lda, const float *const B[], int64_t ldb,
    const float *beta, float *const C[], int64_t ldc, int64_t batchCount);
falchionStatus_t falchionDgemmBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const double *alpha, const double *const A[], int64_t lda, const double *const B[], int64_t ldb,
    const double *beta, double *const C[], int64_t ldc, int64_t batchCount);
falchionStatus_t falchionCgemmBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionComplex *alpha, const falchionComplex *const A[], int64_t lda,
    const falchionComplex *const B[], int64_t ldb, const falchionComplex *beta, falchionComplex *const C[],
    int64_t ldc, int64_t batchCount);
falchionStatus_t falchionZgemmBatched(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const falchionDoubleComplex *alpha, const falchionDoubleComplex *const A[], int64_t lda,
    const falchionDoubleComplex *const B[], int64_t ldb, const falchionDoubleComplex *beta,
    falchionDoubleComplex *const C[], int64_t ldc, int64_t batchCount);

/* The same three, with the types as arguments. Factors of 16 bits may have a C of float. */
falchionStatus_t falchionGemmEx(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void *alpha, const void *A, int Atype, int64_t lda, const void *B, int Btype, int64_t ldb,
    const void *beta, void *C, int Ctype, int64_t ldc, falchionComputeType_t computeType, falchionGemmAlgo_t algo);
falchionStatus_t falchionGemmStridedBatchedEx(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void *alpha, const void *A, int Atype, int64_t lda, int64_t strideA, const void *B, int Btype,
    int64_t ldb, int64_t strideB, const void *beta, void *C, int Ctype, int64_t ldc, int64_t strideC,
    int64_t batchCount, falchionComputeType_t computeType, falchionGemmAlgo_t algo);
falchionStatus_t falchionGemmBatchedEx(
    falchionHandle_t handle, falchionOperation_t transa, falchionOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void *alpha, const void *const A[], int Atype, int64_t lda, const void *const B[], int Btype,
    int64_t ldb, const void *beta, void *const C[], int Ctype, int64_t ldc, int64_t batchCount,
    falchionComputeType_t computeType, falchionGemmAlgo_t algo);

/* C = alpha op(A) op(A)^T + beta C, in one triangle. The other is neither read nor written. */
falchionStatus_t falchionSsyrk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const float *alpha, const float *A, int64_t lda, const float *beta, float *C, int64_t ldc);
falchionStatus_t falchionDsyrk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const double *alpha, const double *A, int64_t lda, const double *beta, double *C, int64_t ldc);
falchionStatus_t falchionCsyrk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *beta,
    falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZsyrk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda,
    const falchionDoubleComplex *beta, falchionDoubleComplex *C, int64_t ldc);
/* The same with the types as arguments. For those of 16 bits, alpha and beta are float. */
falchionStatus_t falchionSyrkEx(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const void *alpha, const void *A, int Atype, int64_t lda, const void *beta, void *C, int Ctype, int64_t ldc);

/* C = alpha op(A) op(A)^H + beta C, in one triangle. The diagonal's imaginary parts are ignored, and written as 0. */
falchionStatus_t falchionCherk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const float *alpha, const falchionComplex *A, int64_t lda, const float *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZherk(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const double *alpha, const falchionDoubleComplex *A, int64_t lda, const double *beta, falchionDoubleComplex *C,
    int64_t ldc);

/* C = alpha op(A) op(B)^T + alpha op(B) op(A)^T + beta C, in one triangle. */
falchionStatus_t falchionSsyr2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const float *alpha, const float *A, int64_t lda, const float *B, int64_t ldb, const float *beta, float *C,
    int64_t ldc);
falchionStatus_t falchionDsyr2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const double *alpha, const double *A, int64_t lda, const double *B, int64_t ldb, const double *beta, double *C,
    int64_t ldc);
falchionStatus_t falchionCsyr2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *B, int64_t ldb,
    const falchionComplex *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZsyr2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda, const falchionDoubleComplex *B,
    int64_t ldb, const falchionDoubleComplex *beta, falchionDoubleComplex *C, int64_t ldc);

/* C = alpha op(A) op(B)^H + conj(alpha) op(B) op(A)^H + beta C, in one triangle with a real diagonal. */
falchionStatus_t falchionCher2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *B, int64_t ldb,
    const float *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZher2k(
    falchionHandle_t handle, falchionFillMode_t uplo, falchionOperation_t trans, int64_t n, int64_t k,
    const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda, const falchionDoubleComplex *B,
    int64_t ldb, const double *beta, falchionDoubleComplex *C, int64_t ldc);

/* C = alpha A B + beta C, or alpha B A + beta C. Only one triangle of the symmetric A is read. */
falchionStatus_t falchionSsymm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const float *alpha, const float *A, int64_t lda, const float *B, int64_t ldb, const float *beta, float *C,
    int64_t ldc);
falchionStatus_t falchionDsymm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const double *alpha, const double *A, int64_t lda, const double *B, int64_t ldb, const double *beta, double *C,
    int64_t ldc);
falchionStatus_t falchionCsymm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *B, int64_t ldb,
    const falchionComplex *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZsymm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda, const falchionDoubleComplex *B,
    int64_t ldb, const falchionDoubleComplex *beta, falchionDoubleComplex *C, int64_t ldc);

/* The same for a Hermitian A. */
falchionStatus_t falchionChemm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const falchionComplex *alpha, const falchionComplex *A, int64_t lda, const falchionComplex *B, int64_t ldb,
    const falchionComplex *beta, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZhemm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, int64_t m, int64_t n,
    const falchionDoubleComplex *alpha, const falchionDoubleComplex *A, int64_t lda, const falchionDoubleComplex *B,
    int64_t ldb, const falchionDoubleComplex *beta, falchionDoubleComplex *C, int64_t ldc);

/* C = alpha op(A) B, or alpha B op(A), for a triangular A. C may be B itself. */
falchionStatus_t falchionStrmm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, falchionOperation_t trans,
    falchionDiagType_t diag, int64_t m, int64_t n, const float *alpha, const float *A, int64_t lda, const float *B,
    int64_t ldb, float *C, int64_t ldc);
falchionStatus_t falchionDtrmm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, falchionOperation_t trans,
    falchionDiagType_t diag, int64_t m, int64_t n, const double *alpha, const double *A, int64_t lda,
    const double *B, int64_t ldb, double *C, int64_t ldc);
falchionStatus_t falchionCtrmm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, falchionOperation_t trans,
    falchionDiagType_t diag, int64_t m, int64_t n, const falchionComplex *alpha, const falchionComplex *A,
    int64_t lda, const falchionComplex *B, int64_t ldb, falchionComplex *C, int64_t ldc);
falchionStatus_t falchionZtrmm(
    falchionHandle_t handle, falchionSideMode_t side, falchionFillMode_t uplo, falchionOperation_t trans,
    falchionDiagType_t diag, int64_t m, int64_t n, const falchionDoubleComplex *alpha,
    const falchionDoubleComplex *A, int64_t lda, const falchionDoubleComplex *B, int64_t ldb,
    falchionDoubleComplex *C, int64_t ldc);

#ifdef __cplusplus
}
#endif

#endif
