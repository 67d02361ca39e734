#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/atomic.h"

static ATOMIC(log_sink) current_sink;

void log_set_sink(log_sink sink)
{
    /* Pairs with log_text: the sink sees what was set up for it. */
    store_release(&current_sink, sink);
}

void log_to_stderr(const char *text)
{
    static const char prefix[] = "twill: ";
    /* One call, so that lines from several threads do not mix. */
    const struct iovec parts[] = {
        {(void *)(uintptr_t)prefix, sizeof prefix - 1},
        {(void *)(uintptr_t)text, strlen(text)},
        {(void *)(uintptr_t) "\n", 1},
    };
    const int saved = errno;
    while (writev(STDERR_FILENO, parts, (int)ARRAY_LENGTH(parts)) < 0 && errno == EINTR) {
    }
    errno = saved;
}

void log_text(const char *text)
{
    const log_sink sink = load_acquire(&current_sink);
    (sink ? sink : log_to_stderr)(text);
}

void log_line(const char *format, ...)
{
    char line[320];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_text(line);
}

void fatal(const char *message)
{
    log_to_stderr(message);
    abort();
}
