/* The two ways in which a run ends early. */
#ifndef FAILURE_H
#define FAILURE_H

#define GONE "the other rank has gone"

/* Says why on standard error and in the JUnit file, and exits with status 1. */
void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

/* From now on the process exits with status 1 once `seconds` pass without watchdog_feed, and
 * says what it was `doing`, which must be a constant. */
void watchdog_start(unsigned seconds, const char *doing);
void watchdog_feed(const char *doing);

#endif
