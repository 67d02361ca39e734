/*
 * Static files, with types, validators, preconditions and ranges. Part of <twill/http.h>.
 *
 * Only regular files are sent. A name that is missing, hidden or outside the root gets 404, and a
 * file that may not be read 403.
 */
#ifndef TWILL_HTTP_FILES_H
#define TWILL_HTTP_FILES_H

#include <twill/http_server.h>

TWILL_BEGIN_DECLS

/** How to serve files. Write TWILL_HTTP_FILE_OPTIONS(.cache_control = "max-age=3600"). */
typedef struct twill_http_file_options {
    size_t size;
    const char *type;          /* the Content-Type; default: by the name's extension */
    const char *cache_control; /* unless the response has one; default "no-cache", "" for none */
    const char *index;         /* the file that stands for a folder; default "index.html" */
    unsigned show_hidden;      /* nonzero: serve names that start with a dot */
} twill_http_file_options;
#define TWILL_HTTP_FILE_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_file_options, __VA_ARGS__)

/**
 * Adds GET routes that serve the folder `root` under a prefix, such as "/static" or "/". The folder
 * is looked up by name for each request. `options` may be NULL, and all text is copied.
 *
 * It fails as twill_http_route does, and with -ENOENT, -ENOTDIR or -EACCES for the root.
 */
TWILL_API int twill_http_route_files(twill_http_server *server, const char *prefix,
                                     const char *root, const twill_http_file_options *options);

/**
 * Answers with one file. `name` is relative to the folder `root`, and may come from the client. If
 * `root` is NULL, it is any path, and must not. `options` may be NULL.
 *
 * Returns 0 once it has answered, with whatever status. It fails as twill_http_respond does, with
 * the disk's error, and with -ENODATA if the file shrinks while it is sent.
 */
TWILL_API int twill_http_send_file(twill_http_request *request, const char *root, const char *name,
                                   const twill_http_file_options *options);

TWILL_END_DECLS

#endif
