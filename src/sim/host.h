/* A simulation's hosts. A fiber's host is in its observer_note: see sim/random_queue.h. */
#ifndef TWILL_SIM_HOST_H
#define TWILL_SIM_HOST_H

#include <netinet/in.h>

#include <twill/hosts.h>

#include "sim/jobs.h"
#include "sim/network.h"
#include "sim/random_queue.h"

enum { HOST_NAME_ROOM = 64, MAX_HOST_ADDRESSES = 8 };

enum host_state {
    HOST_RUNNING,
    HOST_DRAINING, /* its main function has returned, and the other fibers are cancelled */
    HOST_STOPPING, /* see sim/crash.c */
    HOST_EXITED,   /* with `result` */
    HOST_CRASHED,
};

struct twill_host {
    struct simulation *simulation;
    uint16_t index; /* 0 is "main" */
    char name[HOST_NAME_ROOM];
    struct in6_addr addresses[MAX_HOST_ADDRESSES]; /* IPv4 ones are mapped */
    size_t address_count;
    int64_t clock_skew;
    bool is_reliable;
    uint64_t random; /* twill_random's, so that what other hosts draw makes no difference */
    twill_fn fn;
    void *arg;
    const void *start_site;

    enum host_state state;
    bool is_machine_down; /* from a machine's crash until the restart */
    int result;
    uint64_t exits;
    size_t fiber_count;
    struct list objects; /* see sim/resources.h */
    struct list waiters; /* for a change of state */
    struct ports ports;
    struct disk *disk; /* NULL until it is used */
    struct jobs jobs;

    /* The injector's. */
    uint32_t turns_to_crash; /* 0 if no crash is planned */
    int planned_crash;
    bool crashes_in_sync; /* the only turns that count are those that end by starting a sync */
    bool has_begun_sync;  /* in this turn */
    const struct fault *crashed_by; /* which is to restart it */
    bool is_held_down;              /* the program has crashed it too, so only that restarts it */

    /* While it is stopping. */
    struct list_node stopping;
    enum host_state next_state;
    bool are_waits_ended;
};

/* Zero has none, not even "main". */
struct hosts {
    struct twill_host **all;
    size_t count;
    struct list stopping;
};

/* Adds "main". Returns 0 or -ENOMEM. */
int hosts_open(struct simulation *simulation);
/* Once no fiber is left. */
void hosts_close(struct hosts *hosts);

static inline struct twill_host *host_of(const struct hosts *hosts, const struct twill_fiber *fiber)
{
    return hosts->all[fiber->observer_note & NOTE_HOST_MASK];
}

/* These give NULL if there is none. Names ignore letter case. */
struct twill_host *host_by_name(const struct hosts *hosts, const char *name);
struct twill_host *host_by_address(const struct hosts *hosts, const struct in6_addr *address);

int64_t host_wall_time(const struct twill_host *host);

/* A new fiber joins the host of the one that runs. */
void host_note_spawn(struct simulation *simulation, struct twill_fiber *fiber);
/* On the scheduler's stack, after each turn of one of its fibers. */
void host_note_turn(struct twill_host *host, bool has_ended);

/* Waits until the host has next stopped. Returns as any wait does. */
int host_await_change(struct twill_host *host, twill_time deadline);
/* Waits while it is stopping. Returns whether it is down then. */
bool host_await_stopped(struct twill_host *host);

/* For the injector. This crash does not hold the host down, and this restart does not switch. */
void host_crash(struct twill_host *host, int what);
int host_restart(struct twill_host *host);

/* From the simulation's first fiber: crashes every process that still runs. */
void hosts_crash_all(struct simulation *simulation);

#endif
