/* Preloaded by mpirun-two-nodes, since a container may neither set its name nor add an interface. */
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With a domain, since PRRTE's daemons crash unless each node has a second name. */
int gethostname(char *name, size_t size) {
  snprintf(name, size, "%s.invalid", getenv("PRETENDED_NODE"));
  return 0;
}

/* A daemon on another node will not talk over a loopback interface, so none is shown as such. */
int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);

  int result = syscall(SYS_ioctl, descriptor, request, argument);
  if (result == 0 && request == SIOCGIFFLAGS) {
    ((struct ifreq *)argument)->ifr_flags &= ~IFF_LOOPBACK;
  }
  return result;
}
