#include "sim/host.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/options.h"
#include "base/random.h"
#include "core/sched/lifecycle.h"
#include "core/sched/observe.h"
#include "core/wait/queue.h"
#include "sim/crash.h"
#include "sim/disk.h"
#include "sim/simulation.h"
#include "sync/cancel.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* 10.128.0.0 */
#define FIRST_DEFAULT_ADDRESS UINT32_C(0x0a800000)

struct twill_host *host_by_name(const struct hosts *hosts, const char *name)
{
    for (size_t i = 0; i < hosts->count; i++) {
        if (strcasecmp(hosts->all[i]->name, name) == 0)
            return hosts->all[i];
    }
    return NULL;
}

struct twill_host *host_by_address(const struct hosts *hosts, const struct in6_addr *address)
{
    for (size_t i = 0; i < hosts->count; i++) {
        for (size_t n = 0; n < hosts->all[i]->address_count; n++) {
            if (IN6_ARE_ADDR_EQUAL(&hosts->all[i]->addresses[n], address))
                return hosts->all[i];
        }
    }
    return NULL;
}

static struct in6_addr mapped(uint32_t in_network_order)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), in_network_order}};
}

/* A host cannot have one that stands for any host, or for the caller's own. */
static bool parse_address(const char *text, struct in6_addr *out)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1) {
        *out = mapped(v4.s_addr);
        return v4.s_addr != INADDR_ANY && ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
    }
    return inet_pton(AF_INET6, text, out) == 1 && !IN6_IS_ADDR_UNSPECIFIED(out) &&
           !IN6_IS_ADDR_LOOPBACK(out) && !IN6_IS_ADDR_V4MAPPED(out);
}

static int read_addresses(const struct hosts *hosts, struct twill_host *host, const char *list)
{
    for (uint32_t n = host->index + 1U; !list && host->address_count == 0; n++) {
        host->addresses[0] = mapped(htonl(FIRST_DEFAULT_ADDRESS + n));
        host->address_count = !host_by_address(hosts, &host->addresses[0]);
    }
    while (list && *(list += strspn(list, ", []"))) {
        char text[INET6_ADDRSTRLEN] = "";
        const size_t size = strcspn(list, ", []");
        struct in6_addr *const address = &host->addresses[host->address_count];
        if (size >= sizeof text || host->address_count++ == MAX_HOST_ADDRESSES ||
            !parse_address(memcpy(text, list, size), address))
            return -EINVAL;
        if (host_by_address(hosts, address))
            return -EEXIST;
        list += size;
    }
    return host->address_count > 0 ? 0 : -EINVAL;
}

static int add_host(struct simulation *simulation, const char *name,
                    const twill_host_options *options)
{
    struct hosts *const hosts = &simulation->hosts;
    const size_t name_size = strspn(name, NAME_BYTES);
    if (name_size == 0 || name_size >= HOST_NAME_ROOM || name[name_size])
        return -EINVAL;
    if (host_by_name(hosts, name) || strcasecmp(name, "localhost") == 0)
        return -EEXIST;
    if (hosts->count > TWILL_MAX_HOSTS)
        return -EAGAIN;
    struct twill_host model = {.simulation = simulation,
                               .index = (uint16_t)hosts->count,
                               .clock_skew = options->clock_skew,
                               .is_reliable = options->is_reliable != 0,
                               .random = random_next(&(uint64_t){simulation->seed}) + hosts->count};
    model.random = random_next(&model.random);
    memcpy(model.name, name, name_size);
    const int error = read_addresses(hosts, &model, options->addresses);
    if (error)
        return error;
    struct twill_host **const all = memory_resize(hosts->all, (hosts->count + 1) * sizeof(void *));
    if (all)
        hosts->all = all;
    if (!all || !(all[hosts->count] = memory_alloc(sizeof model)))
        return -ENOMEM;
    *all[hosts->count++] = model;
    return 0;
}

int hosts_open(struct simulation *simulation)
{
    return add_host(simulation, "main", TWILL_HOST_OPTIONS(.is_reliable = 1));
}

void hosts_close(struct hosts *hosts)
{
    while (hosts->count > 0) {
        disk_free(hosts->all[--hosts->count]->disk);
        free(hosts->all[hosts->count]);
    }
    free(hosts->all);
}

static void release_handle(void *fiber)
{
    if (join_detach(&((struct twill_fiber *)fiber)->join) == JOIN_ENDED)
        fiber_free(this_worker(), fiber);
}

void host_note_spawn(struct simulation *simulation, struct twill_fiber *fiber)
{
    struct twill_host *const host =
        simulation->starting ? simulation->starting : simulation->current;
    simulation->starting = NULL;
    fiber->observer_note = host->index;
    host->fiber_count++;
    if (host->index > 0 && load_relaxed(&fiber->join.state) == JOIN_RUNNING)
        hook_object_created(fiber, release_handle);
    if (host->state == HOST_DRAINING)
        cancel_fiber(fiber);
}

void host_note_turn(struct twill_host *host, bool has_ended)
{
    const bool counts = !host->crashes_in_sync || host->has_begun_sync;
    host->has_begun_sync = false;
    if (has_ended && --host->fiber_count == 0 && host->state == HOST_DRAINING) {
        crash_begin(host, HOST_EXITED);
    } else if (host->state == HOST_RUNNING && host->turns_to_crash > 0 && counts &&
               --host->turns_to_crash == 0) {
        host->is_machine_down = host->planned_crash == TWILL_CRASH_MACHINE;
        crash_begin(host, HOST_CRASHED);
    }
}

static bool is_on_callers_host(const struct twill_fiber *fiber)
{
    const struct simulation *const simulation = simulation_of(this_worker());
    return host_of(&simulation->hosts, fiber) == simulation->current;
}

static int run_process(void *arg)
{
    struct twill_host *const host = arg;
    const int result = host->fn(host->arg);
    /* A fiber that was woken may run on a little after a crash has begun. */
    if (host->state == HOST_RUNNING) {
        host->result = result;
        host->state = HOST_DRAINING;
        cancel_matching(this_worker()->scheduler, is_on_callers_host);
    }
    return 0;
}

/* It does not switch. */
static int start_process(struct twill_host *host)
{
    struct scheduler *const scheduler = this_worker()->scheduler;
    const struct fiber_plan plan = {run_process, host, host->start_site, scheduler->stack_order,
                                    .detached = true};
    char *const name = memory_copy_text(host->name);
    struct twill_fiber *fiber;
    const int error = name ? fiber_create(scheduler, &plan, true, &fiber) : -ENOMEM;
    if (error) {
        free(name);
        return error;
    }
    fiber_set_name(fiber, name);
    host->state = HOST_RUNNING;
    host->is_machine_down = false;
    host->crashed_by = NULL;
    host->is_held_down = false;
    host->simulation->starting = host;
    fiber_launch(fiber);
    return 0;
}

int twill_host_start(twill_host **out, const char *name, twill_fn fn, void *arg,
                     const twill_host_options *given)
{
    twill_host_options options;
    if (!name || !fn || !options_read(&options, sizeof options, sizeof options, given))
        return -EINVAL;
    if (!caller_is_simulated())
        return -ENOTSUP;
    struct simulation *const simulation = simulation_of(scheduling_point());
    int error = add_host(simulation, name, &options);
    if (error)
        return error;
    struct twill_host *const host = simulation->hosts.all[simulation->hosts.count - 1];
    host->fn = fn;
    host->arg = arg;
    host->start_site = __builtin_return_address(0);
    simulation->observer.spawns_posts = true;
    if ((error = start_process(host)))
        free(simulation->hosts.all[--simulation->hosts.count]);
    else if (out)
        *out = host;
    return error;
}

static int await_change(struct twill_host *host, enum wait_mode mode, twill_time deadline)
{
    struct spinlock *const lock = wait_queue_lock_for(host);
    spin_lock(lock);
    return wait_queue_wait(&host->waiters, lock, mode, WAIT_HOST, host->name, deadline);
}

int host_await_change(struct twill_host *host, twill_time deadline)
{
    return await_change(host, WAIT_UNTIL_SIGNALLED, deadline);
}

bool host_await_stopped(struct twill_host *host)
{
    while (host->state == HOST_STOPPING)
        (void)await_change(host, WAIT_GUARDED, TWILL_FOREVER);
    return !twill_host_is_running(host);
}

static void crash(struct twill_host *host, int what, bool holds_down)
{
    scheduling_point();
    (void)host_await_stopped(host);
    host->is_held_down |= holds_down;
    const bool is_machine = what == TWILL_CRASH_MACHINE;
    if (twill_host_is_running(host) || (is_machine && !host->is_machine_down)) {
        host->is_machine_down = is_machine;
        const bool has_returned = host->state == HOST_EXITED || host->state == HOST_DRAINING;
        crash_begin(host, has_returned ? HOST_EXITED : HOST_CRASHED);
        (void)host_await_stopped(host);
    }
}

void host_crash(struct twill_host *host, int what)
{
    crash(host, what, false);
}

int twill_host_crash(twill_host *host, int what)
{
    if (!host || !caller_is_simulated() ||
        (what != TWILL_CRASH_PROCESS && what != TWILL_CRASH_MACHINE))
        return -EINVAL;
    if (host->index == 0)
        return -EPERM;
    crash(host, what, true);
    return 0;
}

void hosts_crash_all(struct simulation *simulation)
{
    /* One that is yet to be crashed may restart one that has been. */
    for (bool has_crashed_any = true; has_crashed_any;) {
        has_crashed_any = false;
        for (size_t i = 1; i < simulation->hosts.count; i++) {
            struct twill_host *const host = simulation->hosts.all[i];
            if (twill_host_is_running(host))
                has_crashed_any = twill_host_crash(host, TWILL_CRASH_PROCESS) == 0;
        }
    }
}

int host_restart(struct twill_host *host)
{
    if (twill_host_is_running(host))
        return -EBUSY;
    journal_note(host, "restarts");
    return start_process(host);
}

int twill_host_restart(twill_host *host)
{
    if (!host || !caller_is_simulated())
        return -EINVAL;
    scheduling_point();
    (void)host_await_stopped(host);
    return host_restart(host);
}

int twill_host_wait(twill_host *host, int *result, twill_time deadline)
{
    if (!host || !caller_is_simulated())
        return -EINVAL;
    if (host->index == 0 || host == twill_host_self())
        return -EDEADLK;
    const uint64_t exits = host->exits;
    int error = wait_enter(deadline);
    /* By the time that we run, somebody else may have restarted it. */
    while (!error && host->state != HOST_EXITED && host->exits == exits)
        error = host_await_change(host, deadline);
    if (!error && result)
        *result = host->result;
    return error;
}

bool twill_host_is_running(const twill_host *host)
{
    return host && host->state != HOST_EXITED && host->state != HOST_CRASHED;
}

twill_host *twill_host_self(void)
{
    return caller_is_simulated() ? simulation_of(this_worker())->current : NULL;
}

const char *twill_host_name(const twill_host *host)
{
    return host ? host->name : "";
}

void twill_host_set_clock_skew(twill_host *host, int64_t ns)
{
    if (!host)
        return;
    host->clock_skew = ns;
    journal_note(host, "the wall clock is set %+.6f s from the true time", (double)ns / TWILL_SEC);
}
