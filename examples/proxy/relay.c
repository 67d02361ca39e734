#include "relay.h"

#include <stdatomic.h>

struct end {
    twill_io *io;
    twill_stream *stream;
};

struct direction {
    const struct end *from;
    const struct end *to;
    int64_t idle;
    _Atomic twill_time *deadline; /* shared: traffic either way keeps both directions open */
};

static int pump(void *arg)
{
    const struct direction *const way = arg;
    for (;;) {
        const ssize_t moved = twill_stream_copy(way->to->stream, way->from->stream, SIZE_MAX,
                                                atomic_load(way->deadline));
        if (moved == 0)
            return twill_shutdown(way->to->io, SHUT_WR, TWILL_FOREVER);
        if (moved > 0)
            atomic_store(way->deadline, twill_after(way->idle));
        else if (moved != -ETIMEDOUT || twill_now() >= atomic_load(way->deadline))
            return (int)moved;
    }
}

/* In a scope, an error in one direction cancels the other. */
static int pump_both_ways(const struct end *a, const struct end *b, int64_t idle)
{
    _Atomic twill_time deadline = twill_after(idle);
    struct direction ways[] = {{a, b, idle, &deadline}, {b, a, idle, &deadline}};
    twill_scope *scope = NULL;
    int result = twill_scope_open(&scope, NULL);
    if (result < 0)
        return result;
    for (int i = 0; i < 2 && result == 0; i++)
        result = twill_scope_spawn(scope, pump, &ways[i], TWILL_FOREVER);
    if (result < 0)
        twill_scope_cancel(scope);
    const int closed = twill_scope_close(scope);
    return closed < 0 ? closed : result;
}

int relay(twill_io *client, twill_io *server, int64_t idle)
{
    struct end ends[] = {{client, NULL}, {server, NULL}};
    int result = twill_stream_new(&ends[0].stream, client);
    if (result == 0)
        result = twill_stream_new(&ends[1].stream, server);
    if (result == 0)
        result = pump_both_ways(&ends[0], &ends[1], idle);
    twill_stream_free(ends[0].stream);
    twill_stream_free(ends[1].stream);
    return result;
}
