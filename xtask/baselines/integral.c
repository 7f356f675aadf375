/* Sums the benchmark formula over [1, 1000] by the midpoint rule, as a C programmer would.
 *
 * `cargo xtask kernel` builds it and runs it with one argument, the depth. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double FROM = 1, TO = 1000;

/* The index is an int because only AVX-512 converts wider integers in vectors. */
static const int MAX_DEPTH = 30;

static inline double formula(double x) {
    double cosine = cos(x);
    double wave = 0.5 * (cosine * cosine) * sin(sqrt(x));
    double damped = sin(3 * x) * exp(-x / 500);
    return wave + damped + log(1 + x * x) / x;
}

static double midpoint_sum(int count) {
    double width = (TO - FROM) / count;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int panel = 0; panel < count; panel++)
        total += formula(FROM + (panel + 0.5) * width);
    return total * width;
}

int main(int argc, char *argv[]) {
    int depth = argc == 2 ? atoi(argv[1]) : -1;
    if (depth < 0 || depth > MAX_DEPTH) {
        fprintf(stderr, "give one argument, a depth from 0 to %d\n", MAX_DEPTH);
        return 2;
    }
    printf("%.17g\n", midpoint_sum(1 << depth));
    return 0;
}
