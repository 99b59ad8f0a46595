#ifndef JUNIT_H
#define JUNIT_H

#include <stdbool.h>

#include "measure.h"

/* A case for each result, and one more that holds `error` unless that is NULL.
 * Returns false, with errno set, if the file could not be written. */
bool write_junit(const char *path, const char *layer, const struct result *results, size_t count,
                 const char *error);

#endif
