/* The library's version, and the text of its errors. */
#ifndef TWILL_VERSION_H
#define TWILL_VERSION_H

#include <twill/base.h>

/** The version of these headers. */
#define TWILL_VERSION_MAJOR 0
#define TWILL_VERSION_MINOR 2
#define TWILL_VERSION_PATCH 0

TWILL_BEGIN_DECLS

/**
 * Returns the version of the library in use, such as "0.2.0".
 *
 * A shared library may be newer than the TWILL_VERSION_ macros that the program was built with.
 */
TWILL_API const char *twill_version(void);

/**
 * Returns English text for an error, given as a call returned it or as a positive errno value.
 *
 * The text is constant, so unlike strerror's it stays valid across a wait and on any thread.
 */
TWILL_API const char *twill_strerror(int error);

TWILL_END_DECLS

#endif
