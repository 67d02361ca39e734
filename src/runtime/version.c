#include <twill/version.h>

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED_AND_DOTTED(major, minor, patch) DOTTED(major, minor, patch)

const char *twill_version(void)
{
    return EXPANDED_AND_DOTTED(TWILL_VERSION_MAJOR, TWILL_VERSION_MINOR, TWILL_VERSION_PATCH);
}
