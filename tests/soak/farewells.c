/*
 * Objects that are given up the moment their last user is released, while the call that released it
 * is still returning. A lock is overwritten with a pattern, which a late touch trips on or changes.
 */
#include <string.h>

#include "activity.h"

enum { PATTERN = 0xa5 };

union object {
    twill_mutex mutex;
    twill_rwlock rwlock;
    twill_sem sem;
    twill_waitgroup group;
    twill_chan *chan;
};

enum farewell_kind { BY_MUTEX, BY_RWLOCK, BY_SEM, BY_GROUP, BY_SEND, BY_RECV, BY_CLOSE, KINDS };

struct farewell {
    enum farewell_kind kind;
    union object object;
};

static void set_up(struct farewell *farewell, struct actor *actor)
{
    union object *object = &farewell->object;
    if (farewell->kind == BY_MUTEX) {
        twill_mutex_lock(&object->mutex);
    } else if (farewell->kind == BY_RWLOCK) {
        twill_rwlock_read(&object->rwlock);
    } else if (farewell->kind == BY_GROUP) {
        twill_waitgroup_add(&object->group, 1);
    } else if (farewell->kind != BY_SEM) {
        const size_t capacity = actor_below(actor, 2);
        object->chan = must_make_chan(sizeof(uint64_t), capacity);
        if (farewell->kind == BY_RECV && capacity > 0)
            CHECK_OK(twill_chan_send(object->chan, &(uint64_t){1}, TWILL_NOWAIT));
    }
}

static int release(void *arg)
{
    struct farewell *farewell = arg;
    union object *object = &farewell->object;
    uint64_t item = 1;
    twill_shield();
    switch (farewell->kind) {
    case BY_MUTEX:
        twill_mutex_unlock(&object->mutex);
        return 0;
    case BY_RWLOCK:
        twill_rwlock_read_unlock(&object->rwlock);
        return 0;
    case BY_SEM:
        twill_sem_release(&object->sem, 1);
        return 0;
    case BY_GROUP:
        twill_waitgroup_done(&object->group);
        return 0;
    case BY_SEND:
        return twill_chan_send(object->chan, &item, TWILL_FOREVER);
    case BY_RECV:
        return twill_chan_recv(object->chan, &item, TWILL_FOREVER);
    default:
        return twill_chan_close(object->chan);
    }
}

static int await_release(struct farewell *farewell, twill_time deadline)
{
    union object *object = &farewell->object;
    uint64_t item = 1;
    switch (farewell->kind) {
    case BY_MUTEX:
        return twill_mutex_lock_until(&object->mutex, deadline);
    case BY_RWLOCK:
        return twill_rwlock_write_until(&object->rwlock, deadline);
    case BY_SEM:
        return twill_sem_acquire(&object->sem, 1, deadline);
    case BY_GROUP:
        return twill_waitgroup_wait(&object->group, deadline);
    case BY_RECV:
        return twill_chan_send(object->chan, &item, deadline);
    default:
        return twill_chan_recv(object->chan, &item, deadline);
    }
}

static void say_farewell(struct actor *actor, void *state)
{
    struct farewell farewell = {.kind = (enum farewell_kind)actor_below(actor, KINDS)};
    set_up(&farewell, actor);
    twill_fiber *releaser = actor_spawn_anywhere(actor, release, &farewell);
    twill_shield();
    int result;
    while ((result = await_release(&farewell, actor_deadline(actor))) == -ETIMEDOUT)
        continue;
    twill_unshield();
    CHECK_EQ(result, farewell.kind == BY_CLOSE ? -EPIPE : 0);
    if (farewell.kind >= BY_SEND)
        twill_chan_free(farewell.object.chan);
    memset(&farewell.object, PATTERN, sizeof farewell.object);
    CHECK_OK(actor_join(actor, releaser));
    for (size_t i = 0; i < sizeof farewell.object; i++)
        CHECK_EQ(((const unsigned char *)&farewell.object)[i], PATTERN);
    tally(state, 1);
    actor->progress++;
}

static void count_farewells(void *state, unsigned actors)
{
    CHECK_EQ(*(atomic_int *)state, actors * ACTOR_STEPS);
}

const struct activity farewell_activity = {"farewell", sizeof(atomic_int), false,
                                           NULL,       say_farewell,       count_farewells};
