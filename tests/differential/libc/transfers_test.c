/* Reads, writes and polls do on a fiber just what they do on a thread. */
#include <poll.h>
#include <string.h>

#include "../settle.h"
#include "peer.h"

enum { STEPS = 6, LONGEST_FEED = 200 };

/* A call, and what the peer does before it and once it waits. */
struct step {
    struct call call;
    bool blocks;
    bool blocks_sigpipe;
    bool wants_room; /* it is a write, or a poll for one */
    bool is_full;
    unsigned early_feeds;
    size_t feed_size;
    bool feeds_descriptor;
    bool ends_early;
    bool ends_late;
    bool feeds_before_end;
    enum ending ending;
};

static size_t choose_size(struct test_rng *rng, enum kind kind, enum action action)
{
    if (kind == KIND_COUNTER)
        return test_rng_one_in(rng, 8) ? 4 : 8;
    if (test_rng_one_in(rng, 16))
        return 0;
    if (action == ACTION_WRITE && !has_messages(kind) && test_rng_one_in(rng, 2))
        return (kind == KIND_TCP ? MOST_BYTES : 150000) - test_rng_below(rng, 5000);
    return 1 + test_rng_below(rng, 2 * LONGEST_FEED);
}

static enum form choose_form(struct test_rng *rng, enum kind kind)
{
    if (test_rng_one_in(rng, 12))
        return test_rng_below(rng, FORMS);
    if (is_socket(kind) && !test_rng_one_in(rng, 4))
        return FORM_SOCKET + test_rng_below(rng, FORMS - FORM_SOCKET);
    return test_rng_below(rng, kind == KIND_FILE ? FORM_SOCKET : FORM_AT);
}

static int choose_flags(struct test_rng *rng, const struct call *call)
{
    int flags = test_rng_one_in(rng, 10) ? MSG_DONTWAIT : 0;
    if (call->action == ACTION_WRITE)
        return flags | (test_rng_one_in(rng, 3) ? MSG_NOSIGNAL : 0);
    flags |= test_rng_one_in(rng, 2) ? MSG_WAITALL : 0;
    flags |= test_rng_one_in(rng, 5) ? MSG_PEEK : 0;
    flags |= test_rng_one_in(rng, 10) ? MSG_TRUNC : 0;
    return flags | (call->form == FORM_BATCH && test_rng_one_in(rng, 2) ? MSG_WAITFORONE : 0);
}

static struct call choose_call(struct test_rng *rng, const struct link *link)
{
    static unsigned char input[BATCH * MOST_READ];
    static uint64_t amount;
    memset(input, 0, sizeof input);
    const bool is_backwards = test_rng_one_in(rng, 12);
    const bool writes = link->reads && link->writes ? test_rng_one_in(rng, 2) : link->writes;
    struct call call = {.fd = link->fd, .events = writes ? POLLOUT : POLLIN | POLLRDHUP};
    call.action = test_rng_one_in(rng, 5)  ? ACTION_POLL
                  : writes != is_backwards ? ACTION_WRITE
                                           : ACTION_READ;
    call.form = choose_form(rng, link->kind);
    call.size = choose_size(rng, link->kind, call.action);
    call.cut = test_rng_below(rng, (uint32_t)call.size + 1);
    call.at = (off_t)test_rng_below(rng, 1000) - 50;
    call.flags = choose_flags(rng, &call);
    call.has_control = test_rng_one_in(rng, 2) && call.form >= FORM_MESSAGE &&
                       (is_unix(link->kind) || call.action == ACTION_READ);
    call.poller = test_rng_below(rng, POLLERS);
    call.has_mask = test_rng_one_in(rng, 3);
    call.patience = test_rng_one_in(rng, 8) ? PATIENCE_SHORT : test_rng_below(rng, 2);
    if (call.action != ACTION_POLL && !is_socket(link->kind))
        call.patience = PATIENCE_ENDLESS;
    call.bytes = call.action == ACTION_WRITE ? link_source : input;
    if (call.action == ACTION_WRITE && link->kind == KIND_UDP)
        call.from = link->peers_address;
    if (call.action == ACTION_WRITE && link->kind == KIND_COUNTER) {
        amount = test_rng_below(rng, 4);
        call.bytes = (unsigned char *)&amount;
        call.cut = call.size;
    }
    return call;
}

static struct step choose_step(struct test_rng *rng, const struct link *link)
{
    const enum kind kind = link->kind;
    struct step step = {.call = choose_call(rng, link)};
    struct call *const call = &step.call;
    step.blocks = !test_rng_one_in(rng, 6);
    step.blocks_sigpipe = test_rng_one_in(rng, 3);
    step.wants_room =
        call->action == ACTION_POLL ? call->events == POLLOUT : call->action == ACTION_WRITE;
    step.is_full = test_rng_one_in(rng, 2) && step.wants_room && link->writes;
    step.early_feeds = test_rng_one_in(rng, 3) ? 1 + test_rng_below(rng, 2) : 0;
    if (!link->reads || (kind == KIND_COUNTER && step.wants_room))
        step.early_feeds = 0;
    step.feed_size = LONGEST_FEED / 4 + test_rng_below(rng, LONGEST_FEED * 3 / 4);
    step.feeds_descriptor = call->has_control && is_unix(kind);
    const bool can_end =
        kind < KIND_TERMINAL || (kind == KIND_TERMINAL && call->action == ACTION_READ);
    step.ends_early = test_rng_one_in(rng, 10) && can_end;
    step.ends_late = test_rng_one_in(rng, 3) && can_end;
    step.feeds_before_end = test_rng_one_in(rng, 2) && !step.wants_room;
    step.ending = test_rng_below(rng, ENDINGS);
    /* What a poll says of an ending depends on how far that has got when it wakes. */
    if (call->action == ACTION_POLL) {
        step.ends_late = false;
        call->patience = step.ends_early ? PATIENCE_SHORT : call->patience;
    }
    /* TCP gives 0 for a batch of no bytes however its wait ends, and twill gives the reason. */
    if (kind == KIND_TCP && call->size == 0 && call->form == FORM_BATCH)
        call->form = FORM_MESSAGE;
    /* The kernel drops an error that comes within a batch, and twill goes on past it. */
    if (call->action == ACTION_WRITE && call->form == FORM_BATCH &&
        (step.ends_early || step.ends_late || call->size > MOST_READ))
        call->form = FORM_MESSAGE;
    return step;
}

static void note_step(const struct step *step)
{
    const struct call *const call = &step->call;
    if (call->action == ACTION_POLL)
        note("\npoll by=%d events=%#x mask=%d", call->poller, call->events, call->has_mask);
    else
        note("\n%s form=%d size=%zu flags=%#x", call->action == ACTION_READ ? "read" : "write",
             call->form, call->size, call->flags);
    note(" blocks=%d patience=%d full=%d fed=%ux%zu:", step->blocks, call->patience, step->is_full,
         step->early_feeds, step->feed_size);
}

/* Through a copy, which the library has never seen. */
static void set_mode(const struct link *link, const struct step *step)
{
    const int copy = must_have(dup(link->fd));
    set_blocking(copy, step->blocks);
    if (is_socket(link->kind))
        set_timeouts(copy, timeout_of(step->call.patience));
    CHECK_OK(close(copy));
}

/* A large write to TCP or a terminal may be woken by the kernel alone, at any time. */
static bool is_inexact(const struct link *link, const struct call *call)
{
    return call->action == ACTION_WRITE && call->size > MOST_READ &&
           !has_exact_capacity(link->kind);
}

static void serve_waiting_call(struct link *link, const struct step *step)
{
    for (unsigned turn = 0; call_is_waiting(); turn++) {
        if (!step->wants_room || turn == 0)
            note(" waits");
        if (step->ends_late && turn >= step->feeds_before_end) {
            link_end(link, step->ending, step->wants_room);
            return;
        }
        if (!step->wants_room)
            link_feed(link, step->feed_size, step->feeds_descriptor);
        else if (link->kind == KIND_COUNTER)
            CHECK_EQ(read(link->peer, link_sink, sizeof(uint64_t)), sizeof(uint64_t));
        else
            link_drain(link);
    }
}

static void note_read(const struct link *link, struct call *call, ssize_t result)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < (size_t)BATCH * MOST_READ; i++)
        hash = hash * 31 + call->bytes[i];
    note(" bytes=%x", hash);
    if (result < 0 || call->form < FORM_ADDRESS)
        return;
    struct msghdr *const first = &call->messages[0].msg_hdr;
    const bool is_peers =
        memcmp(&call->from.storage, &link->peers_address.storage, link->peers_address.length) == 0;
    note(" from=%u,%d", call->form == FORM_ADDRESS ? call->from.length : first->msg_namelen,
         is_peers);
    if (call->form >= FORM_MESSAGE) {
        note(" flags=%#x,%#x", first->msg_flags, call->messages[1].msg_hdr.msg_flags);
        note(" control=%zu,%x", (size_t)first->msg_controllen, take_control(first));
    }
}

/* `filled` bytes were there before the call's own. */
static void note_written(struct link *link, const struct call *call, ssize_t result, size_t filled)
{
    const size_t written = call->form == FORM_BATCH
                               ? call->messages[0].msg_len + call->messages[1].msg_len
                               : (size_t)(result > 0 ? result : 0);
    const bool arrives = !link->has_ended && link->kind < KIND_COUNTER;
    if (arrives) {
        CHECK(SETTLE_UNTIL((link_drain(link), link->drained >= filled + written)));
        CHECK_EQ(link->drained, filled + written);
        CHECK_OK(memcmp(link_sink + filled, link_source, written));
        note(" shape=%x", link->shape);
    } else if (link->kind == KIND_FILE) {
        struct stat status;
        CHECK_OK(fstat(link->fd, &status));
        note(" length=%lld", (long long)status.st_size);
    }
}

static void play(struct link *link, struct step *step)
{
    struct call *const call = &step->call;
    note_step(step);
    set_mode(link, step);
    link->drained = link->shape = 0;
    for (unsigned i = 0; i < step->early_feeds; i++)
        link_feed(link, step->feed_size, step->feeds_descriptor);
    const size_t filled = step->is_full ? link_fill(link) : 0;
    if (step->ends_early)
        link_end(link, step->ending, step->wants_room);

    call_begin(make_call, call, step->blocks_sigpipe);
    if (call->patience != PATIENCE_SHORT && !link->has_ended && link->kind != KIND_FILE)
        serve_waiting_call(link, step);
    const ssize_t result = call_end();

    if (is_inexact(link, call) && result > 0 && (size_t)result < call->size)
        note(" result=some");
    else
        note(" result=%zd", result);
    note(" found=%#x lengths=%u,%u mode=%#x", call->found, call->messages[0].msg_len,
         call->messages[1].msg_len, fcntl(link->fd, F_GETFL));
    if (call->action == ACTION_READ)
        note_read(link, call, result);
    if (step->wants_room && link->writes)
        note_written(link, call, call->action == ACTION_WRITE ? result : 0, filled);
    if (link->kind == KIND_FILE)
        note(" at=%lld", (long long)lseek(link->fd, 0, SEEK_CUR));
    else
        link_take_rest(link);
}

static void plan(struct test_rng *rng, unsigned kind)
{
    struct link link = link_open(kind, test_rng_one_in(rng, kind == KIND_FILE ? 8 : 2));
    for (int i = 0; i < STEPS && !link.has_ended; i++) {
        struct step step = choose_step(rng, &link);
        play(&link, &step);
    }
    link_close(&link);
}

static void compare(const struct test *test)
{
    stage_compare(plan, test->parameter, test->parameter < KIND_UDP ? 30 : 12);
}

int main(void)
{
    struct test_rng rng = test_rng_new(UINT64_MAX);
    for (size_t i = 0; i < sizeof link_source; i += sizeof(uint64_t))
        memcpy(&link_source[i], &(uint64_t){test_rng_next(&rng)}, sizeof(uint64_t));
    const struct test tests[] = {
        {"unix_streams", NULL, compare, KIND_UNIX_STREAM},
        {"unix_seqpackets", NULL, compare, KIND_UNIX_SEQPACKET},
        {"unix_datagrams", NULL, compare, KIND_UNIX_DATAGRAM},
        {"tcp", NULL, compare, KIND_TCP},
        {"udp", NULL, compare, KIND_UDP},
        {"pipes", NULL, compare, KIND_PIPE},
        {"fifos", NULL, compare, KIND_FIFO},
        {"terminals", NULL, compare, KIND_TERMINAL},
        {"counters", NULL, compare, KIND_COUNTER},
        {"files", NULL, compare, KIND_FILE},
    };
    return RUN_TESTS(tests);
}
