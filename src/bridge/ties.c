#include "bridge/ties.h"

#include "bridge/table.h"
#include "core/wait/pause_hook.h"
#include "os/pages.h"

struct tie {
    struct table_entry entry;
    struct tie *older; /* or the next spare one */
    struct twill_fiber *fiber;
    struct tie *next_granted;
    enum bridge_access access;
    bool is_pending; /* the fiber's own: it waits for this lock */
    /* Under the bucket's lock, while it is pending. */
    bool is_published;
    bool is_in_line;
};

struct line_wait {
    struct pause_hook hook;
    struct tie *tie;
};

/* Not from malloc, which may be the one that is locking. The first of a page links the pages. */
enum { TIES_IN_A_PAGE = 4096 / sizeof(struct tie) };

static COLD bool fill_pool(struct tie_pool *pool)
{
    struct tie *const page = pages_map(TIES_IN_A_PAGE * sizeof *page);
    if (!page)
        return false;
    page->older = pool->pages;
    pool->pages = page;
    for (size_t i = 1; i < TIES_IN_A_PAGE; i++) {
        page[i].older = pool->spare;
        pool->spare = &page[i];
    }
    return true;
}

void ties_free_pool(struct worker *worker)
{
    for (struct tie *page; (page = worker->tie_pool.pages);) {
        worker->tie_pool.pages = page->older;
        (void)pages_unmap(page, TIES_IN_A_PAGE * sizeof *page);
    }
}

static struct tie *tie_of(struct table_entry *entry)
{
    return entry ? container_of(entry, struct tie, entry) : NULL;
}

static bool is_shared(const struct tie *tie)
{
    return tie->access >= ACCESS_READ;
}

/* Whether a published tie is in the way. Those that are not shared come first, so one will tell. */
static bool is_contested(const struct bucket *bucket, const struct tie *tie)
{
    ASSERT_LOCKED(&bucket->lock);
    struct table_entry *first = bucket_find(&bucket->holders, tie->entry.key, NULL);
    if (first == &tie->entry)
        first = bucket_find(&bucket->holders, tie->entry.key, first);
    return first && !(is_shared(tie_of(first)) && is_shared(tie));
}

/* For a tie that is no relock, and is not in line. */
static bool must_wait(const struct bucket *bucket, const struct tie *tie)
{
    return is_contested(bucket, tie) ||
           (tie->access == ACCESS_READ_AFTER_WRITERS && !tie->is_published &&
            bucket_find(&bucket->waiters, tie->entry.key, NULL));
}

static bool includes(const struct tie *ties, uintptr_t key)
{
    while (ties && ties->entry.key != key)
        ties = ties->older;
    return ties != NULL;
}

/* A fiber that has the real lock already must not wait for those who are in line for it. */
static bool is_relock(const struct tie *tie)
{
    return includes(tie->older, tie->entry.key);
}

static NOINLINE enum bridge_tie look_for_rivals(struct bucket *bucket, const struct tie *tie)
{
    if (is_relock(tie))
        return TIE_MADE;
    spin_lock(&bucket->lock);
    const bool has_rivals = must_wait(bucket, tie);
    spin_unlock(&bucket->lock);
    return has_rivals ? TIE_CONTESTED : TIE_MADE;
}

enum bridge_tie ties_add(struct worker *worker, const void *lock, enum bridge_access access)
{
    struct tie_pool *const pool = &worker->tie_pool;
    if (unlikely(!pool->spare) && !fill_pool(pool))
        return TIE_NONE;
    struct tie *const tie = pool->spare;
    pool->spare = tie->older;
    tie->entry.key = (uintptr_t)lock;
    tie->older = worker->switching.ties;
    tie->fiber = worker->current;
    tie->access = access;
    worker->switching.ties = tie;
    worker->current->needs_cleanup = true;
    /* A holder on this thread cannot be missed. One on another makes the real lock refuse. */
    struct bucket *const bucket = table_bucket((uintptr_t)lock);
    return bucket_seems_empty(bucket) ? TIE_MADE : look_for_rivals(bucket, tie);
}

static void enter_holders(struct bucket *bucket, struct tie *tie)
{
    (is_shared(tie) ? bucket_add : bucket_add_first)(bucket, &bucket->holders, &tie->entry);
    tie->is_published = true;
}

static void leave_bucket(struct bucket *bucket, struct tie *tie)
{
    if (tie->is_published || tie->is_in_line)
        bucket_remove(bucket, tie->is_published ? &bucket->holders : &bucket->waiters, &tie->entry);
    tie->is_published = tie->is_in_line = false;
}

static void publish(struct tie *tie)
{
    struct bucket *const bucket = table_bucket(tie->entry.key);
    spin_lock(&bucket->lock);
    enter_holders(bucket, tie);
    spin_unlock(&bucket->lock);
}

/* Wins and publishes those in line whose turn it is. A reader's turn is every reader's. */
static struct tie *grant_turns(struct bucket *bucket, uintptr_t key)
{
    struct tie *granted = NULL;
    struct tie **end = &granted;
    for (struct table_entry *at = bucket_find(&bucket->waiters, key, NULL); at;) {
        struct tie *const next = tie_of(at);
        const bool is_blocked = is_contested(bucket, next);
        if (is_blocked && !(granted && granted->access == ACCESS_READ))
            break;
        at = bucket_find(&bucket->waiters, key, at);
        if (is_blocked)
            continue;
        leave_bucket(bucket, next);
        if (!wait_claim(next->fiber))
            continue;
        enter_holders(bucket, next);
        *end = next;
        end = &next->next_granted;
    }
    *end = NULL;
    return granted;
}

/* Whenever a lock has waiters it has a published tie, whose withdrawal comes here. */
static NOINLINE void withdraw(struct tie *tie)
{
    struct bucket *const bucket = table_bucket(tie->entry.key);
    spin_lock(&bucket->lock);
    leave_bucket(bucket, tie);
    struct tie *granted = grant_turns(bucket, tie->entry.key);
    spin_unlock(&bucket->lock);
    while (granted) {
        struct twill_fiber *const fiber = granted->fiber;
        granted = granted->next_granted;
        wait_resume(fiber);
    }
}

static ALWAYS_INLINE void undo(struct worker *worker, struct tie **link)
{
    struct tie *const tie = *link;
    *link = tie->older;
    if (unlikely(tie->is_published))
        withdraw(tie);
    tie->older = worker->tie_pool.spare;
    worker->tie_pool.spare = tie;
}

bool ties_remove(struct worker *worker, const void *lock)
{
    struct tie **link = &worker->switching.ties;
    while (*link && (*link)->entry.key != (uintptr_t)lock)
        link = &(*link)->older;
    if (unlikely(!*link))
        return false;
    undo(worker, link);
    return true;
}

void ties_drop(struct worker *worker)
{
    while (worker->switching.ties)
        undo(worker, &worker->switching.ties);
}

void ties_publish(struct worker *worker)
{
    struct tie *tie = worker->switching.ties;
    if (tie->is_pending)
        tie = tie->older;
    /* The switch that published one published all that are older. */
    for (; tie && !tie->is_published; tie = tie->older)
        publish(tie);
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    withdraw(container_of(hook, struct line_wait, hook)->tie);
}

/* With the bucket's lock, which it releases. Returns -ETIMEDOUT, or 0 to look again. */
static int wait_in_line(const struct worker *worker, struct bucket *bucket, struct tie *tie,
                        twill_time deadline)
{
    static const enum wait_kind kinds[] = {WAIT_MUTEX, WAIT_WRITE_LOCK, WAIT_READ_LOCK,
                                           WAIT_READ_LOCK};
    /* If so, somebody took the real lock just before its turn came, and it keeps its place. */
    const bool had_its_turn = tie->is_published;
    leave_bucket(bucket, tie);
    tie->is_pending = tie->is_in_line = true;
    struct line_wait wait = {.tie = tie};
    pause_hook_push(worker, tie->fiber, &wait.hook, on_pause);
    wait_prepare(tie->fiber, WAIT_GUARDED, kinds[tie->access], (const void *)tie->entry.key);
    (had_its_turn ? bucket_add_first : bucket_add)(bucket, &bucket->waiters, &tie->entry);
    spin_unlock(&bucket->lock);
    const int error = wait_block(tie->fiber, WAIT_GUARDED, deadline);
    (void)pause_hook_pop(tie->fiber, &wait.hook);
    if (error == -ETIMEDOUT)
        withdraw(tie);
    tie->is_pending = false;
    return error == WAIT_SET_ASIDE ? 0 : error;
}

int ties_await_newest(struct worker *worker, twill_time deadline)
{
    struct tie *const tie = worker->switching.ties;
    struct bucket *const bucket = table_bucket(tie->entry.key);
    int error = 0;
    /* A turn is not enough: a fiber on this thread may have got the lock first, and switched. */
    while (!error && !bucket_seems_empty(bucket) && !is_relock(tie)) {
        spin_lock(&bucket->lock);
        if (!must_wait(bucket, tie)) {
            spin_unlock(&bucket->lock);
            break;
        }
        error = wait_in_line(worker, bucket, tie, deadline);
    }
    return error;
}

bool ties_has_own(const struct worker *worker, const void *lock)
{
    return includes(worker->switching.ties, (uintptr_t)lock);
}

bool ties_has_another(const void *lock)
{
    struct bucket *const bucket = table_bucket((uintptr_t)lock);
    if (bucket_seems_empty(bucket))
        return false;
    const struct twill_fiber *const self = wait_self();
    struct table_entry *at = NULL;
    spin_lock(&bucket->lock);
    do
        at = bucket_find(&bucket->holders, (uintptr_t)lock, at);
    while (at && tie_of(at)->fiber == self);
    spin_unlock(&bucket->lock);
    return at != NULL;
}

int ties_wait_holding(const struct bridge_hold *holds, size_t n, int (*wait)(void *), void *arg)
{
    DEBUG_ASSERT(n <= BRIDGE_MOST_HOLDS);
    struct tie ties[BRIDGE_MOST_HOLDS];
    for (size_t i = 0; i < n; i++) {
        ties[i] = (struct tie){
            .entry.key = (uintptr_t)holds[i].lock, .fiber = wait_self(), .access = holds[i].access};
        publish(&ties[i]);
    }
    const int result = wait(arg);
    for (size_t i = 0; i < n; i++)
        withdraw(&ties[i]);
    return result;
}
