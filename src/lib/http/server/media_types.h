/* What kind of content a file or a response has. */
#ifndef TWILL_HTTP_SERVER_MEDIA_TYPES_H
#define TWILL_HTTP_SERVER_MEDIA_TYPES_H

#include <stdbool.h>

/* The Content-Type for a path's extension, in any letter case. */
const char *media_type_of(const char *path);

/* Whether gzip suits this Content-Type, which may have parameters. */
bool media_type_compresses(const char *type);

#endif
