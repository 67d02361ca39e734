#include "io/custom.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/options.h"
#include "core/sched/observe.h"

#define OLDEST_SIZE (offsetof(twill_io_ops, close) + sizeof(void *))

static_assert(offsetof(struct custom_io, io) == 0, "io_unref frees the whole");

int twill_io_new(twill_io **out, const twill_io_ops *ops, void *state, twill_io *below)
{
    twill_io_ops complete;
    if (!out || !ops || !options_read(&complete, sizeof complete, OLDEST_SIZE, ops))
        return -EINVAL;
    struct custom_io *const custom = memory_lines(sizeof *custom);
    if (!custom)
        return -ENOMEM;
    io_init(&custom->io, below ? below->fd : -1, IO_CUSTOM,
            below ? below->readiness : &custom->own_readiness);
    custom->ops = complete;
    custom->given_ops = ops;
    custom->state = state;
    custom->below = below;
    /* The readiness that they share may be in its memory. */
    if (below)
        io_ref(below);
    hook_object_created(custom, free);
    *out = &custom->io;
    return 0;
}

void *twill_io_state(const twill_io *io, const twill_io_ops *ops)
{
    const bool matches = io && io->kind == IO_CUSTOM && custom_of(io)->given_ops == ops;
    return matches ? custom_of(io)->state : NULL;
}

void twill_io_notify(twill_io *io)
{
    if (io)
        readiness_wake_all(io->readiness);
}

void io_serve_as_file(twill_io *io, file_server *server)
{
    container_of(io, struct custom_io, io)->serve_file = server;
}

ssize_t custom_serve_file(const twill_io *io, const struct file_request *request,
                          twill_time deadline)
{
    return custom_of(io)->serve_file(custom_of(io)->state, request, deadline);
}

void custom_abort(twill_io *io, bool reaches_below)
{
    const struct custom_io *const custom = custom_of(io);
    if (custom->ops.abort)
        custom->ops.abort(custom->state);
    if (reaches_below)
        twill_io_abort(custom->below);
}

int custom_close(twill_io *io)
{
    const struct custom_io *const custom = custom_of(io);
    const int error = custom->ops.close ? custom->ops.close(custom->state) : 0;
    const int error_below = twill_close(custom->below);
    return error ? error : error_below;
}
