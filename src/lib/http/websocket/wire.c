#include "lib/http/websocket/wire.h"

#include <twill/fiber.h>

enum {
    SMALL_FRAME = 4096,
    SLICE = 64 * 1024, /* of a write that waits, so that a slow peer's progress shows */
};

/* A frame on its way out: `head`, and then the caller's bytes. */
struct output {
    struct buffer *head;
    const char *rest;
    size_t rest_size;
};

static bool is_written(const struct output *output)
{
    return buffer_size(output->head) == 0 && output->rest_size == 0;
}

static ssize_t write_some(twill_io *io, struct output *output, size_t most, twill_time deadline)
{
    const size_t head_size = MIN(buffer_size(output->head), most);
    const size_t rest_size = MIN(output->rest_size, most - head_size);
    const struct iovec parts[] = {{buffer_data(output->head), head_size},
                                  {(void *)(uintptr_t)output->rest, rest_size}};
    const ssize_t written = rest_size > 0 ? twill_writev(io, parts, 2, deadline)
                                          : twill_write(io, parts[0].iov_base, head_size, deadline);
    if (written <= 0)
        return written;
    const size_t of_head = MIN((size_t)written, head_size);
    buffer_drop(output->head, of_head);
    if ((size_t)written > of_head) {
        output->rest += (size_t)written - of_head;
        output->rest_size -= (size_t)written - of_head;
    }
    return written;
}

/* The frames cannot go on, so the reader must not wait for an answer to them either. */
static int give_up(struct ws_wire *wire, int error)
{
    twill_io_abort(wire->io);
    return wire->failure = error;
}

static ssize_t wait_and_write(struct ws_wire *wire, struct output *output, twill_time deadline)
{
    const twill_time limit = pace_begin_wait(&wire->pace, &wire->limits);
    const ssize_t written = write_some(wire->io, output, SLICE, MIN(deadline, limit));
    pace_end_wait(&wire->pace);
    if (written > 0)
        wire->progress++;
    return written;
}

/*
 * Every other write does not wait. The first of those saves reading the clock, and later ones find
 * room that was too little for the kernel to report.
 */
static int write_all(struct ws_wire *wire, struct output *output, twill_time deadline)
{
    for (bool waits = false; !is_written(output); waits = !waits) {
        if (waits && pace_has_run_out(&wire->pace, &wire->limits))
            return give_up(wire, -ECONNABORTED);
        if (waits && twill_now() >= deadline)
            return -ETIMEDOUT;
        const ssize_t written = waits ? wait_and_write(wire, output, deadline)
                                      : write_some(wire->io, output, PTRDIFF_MAX, TWILL_NOWAIT);
        if (written > 0)
            pace_earn(&wire->pace, &wire->limits, (size_t)written);
        else if (!ws_is_cut_short(written))
            return wire->failure = written == -EBADF ? -ECONNABORTED : (int)written;
        else if (written != -ETIMEDOUT)
            return (int)written;
    }
    return 0;
}

int ws_wire_flush(struct ws_wire *wire, twill_time deadline)
{
    if (wire->failure || buffer_size(&wire->backlog) == 0)
        return wire->failure;
    const int result = write_all(wire, &(struct output){.head = &wire->backlog}, deadline);
    if (!ws_is_cut_short(result))
        buffer_free(&wire->backlog);
    return result;
}

static int keep_the_rest(struct ws_wire *wire, const struct output *output)
{
    struct buffer *const head = output->head;
    if (head->is_on_heap && output->rest_size == 0) {
        wire->backlog = *head;
        *head = (struct buffer){.bytes = NULL};
    } else if (buffer_append(&wire->backlog, buffer_data(head), buffer_size(head)) != 0 ||
               buffer_append(&wire->backlog, output->rest, output->rest_size) != 0) {
        return give_up(wire, -ENOMEM);
    }
    return 0;
}

int ws_wire_write(struct ws_wire *wire, unsigned first_byte, const void *data, size_t size,
                  twill_time deadline)
{
    char storage[SMALL_FRAME];
    struct buffer head = buffer_over(storage, sizeof storage);
    const ptrdiff_t uncopied = ws_encode(&wire->encoder, first_byte, data, size, &head);
    struct output output = {&head, data, (size_t)uncopied};
    int result = uncopied < 0 ? (int)uncopied : write_all(wire, &output, deadline);
    if (result == -EINTR)
        twill_interrupt_self();
    if (ws_is_cut_short(result))
        result = keep_the_rest(wire, &output);
    buffer_free(&head);
    return result;
}

void ws_wire_free(struct ws_wire *wire)
{
    ws_deflater_free(&wire->encoder.deflater);
    buffer_free(&wire->backlog);
}
