/* Sums a formula over [1, 1000] by the midpoint rule, as a C programmer would.
 *
 * `cargo xtask compare kernel` builds it with -DFORMULA=name, and runs it with the depth. It prints the
 * value and the seconds of CPU time that the sum took. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const double FROM = 1, TO = 1000;

/* The index is an int because only AVX-512 converts wider integers in vectors. */
static const int MAX_DEPTH = 30;

static inline double benchmark(double x) {
    double cosine = cos(x);
    double wave = 0.5 * (cosine * cosine) * sin(sqrt(x));
    double damped = sin(3 * x) * exp(-x / 500);
    return wave + damped + log(1 + x * x) / x;
}

static inline double polynomial(double x) {
    return 3 * pow(x, 5) - 2 * pow(x, 4) + pow(x, 3) / 7 - 5 * pow(x, 2) + 4 * x - 1;
}

static inline double gaussian(double x) {
    return exp(-pow(x - 400, 2) / (2 * 120 * 120)) / (120 * sqrt(2 * M_PI));
}

static inline double rational(double x) {
    return (pow(x, 2) + 3 * x + 1) / (pow(x, 3) + 2 * x + 5);
}

static inline double oscillating(double x) {
    return sin(5 * x) * cos(3 * x) * sin(2 * x + 1);
}

static inline double arctangent(double x) {
    return atan(x / 100) / (1 + x);
}

static inline double power(double x) {
    return pow(x, 1.7) / sinh(x / 100);
}

static inline double root(double x) {
    return sqrt(1 + x * x) / (1 + sqrt(x));
}

static inline double logarithm(double x) {
    return log(1 + x) * log(x) / x;
}

static double midpoint_sum(int count) {
    double width = (TO - FROM) / count;
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (int panel = 0; panel < count; panel++)
        total += FORMULA(FROM + (panel + 0.5) * width);
    return total * width;
}

int main(int argc, char *argv[]) {
    int depth = argc == 2 ? atoi(argv[1]) : -1;
    if (depth < 0 || depth > MAX_DEPTH) {
        fprintf(stderr, "give one argument, a depth from 0 to %d\n", MAX_DEPTH);
        return 2;
    }
    clock_t started = clock();
    double value = midpoint_sum(1 << depth);
    printf("%.17g %f\n", value, (double)(clock() - started) / CLOCKS_PER_SEC);
    return 0;
}
