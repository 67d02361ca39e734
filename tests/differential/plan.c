#include "plan.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "support/test.h"

struct planner {
    struct plan *plan;
    const struct setting *setting;
    struct test_rng rng;
};

#define ONE_OF(planner, ...) \
    ((const int[]){__VA_ARGS__})[below(planner, COUNT_OF(((const int[]){__VA_ARGS__})))]

static unsigned below(struct planner *planner, size_t bound)
{
    return test_rng_below(&planner->rng, (uint32_t)bound);
}

static bool one_in(struct planner *planner, unsigned n)
{
    return test_rng_one_in(&planner->rng, n);
}

static enum call choose_call(struct planner *planner)
{
    const unsigned *const weights = planner->setting->weights;
    unsigned total = 0;
    for (enum call call = 0; call < CALL_COUNT; call++)
        total += weights[call];
    enum call call = 0;
    for (unsigned left = below(planner, total); left >= weights[call]; call++)
        left -= weights[call];
    return call;
}

static size_t choose_length(struct planner *planner)
{
    if (one_in(planner, 12))
        return 0;
    if (planner->setting->keeps_to_blocks ? !one_in(planner, 12) : one_in(planner, 4))
        return (size_t)ONE_OF(planner, 512, BLOCK, BLOCK, BLOCK, BLOCK, BLOCK, 2 * BLOCK, 2 * BLOCK,
                              3 * BLOCK, 16 * BLOCK);
    return 1 + below(planner, (size_t)ONE_OF(planner, 8, 300, BLOCK, 5 * BLOCK, 20 * BLOCK));
}

static off_t choose_offset(struct planner *planner)
{
    if (one_in(planner, 30))
        return one_in(planner, 2) ? -1 : (off_t)5 << 30;
    return (off_t)choose_length(planner);
}

static const char *choose_path(struct planner *planner)
{
    size_t count = 0;
    while (planner->setting->paths[count])
        count++;
    return planner->setting->paths[below(planner, count)];
}

static int choose_open_flags(struct planner *planner, const char *path)
{
    static const int all[] = {O_APPEND, O_CREAT,   O_EXCL,    O_TRUNC,    O_DIRECT,
                              O_SYNC,   O_DSYNC,   O_NOATIME, O_NOFOLLOW, O_DIRECTORY,
                              O_PATH,   O_TMPFILE, O_NONBLOCK};
    const struct setting *const setting = planner->setting;
    int flags = ONE_OF(planner, O_RDWR, O_RDWR, O_RDWR, O_RDWR, O_RDONLY, O_WRONLY);
    if (!one_in(planner, 5))
        flags |= setting->usual_flags;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if ((setting->rare_flags & all[i]) == all[i] && one_in(planner, 9))
            flags |= all[i];
    }
    if (strcmp(path, "folder") == 0 && (setting->rare_flags & O_TMPFILE) == O_TMPFILE)
        return one_in(planner, 2) ? (flags & ~O_CREAT) | O_TMPFILE : flags & ~O_ACCMODE;
    if (setting->link == LINK_NONE)
        return flags;
    /* O_DIRECT would put a pipe in packet mode, in which a short read drops bytes. */
    if (strcmp(path, "fifo") == 0)
        return (flags & ~(O_ACCMODE | O_DIRECT)) | ONE_OF(planner, O_RDONLY, O_WRONLY, O_RDWR);
    /* sendfile lends a file's pages to the link, so the file must not change. */
    return flags & ~O_ACCMODE;
}

static int choose_flags(struct planner *planner, const struct step *step)
{
    switch (step->call) {
    case CALL_OPEN:
    case CALL_ADOPT:
        return choose_open_flags(planner, step->path);
    case CALL_RECVMSG:
        return ONE_OF(planner, 0, 0, 0, MSG_PEEK, MSG_TRUNC, MSG_DONTWAIT);
    case CALL_SENDMSG:
        return ONE_OF(planner, 0, 0, MSG_NOSIGNAL, MSG_DONTWAIT);
    case CALL_SHUTDOWN:
        return ONE_OF(planner, SHUT_RD, SHUT_WR, SHUT_WR, SHUT_RDWR);
    case CALL_LSEEK:
        return ONE_OF(planner, SEEK_SET, SEEK_SET, SEEK_SET, SEEK_CUR, SEEK_END);
    case CALL_FALLOCATE:
        return ONE_OF(planner, 0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE);
    case CALL_TOGGLE_FLAG:
        return ONE_OF(planner, O_DIRECT, O_APPEND, O_NONBLOCK);
    default:
        return 0;
    }
}

static unsigned choose_file_slot(struct planner *planner)
{
    return LINK_ENDS + below(planner, SLOTS - LINK_ENDS);
}

static unsigned choose_slot(struct planner *planner, const struct step *step)
{
    const enum link link = planner->setting->link;
    const bool is_bulk = step->call == CALL_RELAY || step->call == CALL_FLOOD;
    if (link == LINK_NONE || step_has(step, MAKES_HANDLE) || step->call == CALL_LSEEK ||
        step->call == CALL_DROP_CACHE || (!is_bulk && one_in(planner, 5)))
        return choose_file_slot(planner);
    if (link != LINK_PIPE && link != LINK_FIFO)
        return below(planner, LINK_ENDS);
    if (is_bulk)
        return 1;
    if (step_has(step, READS | WRITES) && !one_in(planner, 12))
        return step_has(step, WRITES) ? 1 : 0;
    return below(planner, LINK_ENDS);
}

static unsigned choose_pieces(struct planner *planner)
{
    /* qemu-user answers 0 to any call with an empty vector, without asking the kernel. */
    if (one_in(planner, 20) && !test_under_qemu())
        return 0;
    return 1 + below(planner, MOST_PIECES);
}

static void choose_buffers(struct planner *planner, struct step *step)
{
    const bool is_bulk = step->call == CALL_RELAY || step->call == CALL_FLOOD;
    step->pieces = 1;
    if (is_bulk)
        step->pieces += below(planner, MOST_PIECES);
    else if (step_has(step, HAS_VECTOR))
        step->pieces = choose_pieces(planner);
    for (unsigned i = 0; i < step->pieces; i++) {
        if (is_bulk && (i == 0 || one_in(planner, 2)))
            step->lengths[i] = LONGEST_PIECE - below(planner, BLOCK);
        else if (step->pieces == 1 || !one_in(planner, 4))
            step->lengths[i] = choose_length(planner);
    }
    if (step_has(step, READS | WRITES) && one_in(planner, 10))
        step->skew = (unsigned)ONE_OF(planner, 1, 7, 512);
    step->source = below(planner, UINT16_MAX);
}

static void shorten(struct step *step, size_t most)
{
    while (step_length(step) > most) {
        for (unsigned i = 0; i < step->pieces; i++)
            step->lengths[i] /= 2;
    }
}

/*
 * How much of a vector a nearly full link takes depends on how the rest is offered after a short
 * count, and how much TCP takes depends on timing. So these writes go whole or not at all, and
 * longer ones are left to bulk.c.
 */
static void fit_to_link(const struct setting *setting, struct step *step)
{
    const bool is_byte_stream = setting->link == LINK_PIPE || setting->link == LINK_FIFO ||
                                setting->link == LINK_UNIX_STREAM;
    if (step_has(step, WRITES) &&
        (setting->link == LINK_TCP || (is_byte_stream && step_has(step, HAS_VECTOR | HAS_OTHER))))
        shorten(step, PIPE_BUF);
}

static struct step *add_step(struct planner *planner, enum call call)
{
    struct step *const step = &planner->plan->steps[planner->plan->length++];
    *step = (struct step){.call = call, .patience = below(planner, PATIENCE_COUNT)};
    step->slot = choose_slot(planner, step);
    step->other = call == CALL_ADOPT_DUP ? below(planner, SLOTS) : choose_file_slot(planner);
    if (step_has(step, HAS_PATH))
        step->path = choose_path(planner);
    if (step_has(step, HAS_LENGTH | HAS_VECTOR))
        choose_buffers(planner, step);
    if (step_has(step, HAS_OFFSET))
        step->offset = choose_offset(planner);
    step->flags = choose_flags(planner, step);
    /* An open that timed out may still be running when the next step begins. */
    if (call == CALL_OPEN || (planner->setting->link == LINK_NONE && one_in(planner, 2)))
        step->patience = one_in(planner, 2) ? PATIENCE_LONG : PATIENCE_ENDLESS;
    if (call == CALL_LIMIT_SIZE)
        step->lengths[0] += (size_t)ONE_OF(planner, 0, 4 * BLOCK, 12 * BLOCK, 40 * BLOCK);
    fit_to_link(planner->setting, step);
    return step;
}

static void add_opening(struct planner *planner, unsigned slot)
{
    add_step(planner, one_in(planner, 3) ? CALL_ADOPT : CALL_OPEN)->slot = slot;
}

/* Whether the other end sees all of the step's effect at one instant. */
static bool is_indivisible(const struct planner *planner, const struct step *step)
{
    /* A SOCK_SEQPACKET read that races with the close may miss the reset, and see an end. */
    if (step->call == CALL_CLOSE)
        return planner->setting->link != LINK_UNIX_SEQPACKET;
    return step->call == CALL_SHUTDOWN ||
           (step_has(step, WRITES) && !step_has(step, HAS_OTHER) && step_length(step) <= PIPE_BUF);
}

static void add_waiting_read(struct planner *planner, unsigned slot)
{
    const bool is_socket = planner->setting->link >= LINK_UNIX_STREAM;
    const int call = ONE_OF(planner, CALL_READ, CALL_READV, is_socket ? CALL_RECVMSG : CALL_READ);
    struct step *const step = add_step(planner, (enum call)call);
    step->slot = slot;
    step->flags = 0;
    step->patience = one_in(planner, 2) ? PATIENCE_LONG : PATIENCE_ENDLESS;
    step->starts_early = step_length(step) > 0;
}

void plan_make(struct plan *plan, const struct setting *setting, size_t number)
{
    struct planner planner = {plan, setting, test_rng_new(number)};
    *plan = (struct plan){setting, number, .link_blocks = one_in(&planner, 2)};
    for (unsigned slot = LINK_ENDS; slot < SLOTS; slot++)
        add_opening(&planner, slot);
    while (plan->length < MOST_STEPS - 1) {
        const struct step *const step = add_step(&planner, choose_call(&planner));
        if (step->call == CALL_CLOSE && step->slot >= LINK_ENDS)
            add_opening(&planner, step->slot);
        else if (step->slot < LINK_ENDS && is_indivisible(&planner, step) && one_in(&planner, 2))
            add_waiting_read(&planner, 1 - step->slot);
    }
}

void plan_remove_step(struct plan *plan, size_t index)
{
    struct step *const step = &plan->steps[index];
    memmove(step, step + 1, (--plan->length - index) * sizeof *step);
    step->starts_early = false;
}
