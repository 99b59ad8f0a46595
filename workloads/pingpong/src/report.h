/* Rank 0's table and JUnit file. Until report_finish the file holds an error, so it is not
 * green however the process dies. */
#ifndef REPORT_H
#define REPORT_H

#include "measure.h"
#include "options.h"

void report_start(const struct options *options);
/* For a forked rank 1, which must leave the file to its parent. */
void report_disown(void);

void report_heading(const char *memory_name);
void report_result(const struct result *result);
void report_abort(const char *reason);
void report_finish(void);

#endif
