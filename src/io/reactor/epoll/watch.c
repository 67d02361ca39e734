/*
 * A handle's descriptor joins the set of each runtime that waits for it, so no runtime relies on
 * another. Only the last is remembered; joining an earlier one again costs a call and does no harm.
 */
#include "io/reactor/epoll/watch.h"

#include "io/reactor/epoll/poll_thread.h"

static int find_set(struct watch *watch)
{
    struct scheduler *const scheduler = wait_self()->scheduler;
    watch->uses_poll_thread = !scheduler;
    if (!scheduler)
        return poll_thread_acquire(&watch->set);
    watch->set = &io_poller_use(scheduler)->set;
    return 0;
}

static NOINLINE int join(struct watch *watch, int fd, bool borrows)
{
    struct readiness *const readiness = watch->readiness;
    spin_lock(&readiness->membership_lock);
    int error = event_set_add(watch->set, fd, readiness);
    /* What epoll cannot watch never changes its answer to poll. */
    if (borrows && error == -EPERM)
        error = 0;
    if (!error && borrows) {
        readiness->borrowers++;
        watch->borrowed_fd = fd;
    } else if (!error) {
        store_relaxed(&readiness->member_of, watch->set->id);
    }
    spin_unlock(&readiness->membership_lock);
    if (error)
        watch_end(watch);
    return error;
}

int watch_owned_slow(struct watch *watch, int fd)
{
    if (fd < 0)
        return 0;
    const int error = find_set(watch);
    if (error || load_relaxed(&watch->readiness->member_of) == watch->set->id)
        return error;
    return join(watch, fd, false);
}

int watch_borrowed(struct watch *watch, int fd)
{
    *watch = (struct watch){.readiness = readiness_of(fd), .borrowed_fd = -1};
    const int error = watch->readiness ? find_set(watch) : -ENOMEM;
    return error ? error : join(watch, fd, true);
}

void watch_end_slow(struct watch *watch)
{
    struct readiness *const readiness = watch->readiness;
    if (watch->borrowed_fd >= 0) {
        spin_lock(&readiness->membership_lock);
        if (--readiness->borrowers == 0 && !watch->stays &&
            load_relaxed(&readiness->member_of) == 0)
            event_set_remove(watch->set, watch->borrowed_fd);
        spin_unlock(&readiness->membership_lock);
    }
    if (watch->uses_poll_thread)
        poll_thread_release(watch->set);
}

/* Closing takes a descriptor out of every set, unless a copy of it keeps the file open. */
void watch_forget(int fd, struct readiness *readiness, bool may_have_copies)
{
    const uint64_t member_of = exchange(&readiness->member_of, 0, RELAXED);
    struct scheduler *const scheduler = wait_self()->scheduler;
    struct io_poller *const poller = scheduler ? io_poller_of(scheduler) : NULL;
    if (may_have_copies && poller && poller->set.id == member_of)
        event_set_remove(&poller->set, fd);
}
