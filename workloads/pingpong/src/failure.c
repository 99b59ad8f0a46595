#include "failure.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

static unsigned patience;
static char last_words[128];

void fail(const char *format, ...)
{
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    fprintf(stderr, "pingpong: %s\n", reason);
    report_abort(reason);
    /* Not exit: a transport's exit handlers may wait for a rank that is gone. */
    _exit(1);
}

/* The JUnit file needs no touching here: it holds an error until the run has ended well. */
static void give_up(int signal_number)
{
    (void)signal_number;
    ssize_t written = write(STDERR_FILENO, last_words, strlen(last_words));
    (void)written;
    _exit(1);
}

void watchdog_start(unsigned seconds)
{
    patience = seconds;
    snprintf(last_words, sizeof last_words,
             "pingpong: no progress for %u s (--timeout); is the other rank running?\n", seconds);
    signal(SIGALRM, give_up);
    watchdog_feed();
}

void watchdog_feed(void)
{
    alarm(patience);
}
