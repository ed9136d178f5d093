/* Calls each function of falchion.h, and compares its result with the definition. Small integers keep all sums exact. */

#include <complex.h>
#include <falchion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 5, N = 3, K = 4, LD = 7, SIZE = LD * LD, BATCHES = 2, ALL = BATCHES * SIZE };

static falchionHandle_t handle;
static void *A, *B, *C, *pointers, *scalars;

#define REQUIRE(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, falchionGetLastError()), exit(1)
#define OK(call) REQUIRE((call) == FALCHION_STATUS_SUCCESS)
#define FAILS(call, status, text) REQUIRE((call) == FALCHION_STATUS_##status && strstr(falchionGetLastError(), text))
#define AT(matrix, row, column) matrix[batch * SIZE + (row) + (column) * LD]

/* Runs a call on fresh copies. Element (i, j) of each batch of C must be the sum of `term` over l, and `rest`. */
#define CHECK(call, batches, rows, columns, depth, is_written, term, rest) \
    do { \
        OK(falchionUpload(handle, A, a, sizeof a)); \
        OK(falchionUpload(handle, B, b, sizeof b)); \
        OK(falchionUpload(handle, C, c, sizeof c)); \
        OK(call); \
        OK(falchionDownload(handle, result, C, sizeof c)); \
        for (int at = 0; at < ALL; at++) { \
            int batch = at / SIZE, i = at % LD, j = at % SIZE / LD; \
            double complex sum = c[at]; \
            if (batch < (batches) && i < (rows) && j < (columns) && (is_written)) { \
                sum = (rest); \
                for (int l = 0; l < (depth); l++) sum += (term); \
            } \
            REQUIRE(result[at] == sum); \
        } \
    } while (0)

#define LOWER FALCHION_FILL_MODE_LOWER
#define UPPER FALCHION_FILL_MODE_UPPER
#define OP(letter) FALCHION_OP_##letter

/* `Element` is the type that C computes in, and `Declared` the header's. */
#define EVERY_TYPE(X, Element, Declared, type, compute) \
    Element a[ALL], b[ALL], c[ALL], result[ALL], alpha = 2 + I, beta = 3; \
    for (int at = 0; at < ALL; at++) a[at] = small(), b[at] = small(), c[at] = small(); \
    const Declared *al = (void *)&alpha, *be = (void *)&beta, *const *array = pointers; \
    void *starts[] = {A, (Element *)A + SIZE, B, (Element *)B + SIZE, C, (Element *)C + SIZE}; \
    OK(falchionUpload(handle, pointers, starts, sizeof starts)); \
    GEMM(falchion##X##gemm(handle, OP(C), OP(N), M, N, K, al, A, LD, B, LD, be, C, LD), 1); \
    GEMM(falchion##X##gemmStridedBatched(handle, OP(C), OP(N), M, N, K, al, A, LD, SIZE, B, LD, SIZE, be, C, LD, SIZE, 2), 2); \
    GEMM(falchion##X##gemmBatched(handle, OP(C), OP(N), M, N, K, al, array, LD, array + 2, LD, be, (void *)(array + 4), LD, 2), 2); \
    GEMM(falchionGemmEx(handle, OP(C), OP(N), M, N, K, al, A, type, LD, B, type, LD, be, C, type, LD, compute, \
                        FALCHION_GEMM_DEFAULT), 1); \
    GEMM(falchionGemmStridedBatchedEx(handle, OP(C), OP(N), M, N, K, al, A, type, LD, SIZE, B, type, LD, SIZE, be, C, type, LD, \
                                      SIZE, 2, compute, FALCHION_GEMM_DEFAULT), 2); \
    GEMM(falchionGemmBatchedEx(handle, OP(C), OP(N), M, N, K, al, pointers, type, LD, (void *)(array + 2), type, LD, be, \
                               (void *)(array + 4), type, LD, 2, compute, FALCHION_GEMM_DEFAULT), 2); \
    CHECK(falchion##X##syrk(handle, LOWER, OP(N), M, K, al, A, LD, be, C, LD), 1, M, M, K, i >= j, \
          alpha * AT(a, i, l) * AT(a, j, l), beta * c[at]); \
    CHECK(falchionSyrkEx(handle, UPPER, OP(N), M, K, al, A, type, LD, be, C, type, LD), 1, M, M, K, i <= j, \
          alpha * AT(a, i, l) * AT(a, j, l), beta * c[at]); \
    CHECK(falchion##X##syr2k(handle, UPPER, OP(T), M, K, al, A, LD, B, LD, be, C, LD), 1, M, M, K, i <= j, \
          alpha * (AT(a, l, i) * AT(b, l, j) + AT(b, l, i) * AT(a, l, j)), beta * c[at]); \
    CHECK(falchion##X##symm(handle, FALCHION_SIDE_RIGHT, LOWER, M, N, al, A, LD, B, LD, be, C, LD), 1, M, N, N, 1, \
          alpha * AT(b, i, l) * (l >= j ? AT(a, l, j) : AT(a, j, l)), beta * c[at]); \
    CHECK(falchion##X##trmm(handle, FALCHION_SIDE_LEFT, UPPER, OP(C), FALCHION_DIAG_UNIT, M, N, al, A, LD, B, LD, C, LD), 1, \
          M, N, i + 1, 1, alpha * (l == i ? 1 : conj(AT(a, l, i))) * AT(b, l, j), 0); \
    CHECK(falchion##X##trmm(handle, FALCHION_SIDE_RIGHT, UPPER, OP(N), FALCHION_DIAG_NON_UNIT, M, N, al, A, LD, C, LD, C, LD), \
          1, M, N, j + 1, 1, alpha * AT(c, i, l) * AT(a, l, j), 0)

#define GEMM(call, batches) CHECK(call, batches, M, N, K, 1, alpha * conj(AT(a, l, i)) * AT(b, l, j), beta * c[at])

/* The last call has its scalars in device memory. */
#define COMPLEX_TYPE(X, Real) \
    Real two = 2, three = 3; \
    CHECK(falchion##X##herk(handle, LOWER, OP(C), M, K, &two, A, LD, &three, C, LD), 1, M, M, K, i >= j, \
          two * conj(AT(a, l, i)) * AT(a, l, j), three * (i == j ? creal(c[at]) : c[at])); \
    CHECK(falchion##X##hemm(handle, FALCHION_SIDE_LEFT, UPPER, M, N, al, A, LD, B, LD, be, C, LD), 1, M, N, M, 1, \
          alpha * (i == l ? creal(AT(a, i, i)) : i < l ? AT(a, i, l) : conj(AT(a, l, i))) * AT(b, l, j), beta * c[at]); \
    Real on_device[] = {2, 1, 3, 9}; \
    OK(falchionUpload(handle, scalars, on_device, sizeof on_device)); \
    OK(falchionSetPointerMode(handle, FALCHION_POINTER_MODE_DEVICE)); \
    CHECK(falchion##X##her2k(handle, UPPER, OP(N), M, K, scalars, A, LD, B, LD, (Real *)scalars + 2, C, LD), 1, M, M, K, i <= j, \
          alpha * AT(a, i, l) * conj(AT(b, j, l)) + conj(alpha) * AT(b, i, l) * conj(AT(a, j, l)), \
          three * (i == j ? creal(c[at]) : c[at])); \
    OK(falchionSetPointerMode(handle, FALCHION_POINTER_MODE_HOST))

static double complex small(void) { return rand() % 7 - 3 + I * (rand() % 7 - 3); }

static void singles(void) { EVERY_TYPE(S, float, float, FALCHION_R_32F, FALCHION_COMPUTE_32F); }

static void doubles(void) { EVERY_TYPE(D, double, double, FALCHION_R_64F, FALCHION_COMPUTE_64F); }

static void complexes(void) {
    EVERY_TYPE(C, float complex, falchionComplex, FALCHION_C_32F, FALCHION_COMPUTE_32F);
    COMPLEX_TYPE(C, float);
}

static void double_complexes(void) {
    EVERY_TYPE(Z, double complex, falchionDoubleComplex, FALCHION_C_64F, FALCHION_COMPUTE_64F);
    COMPLEX_TYPE(Z, double);
}

/* 2 * 3 * 3 in halves, each time added to C. Then the same bits as bfloat16, which are 32. */
static void halves(void) {
    const falchionHalf one = 0x3c00, two = 0x4000, three = 0x4200, *const *array = pointers;
    falchionHalf half = 0;
    void *starts[] = {A, C};
    OK(falchionUpload(handle, pointers, starts, sizeof starts));
    OK(falchionUpload(handle, A, &three, 2));
    OK(falchionUpload(handle, C, &half, 2));
    OK(falchionHgemm(handle, OP(N), OP(N), 1, 1, 1, &two, A, 1, A, 1, &one, C, 1));
    OK(falchionHgemmStridedBatched(handle, OP(N), OP(N), 1, 1, 1, &two, A, 1, 0, A, 1, 0, &one, C, 1, 0, 1));
    OK(falchionHgemmBatched(handle, OP(N), OP(N), 1, 1, 1, &two, array, 1, array, 1, &one, (void *)(array + 1), 1, 1));
    OK(falchionDownload(handle, &half, C, 2));
    REQUIRE(half == 0x52c0);

    float alpha = 2, beta = 0, single;
    OK(falchionSyrkEx(handle, LOWER, OP(N), 1, 1, &alpha, A, FALCHION_R_16BF, 1, &beta, C, FALCHION_R_32F, 1));
    OK(falchionDownload(handle, &single, C, 4));
    REQUIRE(single == 2048);
}

static void settings(void) {
    falchionStream_t stream = (falchionStream_t)1;
    falchionPointerMode_t mode;
    falchionMath_t math;
    OK(falchionSetStream(handle, NULL));
    OK(falchionSetMathMode(handle, FALCHION_SPLIT_F32_MATH));
    OK(falchionGetStream(handle, &stream));
    OK(falchionGetPointerMode(handle, &mode));
    OK(falchionGetMathMode(handle, &math));
    REQUIRE(!stream && mode == FALCHION_POINTER_MODE_HOST && math == FALCHION_SPLIT_F32_MATH);
    singles();
    doubles();
}

static void failures(void) {
    const double one = 1, zero = 0;
    const falchionDoubleComplex *z = scalars;
    FAILS(falchionDgemm(handle, OP(T), OP(N), 2, 2, 3, &one, A, 2, B, 3, &one, C, 2), INVALID_VALUE,
          "falchionDgemm: lda is 2, but must be at least 3");
    FAILS(falchionDsyrk(handle, 2, OP(N), 2, 2, &one, A, 2, &one, C, 2), INVALID_VALUE, "uplo is 2");
    FAILS(falchionZherk(handle, LOWER, OP(T), 2, 2, &one, A, 2, &one, C, 2), INVALID_VALUE, "must be N or C");
    FAILS(falchionZsyrk(handle, LOWER, OP(N), -1, 2, z, A, 2, z, C, 2), INVALID_VALUE, "n is -1");
    FAILS(falchionDsyrk(handle, LOWER, OP(N), 2, 2, NULL, A, 2, &one, C, 2), INVALID_VALUE, "alpha is null");
    FAILS(falchionDsyrk(handle, LOWER, OP(N), 2, 2, &one, NULL, 2, &one, C, 2), INVALID_VALUE, "A is null");
    FAILS(falchionDsyrk(NULL, LOWER, OP(N), 2, 2, &one, A, 2, &one, C, 2), NOT_INITIALIZED, "handle");
    FAILS(falchionDsyrk(handle, LOWER, OP(N), INT64_MAX, 2, &one, A, INT64_MAX, &one, C, INT64_MAX), INVALID_VALUE, "matrix");
    FAILS(falchionDgemm(handle, OP(N), OP(N), 1, 1, INT64_MAX, &one, A, 1, B, INT64_MAX, &one, C, 1), NOT_SUPPORTED, "limit");
    FAILS(falchionDgemmStridedBatched(handle, OP(N), OP(N), 2, 2, 2, &one, A, 2, 0, B, 2, 0, &one, C, 2, 1, 2), INVALID_VALUE,
          "overlap");
    FAILS(falchionSyrkEx(handle, LOWER, OP(N), 2, 2, &one, A, 3, 2, &one, C, 0, 2), NOT_SUPPORTED, "Atype is 3");
    FAILS(falchionSetMathMode(handle, 5), INVALID_VALUE, "mode is 5");
    FAILS(falchionUpload(handle, scalars, z, 65), INVALID_VALUE, "has 64");
    FAILS(falchionFree(handle, (char *)A + 1), INVALID_VALUE, "falchionMalloc");
    FAILS(falchionMalloc(handle, &B, SIZE_MAX / 4), ALLOC_FAILED, "memory");
    REQUIRE(!strcmp(falchionGetStatusString(FALCHION_STATUS_SUCCESS), "success"));
    OK(falchionDsyrk(handle, LOWER, OP(N), 2, 2, &zero, NULL, 2, &zero, C, 2));
    OK(falchionDgemm(handle, OP(N), OP(N), 0, 2, 2, &one, NULL, 1, NULL, 2, &one, NULL, 1));
}

int main(void) {
    OK(falchionCreate(&handle));
    void **memory[] = {&A, &B, &C, &pointers, &scalars};
    for (int at = 0; at < 5; at++) OK(falchionMalloc(handle, memory[at], at < 3 ? ALL * sizeof(double complex) : 64));
    singles();
    doubles();
    complexes();
    double_complexes();
    halves();
    settings();
    failures();
    OK(falchionFree(handle, A));
    OK(falchionDestroy(handle));
    puts("all passed");
    return 0;
}
