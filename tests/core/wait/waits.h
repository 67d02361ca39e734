/* Every wait that can be cancelled, behind one interface, so that one test can cover them all. */
#ifndef TWILL_TESTS_WAITS_H
#define TWILL_TESTS_WAITS_H

#include "support/bodies.h"

/* The objects start out so that every wait on them blocks. */
struct scene {
    const struct wait_kind *kind;
    twill_chan *empty;
    twill_chan *full;
    twill_chan *rendezvous;
    twill_mutex mutex;
    twill_rwlock written;
    twill_rwlock read;
    twill_sem sem;
    twill_cond cond;
    twill_mutex cond_mutex;
    bool signalled;
};

struct wait_kind {
    const char *name;
    int (*wait)(struct scene *scene, twill_time deadline); /* 0 once granted */
    void (*grant)(struct scene *scene);                    /* lets exactly one wait through */
    bool needs_waiter;                                     /* a grant cannot be left for later */
};

static inline int wait_recv(struct scene *scene, twill_time deadline)
{
    return twill_chan_recv(scene->empty, &(int){0}, deadline);
}

static inline int wait_recv_many(struct scene *scene, twill_time deadline)
{
    int items[2];
    const ssize_t moved = twill_chan_recv_many(scene->empty, items, 2, deadline);
    return moved == 1 ? 0 : (int)moved;
}

static inline int wait_send(struct scene *scene, twill_time deadline)
{
    return twill_chan_send(scene->full, &(int){1}, deadline);
}

static inline int wait_send_many(struct scene *scene, twill_time deadline)
{
    const ssize_t moved = twill_chan_send_many(scene->full, (int[]){1, 1}, 2, deadline);
    return moved == 1 ? 0 : (int)moved;
}

static inline int wait_meet_sender(struct scene *scene, twill_time deadline)
{
    return twill_chan_recv(scene->rendezvous, &(int){0}, deadline);
}

static inline int wait_meet_receiver(struct scene *scene, twill_time deadline)
{
    return twill_chan_send(scene->rendezvous, &(int){1}, deadline);
}

static inline int wait_select(struct scene *scene, twill_time deadline)
{
    int item = 1;
    twill_case cases[] = {{.chan = scene->empty, .op = TWILL_RECV, .item = &item},
                          {.chan = scene->full, .op = TWILL_SEND, .item = &item},
                          {.chan = scene->rendezvous, .op = TWILL_RECV, .item = &item}};
    return twill_select(cases, COUNT_OF(cases), deadline);
}

static inline int wait_mutex(struct scene *scene, twill_time deadline)
{
    return twill_mutex_lock_until(&scene->mutex, deadline);
}

static inline int wait_read_lock(struct scene *scene, twill_time deadline)
{
    return twill_rwlock_read_until(&scene->written, deadline);
}

static inline int wait_write_lock(struct scene *scene, twill_time deadline)
{
    return twill_rwlock_write_until(&scene->read, deadline);
}

static inline int wait_sem(struct scene *scene, twill_time deadline)
{
    return twill_sem_acquire(&scene->sem, 2, deadline);
}

static inline int wait_cond(struct scene *scene, twill_time deadline)
{
    twill_mutex_lock(&scene->cond_mutex);
    const int result =
        scene->signalled ? 0 : twill_cond_wait(&scene->cond, &scene->cond_mutex, deadline);
    twill_mutex_unlock(&scene->cond_mutex);
    return result;
}

static inline void grant_item(struct scene *scene)
{
    CHECK_OK(twill_chan_send(scene->empty, &(int){1}, TWILL_NOWAIT));
}

static inline void grant_room(struct scene *scene)
{
    CHECK_OK(twill_chan_recv(scene->full, &(int){0}, TWILL_NOWAIT));
}

static inline void grant_sender(struct scene *scene)
{
    send_int(scene->rendezvous, 1);
}

static inline void grant_receiver(struct scene *scene)
{
    CHECK_EQ(recv_int(scene->rendezvous), 1);
}

static inline void grant_mutex(struct scene *scene)
{
    twill_mutex_unlock(&scene->mutex);
}

static inline void grant_read_lock(struct scene *scene)
{
    twill_rwlock_write_unlock(&scene->written);
}

static inline void grant_write_lock(struct scene *scene)
{
    twill_rwlock_read_unlock(&scene->read);
}

static inline void grant_permits(struct scene *scene)
{
    twill_sem_release(&scene->sem, 2);
}

static inline void grant_signal(struct scene *scene)
{
    twill_mutex_lock(&scene->cond_mutex);
    scene->signalled = true;
    twill_cond_signal(&scene->cond);
    twill_mutex_unlock(&scene->cond_mutex);
}

static const struct wait_kind wait_kinds[] = {
    {"recv", wait_recv, grant_item, false},
    {"recv_many", wait_recv_many, grant_item, false},
    {"send", wait_send, grant_room, false},
    {"send_many", wait_send_many, grant_room, false},
    {"rendezvous recv", wait_meet_sender, grant_sender, true},
    {"rendezvous send", wait_meet_receiver, grant_receiver, true},
    {"select", wait_select, grant_item, false},
    {"mutex", wait_mutex, grant_mutex, false},
    {"read lock", wait_read_lock, grant_read_lock, false},
    {"write lock", wait_write_lock, grant_write_lock, false},
    {"semaphore", wait_sem, grant_permits, false},
    {"condition", wait_cond, grant_signal, true},
};

/* Calls check once for each kind of wait, on a fresh scene. */
static inline void for_each_wait(void (*check)(struct scene *scene))
{
    for (size_t i = 0; i < COUNT_OF(wait_kinds); i++) {
        struct scene scene = {.kind = &wait_kinds[i],
                              .empty = must_make_chan(sizeof(int), 1),
                              .full = must_make_chan(sizeof(int), 1),
                              .rendezvous = must_make_chan(sizeof(int), 0)};
        test_set_detail(scene.kind->name);
        send_int(scene.full, 1);
        twill_mutex_lock(&scene.mutex);
        twill_rwlock_write(&scene.written);
        twill_rwlock_read(&scene.read);
        check(&scene);
        twill_chan_free(scene.empty);
        twill_chan_free(scene.full);
        twill_chan_free(scene.rendezvous);
    }
}

static inline int wait_forever_in(void *arg)
{
    struct scene *scene = arg;
    return scene->kind->wait(scene, TWILL_FOREVER);
}

#endif
