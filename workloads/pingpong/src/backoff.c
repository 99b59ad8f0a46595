#include "backoff.h"

#include <sched.h>
#include <time.h>

enum { BUSY_POLLS = 32, POLLS_PER_CHECK = 256 };

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool back_off(unsigned long *polls)
{
    /* On a core of its own a yield returns at once, where a sleep would show in the figures. */
    if (++*polls > BUSY_POLLS)
        sched_yield();
    return *polls % POLLS_PER_CHECK == 0;
}
