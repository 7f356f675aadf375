// An ordinary C program: it iterates the logistic map, saves the orbit, and prints its Lyapunov exponent.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s RATE [STEPS]\n", argv[0]);
    return 2;
  }
  double rate = atof(argv[1]), x = 0.3, sum = 0;
  long steps = argc > 2 ? atol(argv[2]) : 1000000;

  FILE *orbit = fopen("orbit.csv", "w");
  for (long step = 0; step < steps; step++) {
    x = rate * x * (1 - x);
    sum += log(fabs(rate * (1 - 2 * x)));
    if (step < 100) fprintf(orbit, "%ld,%.17g\n", step, x);
  }
  fclose(orbit);

  // With --columns, the last line becomes columns of the table.
  printf("lyapunov=%.6f\n", sum / steps);
}
