/* The process's trace file: a JSON array, complete after every append. Callers hold one lock. */
#ifndef TWILL_TRACE_TRACE_FILE_H
#define TWILL_TRACE_TRACE_FILE_H

#include "inspect/text.h"

/* Only the first call opens a file. False if that cannot be written. */
bool trace_file_open(const char *path);
void trace_file_reset_after_fork(void);

/* Each of the `events` starts with a comma. False once the file is full, which drops them. */
bool trace_file_append(const struct text *events);

#endif
