#include <stdio.h>
#include <string.h>

float saxpy_on_host(float a, float x, float y);
float saxpy_on_device(float a, float x, float y);

int main(int argc, char **argv) {
  int on_device = argc > 1 && !strcmp(argv[1], "device");
  float result = (on_device ? saxpy_on_device : saxpy_on_host)(2, 3, 4);
  if (result == 10) return 0;
  fprintf(stderr, "error: expected 10, not %g\n", result);
  return 1;
}
