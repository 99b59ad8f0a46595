#include "junit.h"

#include <stdio.h>
#include <string.h>

/* Paths and libraries' messages need not be UTF-8, so only printable ASCII is kept. */
static void write_text(FILE *file, const char *text)
{
    for (; *text; text++)
        if (strchr("<>&\"", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text >= ' ' && *text <= '~' ? *text : '?', file);
}

static void open_case(FILE *file, const char *layer, const char *name, double seconds)
{
    fputs("    <testcase classname=\"pingpong.", file);
    write_text(file, layer);
    fprintf(file, "\" name=\"%s\" time=\"%.3f\">\n", name, seconds);
}

static void write_problem(FILE *file, const char *element, const char *message)
{
    fprintf(file, "      <%s message=\"", element);
    write_text(file, message);
    fputs("\"/>\n", file);
}

static void write_result(FILE *file, const char *layer, const struct result *result)
{
    char name[32];
    snprintf(name, sizeof name, "%zu bytes", result->size);
    open_case(file, layer, name, result->seconds);
    if (result->mismatch[0])
        write_problem(file, "failure", result->mismatch);
    else
        fprintf(file, "      <system-out>%.3f us, %.4f MB/s, %zu messages verified</system-out>\n",
                result->latency_us, result->bandwidth_mb_s, result->verified);
    fputs("    </testcase>\n", file);
}

bool write_junit(const char *path, const char *layer, const struct result *results, size_t count,
                 const char *error)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    size_t failures = 0, errors = error != NULL;
    for (size_t index = 0; index < count; index++)
        failures += results[index].mismatch[0] != '\0';

    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", file);
    fprintf(file, "  <testsuite name=\"pingpong\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
            count + errors, failures, errors);
    for (size_t index = 0; index < count; index++)
        write_result(file, layer, &results[index]);
    if (error) {
        open_case(file, layer, "run", 0);
        write_problem(file, "error", error);
        fputs("    </testcase>\n", file);
    }
    fputs("  </testsuite>\n</testsuites>\n", file);
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}
