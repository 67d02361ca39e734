/* What happened in a run, for the timeline of a failure. Most runs keep none. */
#ifndef TWILL_SIM_JOURNAL_H
#define TWILL_SIM_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>

struct twill_host;

enum { JOURNAL_LINES = 256, JOURNAL_LINE_ROOM = 200 };

/* It has no pointers, so a child process can fill it in. Zero is empty. */
struct journal {
    bool is_live; /* each line goes to the log at once */
    size_t count;
    char lines[JOURNAL_LINES][JOURNAL_LINE_ROOM]; /* the first half, and a ring of the latest */
};

/* For a fault, or what it led to. It does not switch, and costs next to nothing with no journal. */
void journal_note(const struct twill_host *host, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void journal_log(const struct journal *journal);

#endif
