#include "failure.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "report.h"

static unsigned patience;
static char how_long[64];
static const char *volatile stage;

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
    /* One write, since both ranks may give up together; printf is not for signal handlers. */
    char words[256];
    char *end = stpcpy(stpcpy(stpcpy(words, how_long), stage), "; is the other rank running?\n");
    ssize_t written = write(STDERR_FILENO, words, (size_t)(end - words));
    (void)written;
    _exit(1);
}

void watchdog_start(unsigned seconds, const char *doing)
{
    patience = seconds;
    snprintf(how_long, sizeof how_long, "pingpong: no progress for %u s (--timeout) while ", seconds);
    signal(SIGALRM, give_up);
    watchdog_feed(doing);
}

void watchdog_feed(const char *doing)
{
    stage = doing;
    alarm(patience);
}
