/* Making a twill_io of your own: a layer such as TLS over another handle, or one with no
 * descriptor. */
#ifndef TWILL_IO_OPS_H
#define TWILL_IO_OPS_H

#include <twill/io.h>

TWILL_BEGIN_DECLS

/**
 * What a handle does. Any entry may be NULL, and its call then gives -ENOTSUP.
 *
 * twill checks the arguments and for cancellation on entry, and queues calls: there is one read or
 * accept at a time, and beside it one write or shutdown. These four may wait, and must then obey
 * the deadline and cancellation, which they do by passing on the result of the twill call that they
 * wait in. An entry that has moved a byte reports that, and not an error.
 */
typedef struct twill_io_ops {
    size_t size;
    /* n > 0. Returns a count, or 0 at the end. */
    ssize_t (*read)(void *state, void *buf, size_t n, twill_time deadline);
    /* n > 0. Returns a count above 0; twill calls again with the rest. */
    ssize_t (*write)(void *state, const void *buf, size_t n, twill_time deadline);
    int (*accept)(void *state, twill_io **out, twill_time deadline);
    int (*shutdown)(void *state, int how, twill_time deadline);
    /* As twill_io_local_address or twill_io_peer_address. NULL asks the handle below. */
    int (*address)(void *state, bool of_peer, char *text, size_t size);
    /*
     * For select: true if TWILL_READABLE or TWILL_WRITABLE holds, whatever the handle below says.
     * Any thread may ask at any time, and it must not switch fibers. NULL means false.
     */
    bool (*ready)(void *state, int op);
    /*
     * Makes waiting entries return, with any error. Called at most once, from any thread, and it
     * must not wait. The handle below is aborted too, so a layer that waits only there needs none.
     */
    void (*abort)(void *state);
    /*
     * Frees the state, after `abort` and once no entry runs. The handle below is closed next. If
     * twill_close found the handle idle, that one is not aborted yet, and can take a last write.
     */
    int (*close)(void *state);
    /*
     * As twill_await_input, and queued as a read. It lets a stream wait with no buffer, and keeps a
     * fiber with no stack asleep through input that is not for it. NULL returns 0.
     */
    int (*await_input)(void *state, twill_time deadline);
    /*
     * As `write`, and in its place where n > 1 buffers are left. The first is not empty. NULL has
     * `write` called for each.
     */
    ssize_t (*writev)(void *state, const struct iovec *v, int n, twill_time deadline);
} twill_io_ops;

/**
 * Makes a handle. `ops` must outlive it. On success it owns `below`, which may be NULL: it aborts
 * and closes that handle along with itself, and is ready for select whenever that one is.
 *
 * Returns 0, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_io_new(twill_io **out, const twill_io_ops *ops, void *state, twill_io *below);

/** Returns the state of a handle that was made with these very ops, and otherwise NULL. */
TWILL_API void *twill_io_state(const twill_io *io, const twill_io_ops *ops);

/** Makes the selects that wait on io ask `ready` again. From any thread; it never switches. */
TWILL_API void twill_io_notify(twill_io *io);

TWILL_END_DECLS

#endif
