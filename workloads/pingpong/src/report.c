#include "report.h"

#include <stdio.h>
#include <unistd.h>

#include "failure.h"
#include "junit.h"
#include "system.h"

static const char unfinished[] = "the run was killed or timed out before its end";

static const char *junit_path, *layer_name;
static FILE *table;
static struct result results[MAX_SIZES];
static size_t count;

static void save(const char *error)
{
    if (junit_path && !write_junit(junit_path, layer_name, results, count, error))
        fail("cannot write %s: %m", junit_path);
}

static void flush_table(void)
{
    if (fflush(table) != 0)
        fail("cannot write to standard output: %m");
}

void report_start(const struct options *options)
{
    junit_path = options->junit;
    layer_name = options->layer;
    save(unfinished);
    /* UCX logs to standard output, which is for the table alone. */
    table = fdopen(dup(STDOUT_FILENO), "w");
    if (!table || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        fail("cannot write to standard output: %m");
}

void report_disown(void)
{
    junit_path = NULL;
}

void report_heading(const char *memory_name)
{
    fprintf(table, "# pingpong: layer %s, %s memory, system %s\n", layer_name, memory_name,
            this_system.name);
    fprintf(table, "# bytes latency_us bandwidth_MB/s\n");
    flush_table();
}

void report_result(const struct result *result)
{
    results[count++] = *result;
    if (result->mismatch[0])
        fprintf(stderr, "pingpong: payload mismatch at %zu bytes: %s\n", result->size,
                result->mismatch);
    else
        fprintf(table, "%-10zu %12.3f %14.4f\n", result->size, result->latency_us,
                result->bandwidth_mb_s);
    flush_table();
    save(unfinished);
}

void report_abort(const char *reason)
{
    if (junit_path)
        write_junit(junit_path, layer_name, results, count, reason);
}

void report_finish(void)
{
    save(NULL);
}
