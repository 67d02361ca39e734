/* errno, and the text of an error. */
#include <limits.h>
#include <string.h>

#include <twill/base.h>
#include <twill/version.h>

#include "base/compiler.h"

/* Without the barrier, link-time optimization would infer `const`, and reuse it after a switch. */
NOINLINE int *twill_errno_location(void)
{
    __asm__ volatile("" ::: "memory");
    return __errno_location();
}

const char *twill_strerror(int error)
{
    /* Unlike strerror, strerrordesc_np never formats into a buffer that belongs to the thread. */
    const char *text = error == INT_MIN ? NULL : strerrordesc_np(error < 0 ? -error : error);
    return text ? text : "Unknown error";
}
