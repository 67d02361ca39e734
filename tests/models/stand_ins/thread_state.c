/* Stands in for what follows a fiber: no model throws, or changes a floating-point mode. */
#include "arch/fp_modes.h"
#include "os/exceptions.h"

void fp_modes_set(fp_modes modes)
{
    (void)modes;
}

void exceptions_take(struct exception_watch *watch, struct saved_exceptions *out)
{
    static const struct exception_record none;
    *watch = (struct exception_watch){&none, tls_generation(), 0};
    out->count = 0;
}

void exceptions_restore(const struct saved_exceptions *saved)
{
    (void)saved;
}

void exceptions_find_runtimes(void)
{
}

void exceptions_notice_loads(void)
{
}

void exceptions_update_watch(struct exception_watch *watch)
{
    (void)watch;
}
