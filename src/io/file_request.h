/*
 * A call on a file or a path, described so that either the kernel or a simulated disk can serve it.
 *
 * A simulated disk supplies three things:
 *  - `open` in struct io_environment. It must open directories too, as they are synced by handle.
 *  - `serve_path` there, for the PATH_ requests.
 *  - A file_server for the FILE_ requests. Its `open` makes a handle with twill_io_new, giving no
 *    entry that reads or writes, and then passes it to io_serve_as_file.
 *
 * A request has had its arguments checked and has been through wait_enter. The server returns what
 * the system call would, and may wait. Reads and writes at the position come one at a time; all
 * others come as they are made. Only FILE_READ, FILE_WRITE and FILE_LOCK come with TWILL_NOWAIT,
 * and must not switch then. twill_transfer and twill_sendfile give -ENOTSUP for such a handle.
 */
#ifndef TWILL_IO_FILE_REQUEST_H
#define TWILL_IO_FILE_REQUEST_H

#include <twill/file.h>

#include "io/reactor/operation.h"

enum file_verb {
    /* vector, count, at (or AT_FILE_POSITION). Buffers may be empty, and the count may be 0. */
    FILE_READ,
    FILE_WRITE,
    FILE_SYNC,
    FILE_SYNC_DATA,
    FILE_ALLOCATE, /* flags, at >= 0, length > 0 */
    FILE_TRUNCATE, /* length >= 0 */
    FILE_STAT,     /* status */
    /*
     * flags: LOCK_SH, LOCK_EX or LOCK_UN. It is one try, as with LOCK_NB: a conflict gives
     * -EWOULDBLOCK, and leaves the handle with no lock. The caller does the waiting.
     */
    FILE_LOCK,
    FILE_COPY_ACCESS, /* takes the owner and permissions of `path`, which `status` describes */

    PATH_TRUNCATE,  /* path, length >= 0 */
    PATH_STAT,      /* path, status */
    PATH_RENAME,    /* path, new_path, flags: 0, RENAME_NOREPLACE or RENAME_EXCHANGE */
    PATH_LINK,      /* path, new_path */
    PATH_UNLINK,    /* path */
    PATH_MKDIR,     /* path, mode */
    PATH_RMDIR,     /* path */
    PATH_LIST,      /* path, listing: after its last wait, calls listing_add of io/file/listing.h */
    PATH_READ_LINK, /* path, text of PATH_MAX bytes; never sent to a simulated disk */
};

struct file_request {
    enum file_verb verb;
    int flags;
    mode_t mode;
    int count;
    const char *path;
    union {
        const struct iovec *vector;
        const char *new_path;
        struct stat *status;
        struct listing *listing;
        char *text;
    };
    off_t at;
    off_t length;
};

/* `state` is what twill_io_new was given. */
typedef ssize_t file_server(void *state, const struct file_request *request, twill_time deadline);

void io_serve_as_file(twill_io *io, file_server *server);

#endif
