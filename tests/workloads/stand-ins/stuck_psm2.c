/* A send that waits for ever, as PSM2's does for room in the queue of a rank that has died. */
#include <unistd.h>

int psm2_mq_isend(void) { for (;;) pause(); }
