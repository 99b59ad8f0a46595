/* watch BASH FOLDER COMMAND...: runs the command, and sees each compiler that it starts.
 *
 * ptrace sees a program whatever its path or environment. A compiler that ends is held until
 * record.sh has read what it compiled, so that make cannot change or remove those files first.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arguments.h"
#include "debuggers.h"
#include "reads.h"

#define FOLLOW_CHILDREN \
    (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)
#define HOLD_AT_EXIT (PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/* Matched against the file that runs, so `cc`, a link or a wrapper script makes no difference. */
static const char TOOLS[] =
    "[/-](s?ccache|cc|gcc|g\\+\\+|c\\+\\+|gfortran|(amd)?clang(\\+\\+)?|(amd)?flang(-new)?|nvcc"
    "|nvc|nvc\\+\\+|nvfortran|icc|icpc|icx|icpx|ifx|ifort|ar|ld(\\.[a-z]+)?|lld)"
    "(-[0-9.]+)?(-posix|-win32)?$";

static const char MAKES[] = "/(g?make|ninja)$";

static const char *bash, *folder;
static regex_t tools, makes;
static int instruments;
static long steps;
static struct hold { pid_t tool, recorder; struct hold *next; } *holds;

static const char *in_folder(const char *name)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void give_up(const char *reason)
{
    FILE *file;
    int cause = errno;

    if ((file = fopen(in_folder("unwatched"), "w"))) {
        fprintf(file, "%s: %s\n", reason, strerror(cause));
        fclose(file);
    }
}

static pid_t start_script(const char *name, pid_t tool, long status, int output)
{
    char path[PATH_MAX], pid[24], ending[24], number[24];
    pid_t child;

    snprintf(path, sizeof path, "%s/tools/%s", folder, name);
    snprintf(pid, sizeof pid, "%d", tool);
    snprintf(ending, sizeof ending, "%ld", status);
    snprintf(number, sizeof number, "%ld", ++steps);
    if ((child = fork()) == 0) {
        int nothing = open("/dev/null", O_RDWR);
        dup2(nothing, 0);
        dup2(output < 0 ? nothing : output, 1);
        dup2(nothing, 2);
        execl(bash, bash, "-p", path, pid, ending, number, (char *)NULL);
        _exit(127);
    }
    if (child < 0)
        give_up("the watcher could not start a script");
    return child;
}

/* What a program of the build's own writes is stale, unless it runs again when it has changed. */
static void note_run(const char *program)
{
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof path, "%s/steps/%ld", folder, ++steps);
    if ((file = fopen(path, "w"))) {
        fprintf(file, "output\t%s's output\nobject\t%s\n", program, program);
        fclose(file);
    }
}

static void add_coverage_flags(pid_t tool)
{
    char flags[1024];
    ssize_t size = 0, part;
    int ends[2];

    if (pipe(ends))
        return;
    start_script("coverage-flags.sh", tool, 0, ends[1]);
    close(ends[1]);
    while ((part = read(ends[0], flags + size, sizeof flags - size)) > 0)
        size += part;
    close(ends[0]);
    if (size)
        append_arguments(tool, flags, size);
}

static void restat(pid_t make)
{
    pid_t script;

    if (!access(in_folder("restat"), F_OK) && (script = start_script("restat.sh", make, 0, -1)) > 0)
        waitpid(script, NULL, 0);
}

static void on_exec(pid_t pid)
{
    char link[64], program[PATH_MAX] = "";
    long options = FOLLOW_CHILDREN;

    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (readlink(link, program, sizeof program - 1) > 0 && !regexec(&tools, program, 0, NULL, 0)) {
        options = HOLD_AT_EXIT;
        if (instruments)
            add_coverage_flags(pid);
    } else if (!regexec(&makes, program, 0, NULL, 0)) {
        restat(pid);
    } else if (strncmp(program, "/usr/", 5) && strncmp(program, "/bin/", 5)) {
        note_run(program);
    }
    if (options == FOLLOW_CHILDREN && (calls_ptrace(link) || preloads_a_sanitizer(pid))) {
        ptrace(PTRACE_DETACH, pid, 0L, 0L);
        return;
    }
    ptrace(PTRACE_SETOPTIONS, pid, 0L, options);
    ptrace(PTRACE_CONT, pid, 0L, 0L);
}

static void hold(pid_t tool)
{
    struct hold *entry = malloc(sizeof *entry);
    unsigned long status = 1;

    ptrace(PTRACE_GETEVENTMSG, tool, 0L, &status);
    if (!entry || (entry->recorder = start_script("record.sh", tool, status, -1)) < 0) {
        ptrace(PTRACE_CONT, tool, 0L, 0L);
        return;
    }
    entry->tool = tool;
    entry->next = holds;
    holds = entry;
}

static void release(pid_t recorder)
{
    struct hold **place = &holds, *entry;

    while (*place && (*place)->recorder != recorder)
        place = &(*place)->next;
    if ((entry = *place)) {
        ptrace(PTRACE_CONT, entry->tool, 0L, 0L);
        *place = entry->next;
        free(entry);
    }
}

static void on_stop(pid_t pid, int event, long signal_number)
{
    if (event == PTRACE_EVENT_EXEC)
        on_exec(pid);
    else if (event == PTRACE_EVENT_EXIT)
        hold(pid);
    else if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
        ptrace(PTRACE_LISTEN, pid, 0L, 0L); /* stopped by job control, and stays so */
    else
        ptrace(PTRACE_CONT, pid, 0L, event ? 0L : signal_number);
}

static pid_t start_traced(char **command)
{
    int gate[2];
    char nothing;
    pid_t child;

    if (pipe(gate) || (child = fork()) < 0)
        return -1;
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], &nothing, 1) == 0 && close(gate[0]) == 0)
            execvp(command[0], command);
        _exit(127);
    }
    if (ptrace(PTRACE_SEIZE, child, 0L, (long)FOLLOW_CHILDREN))
        give_up("the system does not allow ptrace");
    close(gate[0]);
    close(gate[1]);
    return child;
}

int main(int count, char **words)
{
    pid_t command, pid;
    int status;

    if (count < 4) /* start.sh asks whether this program runs at all */
        return 0;
    bash = words[1];
    folder = words[2];
    instruments = access(in_folder("coverage"), F_OK) == 0;
    watch_inputs(in_folder("inputs"));
    regcomp(&makes, MAKES, REG_EXTENDED | REG_NOSUB);
    regcomp(&tools, TOOLS, REG_EXTENDED | REG_NOSUB);
    if ((command = start_traced(words + 3)) < 0) {
        give_up("the watcher could not start");
        execvp(words[3], words + 3);
        return 127;
    }
    /* What a script sends to its whole process group is not meant for the watcher. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    while ((pid = waitpid(-1, &status, __WALL)) > 0) {
        if (WIFSTOPPED(status))
            on_stop(pid, status >> 16, WSTOPSIG(status));
        else if (pid != command)
            release(pid);
        else
            break;
    }
    if (pid != command)
        return 127;
    note_unread(in_folder("unread"));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
