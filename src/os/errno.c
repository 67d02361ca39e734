#include <twill/base.h>

#include "base/compiler.h"

/* The barrier keeps link-time optimisation from finding out that this is as const as what it calls.
 */
NOINLINE int *twill_errno_location(void)
{
    __asm__ volatile("" ::: "memory");
    return __errno_location();
}
