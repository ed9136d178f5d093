/* Calls the library as Fortran does. The first call has too small a leading dimension. */

#include <math.h>
#include <stddef.h>
#include <stdio.h>

typedef const int *Int;
void dsyrk_(const char *, const char *, Int, Int, const double *, const double *, Int, const double *, double *, Int);
void dtrmm_(const char *, const char *, const char *, const char *, Int, Int, const double *, const double *, Int, double *, Int);

void xerbla_(const char *name, const int *position, size_t length) { printf("'%.*s' %d\n", (int)length, name, *position); }

int main(void) {
    const int one = 1, two = 2, three = 3;
    const double alpha = 1, zero = 0, x[] = {1, 2};
    double c[] = {NAN, NAN, -7, -8, NAN, -9}, b[] = {1, 10};
    dsyrk_("L", "N", &two, &one, &alpha, x, &one, &zero, c, &three);
    dsyrk_("lower", "no transpose", &two, &one, &alpha, x, &two, &zero, c, &three);
    dtrmm_("L", "L", "T", "U", &two, &one, &alpha, c, &three, b, &two);
    printf("%g %g %g %g %g %g, %g %g\n", c[0], c[1], c[2], c[3], c[4], c[5], b[0], b[1]);
    return 0;
}
