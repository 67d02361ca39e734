/* The process's trace file: a JSON array, which is complete after every append. */
#ifndef TWILL_TRACE_TRACE_FILE_H
#define TWILL_TRACE_TRACE_FILE_H

#include "inspect/text.h"

/* Opens what TWILL_TRACE names, the first time. False if it is not set, or cannot be written. */
bool trace_file_open(void);

/* Each of the `events` starts with a comma. False once the file is full, which drops them. */
bool trace_file_append(const struct text *events);

#endif
