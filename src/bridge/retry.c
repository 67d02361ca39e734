#include "bridge/retry.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "bridge/table.h"
#include "io/poll.h"
#include "io/reactor/epoll/watch.h"
#include "os/system.h"

enum { WATCHES_ON_STACK = 4 };

/* A call that keeps its file. Its key is the number that the caller gave. */
struct file_user {
    struct table_entry entry;
    struct spinlock lock; /* held during an attempt, so that the number is not reused in it */
    int fd;               /* that number, a copy, or -1 if none could be made */
};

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

static void end_watches(struct watch *watches, nfds_t n)
{
    for (nfds_t i = 0; i < n; i++) {
        if (watches[i].readiness)
            watch_end(&watches[i]);
    }
}

static int begin_watches(struct watch *watches, const struct pollfd *fds, nfds_t n)
{
    for (nfds_t i = 0; i < n; i++) {
        watches[i].readiness = NULL;
        const int error = fds[i].fd >= 0 ? watch_foreign(&watches[i], fds[i].fd) : 0;
        if (error) {
            end_watches(watches, i);
            return error == -EBADF ? error : -ENOMEM;
        }
    }
    return 0;
}

static int await_edge(const struct bridge_retry *retry, const struct pollfd *fds,
                      struct watch *watches)
{
    struct twill_fiber *const self = wait_self();
    if (retry->n == 1)
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_DESCRIPTOR, (const void *)(intptr_t)fds->fd);
    else
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_POLL, fds);
    for (nfds_t i = 0; i < retry->n; i++) {
        if (watches[i].readiness)
            readiness_add_waiter(watches[i].readiness, &watches[i].waiter, poll_events_of(&fds[i]),
                                 self);
    }
    int error = 0;
    if (retry_count_edges(fds, retry->n) == retry->edges || !wait_withdraw(self))
        error = wait_block_inline(self, WAIT_UNTIL_SIGNALLED, retry->deadline);
    for (nfds_t i = 0; i < retry->n; i++) {
        if (watches[i].readiness)
            readiness_remove_waiter(watches[i].readiness, &watches[i].waiter);
    }
    return error;
}

/* False if a close has moved the file to another number. */
static bool attempt(struct bridge_retry *retry, const struct pollfd *fds, struct file_user *user,
                    ssize_t *result)
{
    if (user)
        spin_lock(&user->lock);
    const bool is_in_place = !user || user->fd == fds->fd;
    retry->edges = retry_count_edges(fds, retry->n);
    if (is_in_place)
        *result = retry->attempt(retry, user ? user->fd : -1);
    if (user)
        spin_unlock(&user->lock);
    return is_in_place;
}

/* False as `attempt` is. Every wait ends in an attempt, so that completion wins. */
static bool watch_and_retry(struct bridge_retry *retry, const struct pollfd *fds,
                            struct watch *watches, struct file_user *user, ssize_t *result)
{
    int error = begin_watches(watches, fds, retry->n);
    const bool is_watched = !error;
    bool is_in_place;
    do {
        if (is_watched)
            error = await_edge(retry, fds, watches);
        is_in_place = attempt(retry, fds, user, result);
    } while (is_in_place && *result == -EAGAIN && !error);
    if (is_watched)
        end_watches(watches, retry->n);
    if (!is_in_place || *result != -EAGAIN)
        wait_put_back(wait_self(), error);
    else if (error != -ETIMEDOUT)
        *result = error;
    return is_in_place;
}

static ssize_t retry_on_file(struct bridge_retry *retry)
{
    struct pollfd entry = *retry->fds;
    struct file_user user = {{.key = (uintptr_t)entry.fd}, .fd = entry.fd};
    struct bucket *const bucket = table_bucket(user.entry.key);
    spin_lock(&bucket->lock);
    bucket_add(bucket, &bucket->holders, &user.entry);
    spin_unlock(&bucket->lock);

    ssize_t result = -EBADF;
    struct watch watch;
    /* It moves only once, so `fd` is then safe to read. */
    if (!watch_and_retry(retry, &entry, &watch, &user, &result)) {
        entry.fd = user.fd;
        (void)attempt(retry, &entry, &user, &result);
        if (result == -EAGAIN)
            (void)watch_and_retry(retry, &entry, &watch, &user, &result);
    }

    spin_lock(&bucket->lock);
    bucket_remove(bucket, &bucket->holders, &user.entry);
    spin_unlock(&bucket->lock);
    if (user.fd != retry->fds->fd && user.fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, user.fd));
    return result;
}

ssize_t retry_run(struct bridge_retry *retry)
{
    if (retry->keeps_file)
        return retry_on_file(retry);
    struct watch on_stack[WATCHES_ON_STACK];
    struct watch *const watches =
        retry->n <= WATCHES_ON_STACK ? on_stack : memory_alloc(retry->n * sizeof *watches);
    ssize_t result = -ENOMEM;
    if (watches)
        (void)watch_and_retry(retry, retry->fds, watches, NULL, &result);
    if (watches != on_stack)
        free(watches);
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

/* True if any call has that number as its key. */
static bool visit_users(int fd, bool gives_copies)
{
    struct bucket *const bucket = table_bucket((uintptr_t)fd);
    bool has_users = false;
    spin_lock(&bucket->lock);
    for (struct table_entry *at = NULL; (at = bucket_find(&bucket->holders, (uintptr_t)fd, at));) {
        struct file_user *const user = container_of(at, struct file_user, entry);
        has_users = true;
        spin_lock(&user->lock);
        if (gives_copies && user->fd == fd) {
            const ssize_t copy = SYSTEM(syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
            user->fd = (int)MAX(copy, -1);
        }
        spin_unlock(&user->lock);
    }
    spin_unlock(&bucket->lock);
    return has_users;
}

void retry_before_close(int fd)
{
    if (visit_users(fd, true))
        fake_an_event(fd);
}

/* A call that came during the close would otherwise wait for a file that has gone. */
void retry_after_close(int fd)
{
    if (visit_users(fd, false))
        fake_an_event(fd);
}
