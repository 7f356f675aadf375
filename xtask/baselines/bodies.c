// Moves 64 bodies under gravity for as many steps as its argument says, and prints where the first ends.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODIES = 64 };

static double place[BODIES][3], speed[BODIES][3];

int main(int argc, char **argv) {
  for (int body = 0; body < BODIES; body++)
    for (int axis = 0; axis < 3; axis++) place[body][axis] = (body * body * (axis + 3) + body) % 67;
  for (long steps = argc > 1 ? atol(argv[1]) : 0; steps--;) {
    for (int a = 0; a < BODIES; a++)
      for (int b = 0; b < a; b++) {
        double x = place[a][0] - place[b][0], y = place[a][1] - place[b][1], z = place[a][2] - place[b][2];
        double square = x * x + y * y + z * z + 0.01, pull = 0.001 / (square * sqrt(square));
        speed[a][0] -= x * pull, speed[a][1] -= y * pull, speed[a][2] -= z * pull;
        speed[b][0] += x * pull, speed[b][1] += y * pull, speed[b][2] += z * pull;
      }
    for (int body = 0; body < BODIES; body++)
      for (int axis = 0; axis < 3; axis++) place[body][axis] += 0.001 * speed[body][axis];
  }
  printf("%.17g\n", place[0][0]);
}
