#include <twill/version.h>

#include <limits.h>
#include <string.h>

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED_AND_DOTTED(major, minor, patch) DOTTED(major, minor, patch)

const char *twill_version(void)
{
    return EXPANDED_AND_DOTTED(TWILL_VERSION_MAJOR, TWILL_VERSION_MINOR, TWILL_VERSION_PATCH);
}

const char *twill_strerror(int error)
{
    /* Unlike strerror, strerrordesc_np never formats into a buffer that belongs to the thread. */
    const char *text = error == INT_MIN ? NULL : strerrordesc_np(error < 0 ? -error : error);
    return text ? text : "Unknown error";
}
