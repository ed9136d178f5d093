/* Runs a GEMM and a SYRK, and checks every element of both.
 *
 *     cc example.c $(pkg-config --cflags --libs falchion) -o example
 *     ./example                             # on the GPU
 *     FALCHION_DEVICE=emulator ./example    # without one
 */

#include <falchion.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 130, K = 70 };

static void check(falchionStatus_t status) {
    if (status != FALCHION_STATUS_SUCCESS) {
        fprintf(stderr, "%s\n", falchionGetLastError());
        exit(1);
    }
}

/* Checks that C is A A^T, in its lower triangle or in both. Small integers make every sum exact. */
static void verify(const char *routine, const double *a, const double *c, int is_whole) {
    for (int column = 0; column < N; column++) {
        for (int row = 0; row < N; row++) {
            double expected = 0;
            for (int k = 0; k < K && (is_whole || row >= column); k++) expected += a[row + k * N] * a[column + k * N];
            if (c[row + column * N] != expected) {
                fprintf(stderr, "%s gave %g at (%d, %d), and not %g\n", routine, c[row + column * N], row, column, expected);
                exit(1);
            }
        }
    }
    printf("%s is right\n", routine);
}

int main(void) {
    static double a[N * K], c[N * N];
    for (int i = 0; i < N * K; i++) a[i] = rand() % 19 - 9;
    const double one = 1, zero = 0;

    /* Memory from cudaMalloc serves as well. */
    falchionHandle_t handle;
    void *A, *C;
    check(falchionCreate(&handle));
    check(falchionMalloc(handle, &A, sizeof a));
    check(falchionMalloc(handle, &C, sizeof c));
    check(falchionUpload(handle, A, a, sizeof a));

    check(falchionDsyrk(handle, FALCHION_FILL_MODE_LOWER, FALCHION_OP_N, N, K, &one, A, N, &zero, C, N));
    check(falchionDownload(handle, c, C, sizeof c));
    verify("SYRK", a, c, 0);

    check(falchionDgemm(handle, FALCHION_OP_N, FALCHION_OP_T, N, N, K, &one, A, N, A, N, &zero, C, N));
    check(falchionDownload(handle, c, C, sizeof c));
    verify("GEMM", a, c, 1);

    check(falchionDestroy(handle));
    return 0;
}
