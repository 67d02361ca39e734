#include "base/check.h"

#include <stdio.h>

#include "base/log.h"

void check_failed(const char *condition, const char *file, int line)
{
    char message[320];
    (void)snprintf(message, sizeof message, "%s:%d: %s is false, which is a bug in twill", file,
                   line, condition);
    fatal(message);
}

/* Out of line, so that no caller keeps the thread-local's address across a switch. */
NOINLINE int check_no_switch_add(int change)
{
    static _Thread_local int open_sections;
    return open_sections += change;
}
