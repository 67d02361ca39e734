/*
 * Checking linearizability takes a search in general, but not if each get shows which put it saw
 * (Gibbons and Korach, "Testing Shared Memories", 1997). A put and the gets of its value form a
 * group, which no other operation on the key can come amid. So the history is linearizable unless a
 * get ends before its put starts, or each of two groups has to come before the other.
 */
#include "history.h"

#include <assert.h>

struct group {
    const struct operation *put;
    const struct operation *last; /* to start */
    uint64_t first_end;
};

static bool must_precede(const struct group *a, const struct group *b)
{
    return a->first_end < b->last->start;
}

static struct group *group_of(const struct operation *get, struct group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (groups[i].put->value == get->value)
            return &groups[i];
    }
    return NULL;
}

static const struct operation *check_key(const struct operation *history, size_t count,
                                         unsigned key)
{
    static const struct operation initial = {.is_put = true};
    struct group groups[MAX_OPERATIONS + 1];
    size_t group_count = 0;
    groups[group_count++] = (struct group){&initial, &initial, 0};
    for (const struct operation *put = history; put < history + count; put++) {
        if (put->key == key && put->is_put)
            groups[group_count++] = (struct group){put, put, put->end};
    }
    for (const struct operation *get = history; get < history + count; get++) {
        if (get->key != key || get->is_put || get->end == UNKNOWN)
            continue;
        struct group *const group = group_of(get, groups, group_count);
        if (!group || get->end < group->put->start)
            return get;
        if (get->start > group->last->start)
            group->last = get;
        if (get->end < group->first_end)
            group->first_end = get->end;
        for (const struct group *other = groups; other < groups + group_count; other++) {
            if (other != group && must_precede(group, other) && must_precede(other, group))
                return get;
        }
    }
    return NULL;
}

const struct operation *history_check(const struct operation *history, size_t count)
{
    assert(count <= MAX_OPERATIONS);
    const struct operation *wrong = NULL;
    /* Keys are independent, so each is checked alone, where it first appears. */
    for (size_t i = 0; i < count && !wrong; i++) {
        size_t first = 0;
        while (history[first].key != history[i].key)
            first++;
        if (first == i)
            wrong = check_key(history, count, history[i].key);
    }
    return wrong;
}
