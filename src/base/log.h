/* What twill has to say: reports, and the last word before an abort. */
#ifndef TWILL_BASE_LOG_H
#define TWILL_BASE_LOG_H

#include "base/compiler.h"

/* One report, without a final newline, for the program's log hook or else stderr. */
void log_text(const char *text);
/* For one short line; a longer one is cut. */
COLD PRINTF_LIKE(1, 2) void log_line(const char *format, ...);

/* Misuse that cannot be returned: writes to stderr, whatever the hook, and aborts. */
COLD NORETURN void fatal(const char *message);

/* Safe in a signal handler. */
void log_to_stderr(const char *text);

#endif
