#include "sim/journal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "sim/simulation.h"

enum { HALF = JOURNAL_LINES / 2 };

static size_t place_of(size_t number)
{
    return number < HALF ? number : HALF + number % HALF;
}

__attribute__((format(printf, 2, 0))) static void add_line(const struct twill_host *host,
                                                           const char *format, va_list arguments)
{
    struct journal *const journal = host->simulation->journal;
    if (!journal)
        return;
    const int64_t elapsed = host->simulation->now - SIMULATION_EPOCH;
    char *const line = journal->lines[place_of(journal->count++)];
    const int saved = errno;
    const int size =
        snprintf(line, JOURNAL_LINE_ROOM, "%5" PRId64 ".%06" PRId64 " s  %s: ", elapsed / TWILL_SEC,
                 elapsed % TWILL_SEC / TWILL_US, host->name);
    (void)vsnprintf(line + size, (size_t)(JOURNAL_LINE_ROOM - size), format, arguments);
    errno = saved;
    /* A file's name, say, must not pass for a line of its own. */
    for (char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
    }
    if (journal->is_live)
        log_line("%s", line);
}

void journal_note(const struct twill_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(host, format, arguments);
    va_end(arguments);
}

void twill_simulation_note(const char *format, ...)
{
    const struct twill_host *const host = twill_host_self();
    va_list arguments;
    va_start(arguments, format);
    if (host)
        add_line(host, format, arguments);
    va_end(arguments);
}

void journal_log(const struct journal *journal)
{
    for (size_t number = 0; number < journal->count; number++) {
        if (number == HALF && journal->count > JOURNAL_LINES) {
            log_line("    ... %zu more ...", journal->count - JOURNAL_LINES);
            number = journal->count - HALF;
        }
        log_line("%s", journal->lines[place_of(number)]);
    }
}
