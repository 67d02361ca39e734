/* What each fiber was doing at some moment, read without its worker's help. */
#ifndef TWILL_INSPECT_SNAPSHOT_H
#define TWILL_INSPECT_SNAPSHOT_H

#include "core/sched/worker.h"
#include "fiber/agent.h"
#include "inspect/unwind.h"

enum fiber_state { FIBER_RUNNING, FIBER_WAITING, FIBER_RUNNABLE, FIBER_NEW, FIBER_STATES };

struct snapshot {
    const struct twill_fiber *fiber; /* it may be gone by now */
    uint64_t id;
    char *name;
    uintptr_t fn;
    uintptr_t spawn_site;
    enum fiber_state state;
    bool is_cancelled;
    uintptr_t stretch;  /* its address, if the fiber is in one */
    unsigned worker;    /* if it is running there */
    struct agent agent; /* a copy, if it is on its own thread */
    /* If it is waiting. */
    enum wait_kind kind;
    const void *object;
    twill_time since;
    uint64_t target; /* the id of the fiber that it joins */

    uintptr_t sp; /* 0 unless it is suspended */
    uintptr_t stack_top;
    size_t stack_size;
    uint32_t serial; /* of its latest wait */
    const struct backtrace *backtrace;
};

struct snapshots {
    bool running_only; /* set beforehand, to leave out the others */
    struct snapshot *items;
    size_t count;
    size_t room;
    bool incomplete; /* for lack of memory */
};

/* Copies from the descriptor, except the name. The descriptor must stay mapped meanwhile. */
void snapshot_read(struct snapshot *snapshot, const struct twill_fiber *fiber);

/* The serial of the fiber's wait, if it waits for the same thing by now; else the snapshot's own.
 */
uint32_t snapshot_latest_serial(const struct snapshot *snapshot);
/* Whether the fiber is still in that very wait, so that the wait's object has lasted until now. */
bool snapshot_is_in_wait(const struct snapshot *snapshot);

/* Takes the fiber `only`, or with NULL all of them. The list starts empty. */
void snapshots_list(struct snapshots *snapshots, struct scheduler *scheduler,
                    const struct twill_fiber *only);
/* Brings them up to date too. With `running_only`, one that has moved on stays as it was listed. */
void snapshots_add_backtraces(struct snapshots *snapshots, struct scheduler *scheduler,
                              struct unwinder *unwinder);
void snapshots_free(struct snapshots *snapshots);

/* The fiber that a worker was running a moment ago, or NULL. Only compare it. */
const struct twill_fiber *snapshot_running_fiber(const struct worker *worker);

#endif
