#include <stdio.h>

int first(void);
int second(void) __attribute__((weak));

int main(void) {
  int error = first();
  if (!error && second) error = second();
  printf("%d\n", error);
  return error != 0;
}
