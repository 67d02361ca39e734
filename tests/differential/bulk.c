#include "bulk.h"

#include <string.h>

#include "buffers.h"
#include "companion.h"

struct fetch {
    struct world *world;
    const struct step *step;
    twill_time deadline;
    size_t wanted;
    size_t got;
};

static int fetch_bytes(void *arg)
{
    struct fetch *const fetch = arg;
    struct world *const world = fetch->world;
    const size_t most = BLOCK + fetch->step->source;
    while (fetch->got < fetch->wanted) {
        struct iovec room = {buffers_sink() + fetch->got, most};
        const ssize_t count = world->way->call(&(struct request){
            CALL_READ, &world->slots[1 - fetch->step->slot],
            .message = {.msg_iov = &room, .msg_iovlen = 1}, .deadline = fetch->deadline});
        if (count <= 0)
            break;
        fetch->got += (size_t)count;
    }
    return 0;
}

static bool fetched_what_was_sent(const struct fetch *fetch)
{
    struct iovec vector[MOST_PIECES];
    buffers_lay_out(fetch->step, vector);
    if (fetch->got != fetch->wanted)
        return false;
    const struct iovec *piece = vector;
    for (size_t done = 0; done < fetch->got; done += piece++->iov_len) {
        const size_t left = fetch->got - done;
        if (memcmp(buffers_sink() + done, piece->iov_base,
                   left < piece->iov_len ? left : piece->iov_len) != 0)
            return false;
    }
    return true;
}

static ssize_t send_bytes(struct world *world, const struct step *step, twill_time deadline)
{
    struct iovec vector[MOST_PIECES];
    buffers_lay_out(step, vector);
    return world->way->call(&(struct request){
        step->pieces == 1 ? CALL_WRITE : CALL_WRITEV, &world->slots[step->slot],
        .message = {.msg_iov = vector, .msg_iovlen = step->pieces}, .deadline = deadline});
}

ssize_t bulk_relay(struct world *world, const struct step *step, twill_time deadline)
{
    struct fetch fetch = {world, step, deadline, .wanted = step_length(step)};
    struct companion reader;
    companion_start(&reader, fetch_bytes, &fetch);
    const ssize_t count = send_bytes(world, step, deadline);
    companion_join(&reader);
    return count != (ssize_t)fetch.wanted || fetched_what_was_sent(&fetch) ? count : -EBADMSG;
}

ssize_t bulk_flood(struct world *world, const struct step *step, twill_time write_deadline,
                   twill_time read_deadline)
{
    const ssize_t count = send_bytes(world, step, write_deadline);
    if (count <= 0 || (size_t)count > step_length(step))
        return count == 0 ? -EBADMSG : count;
    struct fetch fetch = {world, step, read_deadline, .wanted = (size_t)count};
    CHECK_OK(fetch_bytes(&fetch));
    return fetched_what_was_sent(&fetch) ? 0 : -EBADMSG;
}
