#include "bridge/retry.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "bridge/table.h"
#include "io/poll.h"
#include "io/reactor/epoll/watch.h"
#include "os/system.h"

enum { AWAITED_ON_STACK = 4 };

/* A copy goes up here if it can, clear of the numbers that a program expects to be free. */
enum { FIRST_COPY = 512 };

/* One descriptor of a waiting call. Its key is the number that the caller gave. */
struct awaited {
    struct table_entry entry;
    struct spinlock lock; /* held during an attempt, so that the number is not reused in it */
    int fd;               /* that number, a copy, or -1 if no file is kept */
    struct watch watch;
};

/* A call's descriptors, by the numbers that they have now. */
struct descriptors {
    const struct pollfd *fds;
    struct awaited *all;
    nfds_t n;
};

/* How many awaited numbers have been closed. After one, a number may have another file. */
static ATOMIC(uint64_t) closes;

uint64_t retry_count_edges(const struct pollfd *fds, nfds_t n)
{
    uint64_t edges = 0;
    for (nfds_t i = 0; i < n; i++) {
        const struct readiness *const readiness = fds[i].fd >= 0 ? readiness_of(fds[i].fd) : NULL;
        const int writing = POLLOUT | POLLWRNORM | POLLWRBAND;
        if (readiness && fds[i].events & writing)
            edges += readiness_edges(readiness, SIDE_WRITE);
        if (readiness && (fds[i].events & ~writing || !fds[i].events))
            edges += readiness_edges(readiness, SIDE_READ);
    }
    return edges;
}

bool retry_is_crowded(void)
{
    const struct worker *const worker = this_worker();
    const struct tier *const tier = worker ? worker->queue.visit.tier : NULL;
    return tier && tier->pinned_count >= CROWD_THAT_HIDES_A_REPLY;
}

static void end_watches(struct awaited *all, nfds_t n)
{
    /* In a crowd the next reply needs no wait, and its event would be collected in vain. */
    const bool stays = n > 1 || !retry_is_crowded();
    for (nfds_t i = 0; i < n; i++) {
        all[i].watch.stays = stays;
        if (all[i].watch.readiness)
            watch_end(&all[i].watch);
    }
}

static int begin_watches(struct descriptors set)
{
    for (nfds_t i = 0; i < set.n; i++) {
        set.all[i].watch.readiness = NULL;
        const int error = set.fds[i].fd >= 0 ? watch_borrowed(&set.all[i].watch, set.fds[i].fd) : 0;
        if (error) {
            end_watches(set.all, i);
            return error == -EBADF ? error : -ENOMEM;
        }
    }
    return 0;
}

static int await_edge(const struct bridge_retry *retry, struct descriptors set)
{
    struct twill_fiber *const self = wait_self();
    if (set.n == 1)
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_DESCRIPTOR,
                     (const void *)(intptr_t)set.fds->fd);
    else
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_POLL, set.fds);
    for (nfds_t i = 0; i < set.n; i++) {
        struct watch *const watch = &set.all[i].watch;
        if (watch->readiness)
            readiness_add_waiter(watch->readiness, &watch->waiter, poll_events_of(&set.fds[i]),
                                 self);
    }
    int error = 0;
    if (retry_count_edges(set.fds, set.n) == retry->edges || !wait_withdraw(self))
        error = wait_block_inline(self, WAIT_UNTIL_SIGNALLED, retry->deadline);
    for (nfds_t i = 0; i < set.n; i++) {
        struct watch *const watch = &set.all[i].watch;
        if (watch->readiness)
            readiness_remove_waiter(watch->readiness, &watch->waiter);
    }
    return error;
}

/* False if a close has moved the file to another number. */
static bool attempt(struct bridge_retry *retry, struct descriptors set, ssize_t *result)
{
    struct awaited *const file = retry->keeps_file ? set.all : NULL;
    if (file)
        spin_lock(&file->lock);
    const bool is_in_place = !file || file->fd == set.fds->fd;
    retry->edges = retry_count_edges(set.fds, set.n);
    if (is_in_place)
        *result = retry->attempt(retry, file ? file->fd : -1);
    if (file)
        spin_unlock(&file->lock);
    return is_in_place;
}

/* False as `attempt` is. Every wait ends in an attempt, so that completion wins. */
static bool watch_and_retry(struct bridge_retry *retry, struct descriptors set, ssize_t *result)
{
    bool is_watched = false;
    uint64_t closes_before = 0;
    bool is_in_place;
    int error;
    do {
        /* Pairs with retry_after_close: whoever has counted its edge sees its close. */
        const uint64_t closes_now = load_acquire(&closes);
        if (is_watched && closes_now != closes_before) {
            end_watches(set.all, set.n);
            is_watched = false;
        }
        closes_before = closes_now;
        error = is_watched ? 0 : begin_watches(set);
        if ((is_watched = !error))
            error = await_edge(retry, set);
        const twill_time deadline = retry->deadline;
        is_in_place = attempt(retry, set, result);
        if (error == -ETIMEDOUT && retry->deadline > deadline)
            error = 0;
    } while (is_in_place && *result == -EAGAIN && !error);
    if (is_watched)
        end_watches(set.all, set.n);
    if (!is_in_place || *result != -EAGAIN)
        wait_put_back(wait_self(), error);
    else if (error != -ETIMEDOUT)
        *result = error;
    return is_in_place;
}

/* A file moves only once, so its `fd` is now safe to read. */
static ssize_t retry_on_copy(struct bridge_retry *retry, struct awaited *file)
{
    const struct pollfd copy = {.fd = file->fd, .events = retry->fds->events};
    if (copy.fd < 0)
        return -EBADF;
    const struct descriptors set = {&copy, file, 1};
    ssize_t result = -EAGAIN;
    (void)attempt(retry, set, &result);
    if (result == -EAGAIN)
        (void)watch_and_retry(retry, set, &result);
    return result;
}

static void enter(struct awaited *awaited, int fd, bool keeps_file)
{
    *awaited = (struct awaited){.entry.key = (uintptr_t)fd, .fd = keeps_file ? fd : -1};
    if (fd < 0)
        return;
    struct bucket *const bucket = table_bucket(awaited->entry.key);
    spin_lock(&bucket->lock);
    bucket_add(bucket, &bucket->holders, &awaited->entry);
    spin_unlock(&bucket->lock);
}

static void leave(struct awaited *awaited)
{
    const int fd = (int)awaited->entry.key;
    if (fd < 0)
        return;
    struct bucket *const bucket = table_bucket(awaited->entry.key);
    spin_lock(&bucket->lock);
    bucket_remove(bucket, &bucket->holders, &awaited->entry);
    spin_unlock(&bucket->lock);
    if (awaited->fd != fd && awaited->fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, awaited->fd));
}

ssize_t retry_run(struct bridge_retry *retry)
{
    const nfds_t n = retry->n;
    struct awaited on_stack[AWAITED_ON_STACK];
    struct awaited *const all = n <= AWAITED_ON_STACK ? on_stack : memory_alloc(n * sizeof *all);
    if (!all)
        return -ENOMEM;
    for (nfds_t i = 0; i < n; i++)
        enter(&all[i], retry->fds[i].fd, retry->keeps_file);
    ssize_t result = -EAGAIN;
    if (!watch_and_retry(retry, (struct descriptors){retry->fds, all, n}, &result))
        result = retry_on_copy(retry, all);
    for (nfds_t i = 0; i < n; i++)
        leave(&all[i]);
    if (all != on_stack)
        free(all);
    return result;
}

bool retry_may_await(int fd)
{
    return fd >= 0 && !bucket_seems_empty(table_bucket((uintptr_t)fd));
}

/* An event is only ever a reason to try again. */
static void fake_an_event(int fd)
{
    struct readiness *const readiness = readiness_of(fd);
    struct list won = {NULL};
    if (readiness)
        readiness_note(readiness, POLLIN | POLLOUT, &won);
    wait_queue_resume(won);
}

/* -1 if there is no room for one. */
static int copy_descriptor(int fd)
{
    ssize_t copy = SYSTEM(syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, FIRST_COPY));
    if (copy < 0)
        copy = SYSTEM(syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    return (int)MAX(copy, -1);
}

/* True if any call has that number as its key. */
static bool visit_calls(int fd, bool gives_copies)
{
    struct bucket *const bucket = table_bucket((uintptr_t)fd);
    bool has_calls = false;
    spin_lock(&bucket->lock);
    for (struct table_entry *at = NULL; (at = bucket_find(&bucket->holders, (uintptr_t)fd, at));) {
        struct awaited *const awaited = container_of(at, struct awaited, entry);
        has_calls = true;
        spin_lock(&awaited->lock);
        if (gives_copies && awaited->fd == fd)
            awaited->fd = copy_descriptor(fd);
        spin_unlock(&awaited->lock);
    }
    spin_unlock(&bucket->lock);
    return has_calls;
}

void retry_before_close(int fd)
{
    (void)visit_calls(fd, true);
}

/* The close has taken the file out of the epoll set, with any event that was not yet collected. */
void retry_after_close(int fd)
{
    if (!visit_calls(fd, false))
        return;
    /* Pairs with watch_and_retry, which would otherwise not watch the number's new file. */
    fetch_add(&closes, 1, RELEASE);
    fake_an_event(fd);
}
