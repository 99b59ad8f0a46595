/* Polling that leaves the core to the other rank, should they share one. */
#ifndef BACKOFF_H
#define BACKOFF_H

#include <stdbool.h>

/* Seconds on a monotonic clock. */
double now(void);

/* Call after each poll that found nothing, with a count that began at 0 for this wait.
 * True now and then in a long wait: the time to see whether the other rank still lives. */
bool back_off(unsigned long *polls);

#endif
