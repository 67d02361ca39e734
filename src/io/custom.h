/* Handles made by twill_io_new. */
#ifndef TWILL_IO_CUSTOM_H
#define TWILL_IO_CUSTOM_H

#include "io/file_request.h"
#include "io/handle.h"

struct custom_io {
    twill_io io;
    twill_io_ops ops; /* a copy of today's size */
    const twill_io_ops *given_ops;
    void *state;
    twill_io *below;
    file_server *serve_file;        /* NULL unless it is a simulated file */
    struct readiness own_readiness; /* for one with nothing below */
};

static inline const struct custom_io *custom_of(const twill_io *io)
{
    return (const struct custom_io *)(const void *)io;
}

/* The handle that has the readiness record, and the descriptor if there is one. */
static inline twill_io *io_lowest(twill_io *io)
{
    while (io->kind == IO_CUSTOM && custom_of(io)->below)
        io = custom_of(io)->below;
    return io;
}

/* What a call reports, given what its entry returned. */
static inline ssize_t custom_result(const twill_io *io, ssize_t result)
{
    return result <= 0 && io_is_aborted(io) ? -EBADF : result;
}

static inline bool io_is_served_file(const twill_io *io)
{
    return io->kind == IO_CUSTOM && custom_of(io)->serve_file;
}

ssize_t custom_serve_file(const twill_io *io, const struct file_request *request,
                          twill_time deadline);
void custom_abort(twill_io *io, bool reaches_below);
int custom_close(twill_io *io);

#endif
