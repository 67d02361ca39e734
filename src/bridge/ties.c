#include "bridge/ties.h"

#include "bridge/table.h"
#include "core/wait/wait.h"
#include "os/pages.h"

struct tie {
    struct table_entry entry;
    struct tie *older; /* or the next spare one */
    struct twill_fiber *fiber;
    struct tie *next_granted;
    bool is_shared;
    bool is_pending; /* the fiber's own: it waits for this lock */
    /* Under the bucket's lock, while it is pending. */
    bool is_published;
    bool is_in_line;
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

/* Whether another fiber's published tie is in the way. */
static bool is_contested(const struct bucket *bucket, const struct tie *tie)
{
    ASSERT_LOCKED(&bucket->lock);
    const uintptr_t key = tie->entry.key;
    for (struct table_entry *at = NULL; (at = bucket_find(&bucket->holders, key, at));) {
        if (tie_of(at)->fiber != tie->fiber && !(tie_of(at)->is_shared && tie->is_shared))
            return true;
    }
    return false;
}

/* A fiber that has the real lock already must not wait for those who are in line for it. */
static bool is_relock(const struct tie *tie)
{
    for (const struct tie *older = tie->older; older; older = older->older) {
        if (older->entry.key == tie->entry.key)
            return true;
    }
    return false;
}

static NOINLINE enum bridge_tie look_for_rivals(struct bucket *bucket, const struct tie *tie)
{
    spin_lock(&bucket->lock);
    const bool has_rivals = is_contested(bucket, tie);
    spin_unlock(&bucket->lock);
    return has_rivals && !is_relock(tie) ? TIE_CONTESTED : TIE_MADE;
}

enum bridge_tie ties_add(struct worker *worker, const void *lock, bool is_shared)
{
    struct tie_pool *const pool = &worker->tie_pool;
    if (unlikely(!pool->spare) && !fill_pool(pool))
        return TIE_NONE;
    struct tie *const tie = pool->spare;
    pool->spare = tie->older;
    tie->entry.key = (uintptr_t)lock;
    tie->older = worker->switching.ties;
    tie->fiber = worker->current;
    tie->is_shared = is_shared;
    worker->switching.ties = tie;
    worker->current->needs_cleanup = true;
    /* A holder on this thread cannot be missed. One on another makes the real lock refuse. */
    struct bucket *const bucket = table_bucket((uintptr_t)lock);
    return bucket_seems_empty(bucket) ? TIE_MADE : look_for_rivals(bucket, tie);
}

static void set_published(struct bucket *bucket, struct tie *tie, bool is_published)
{
    if (is_published)
        bucket_add(bucket, &bucket->holders, &tie->entry);
    else
        bucket_remove(bucket, &bucket->holders, &tie->entry);
    tie->is_published = is_published;
}

static void leave_line(struct bucket *bucket, struct tie *tie)
{
    bucket_remove(bucket, &bucket->waiters, &tie->entry);
    tie->is_in_line = false;
}

/* Whenever a lock has waiters it has a published tie, whose withdrawal comes here. */
static NOINLINE void withdraw(struct tie *tie)
{
    const uintptr_t key = tie->entry.key;
    struct bucket *const bucket = table_bucket(key);
    struct tie *granted = NULL;
    spin_lock(&bucket->lock);
    set_published(bucket, tie, false);
    for (struct tie *next; (next = tie_of(bucket_find(&bucket->waiters, key, NULL))) &&
                           !is_contested(bucket, next);) {
        leave_line(bucket, next);
        if (!wait_claim(next->fiber))
            continue;
        set_published(bucket, next, true);
        next->next_granted = granted;
        granted = next;
    }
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

void ties_remove(struct worker *worker, const void *lock)
{
    struct tie **link = &worker->switching.ties;
    while (*link && (*link)->entry.key != (uintptr_t)lock)
        link = &(*link)->older;
    if (likely(*link))
        undo(worker, link);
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
    for (; tie && !tie->is_published; tie = tie->older) {
        struct bucket *const bucket = table_bucket(tie->entry.key);
        spin_lock(&bucket->lock);
        set_published(bucket, tie, true);
        spin_unlock(&bucket->lock);
    }
}

int ties_await_newest(struct worker *worker, twill_time deadline)
{
    struct tie *const tie = worker->switching.ties;
    struct bucket *const bucket = table_bucket(tie->entry.key);
    if (bucket_seems_empty(bucket) || is_relock(tie))
        return 0;
    spin_lock(&bucket->lock);
    if (!is_contested(bucket, tie)) {
        spin_unlock(&bucket->lock);
        return 0;
    }
    /* It was given its turn, and another fiber had taken the real lock just before. */
    if (tie->is_published)
        set_published(bucket, tie, false);
    tie->is_pending = tie->is_in_line = true;
    wait_prepare(tie->fiber, WAIT_GUARDED, tie->is_shared ? WAIT_READ_LOCK : WAIT_MUTEX,
                 (const void *)tie->entry.key);
    bucket_add(bucket, &bucket->waiters, &tie->entry);
    spin_unlock(&bucket->lock);
    const int error = wait_block(tie->fiber, WAIT_GUARDED, deadline);
    if (error) {
        spin_lock(&bucket->lock);
        if (tie->is_in_line)
            leave_line(bucket, tie);
        spin_unlock(&bucket->lock);
    }
    tie->is_pending = false;
    return error;
}
