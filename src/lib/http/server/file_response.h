/* Answering with a file that is open: its validators, and the part that the request asks for. */
#ifndef TWILL_HTTP_SERVER_FILE_RESPONSE_H
#define TWILL_HTTP_SERVER_FILE_RESPONSE_H

#include <sys/stat.h>

#include <twill/http.h>

struct open_file {
    twill_io *io;
    struct stat status;
};

/* `file` is a regular one. `cache_control` is a valid value, or "" for none. */
int response_send_file(twill_http_request *request, const struct open_file *file, const char *type,
                       const char *cache_control);

#endif
