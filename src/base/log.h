/* What twill has to say: reports, and the last word before an abort. */
#ifndef TWILL_BASE_LOG_H
#define TWILL_BASE_LOG_H

#include "base/compiler.h"

/* Receives one report, without a final newline. */
typedef void (*log_sink)(const char *text);

/* NULL restores the default, which writes to stderr. */
void log_set_sink(log_sink sink);
void log_text(const char *text);
/* For one short line; a longer one is cut. */
COLD PRINTF_LIKE(1, 2) void log_line(const char *format, ...);

/* Misuse that cannot be returned: writes to stderr, whatever the sink, and aborts. */
COLD NORETURN void fatal(const char *message);

/* Safe in a signal handler. */
void log_to_stderr(const char *text);

#endif
