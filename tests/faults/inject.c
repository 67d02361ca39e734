#include "inject.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "support/test.h"

struct holdings holdings;
struct pretence pretence;

static struct snapshots *snapshots;
static struct fault planned;
static atomic_bool is_armed;

/* Relaxed throughout, so that the wrappers give the library no order that it lacks. */
#define RELAXED memory_order_relaxed

__attribute__((constructor)) static void share_sightings(void)
{
    snapshots =
        mmap(NULL, sizeof *snapshots, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(snapshots != MAP_FAILED);
}

struct snapshots *inject_sightings(void)
{
    return snapshots;
}

void inject_arm(struct fault fault)
{
    for (size_t i = 0; i < COUNT_OF(snapshots->of); i++)
        snapshots->of[i].times = 0;
    snapshots->strikes = 0;
    planned = fault;
    is_armed = true;
}

void inject_disarm(void)
{
    is_armed = false;
}

enum fault_kind inject_armed_kind(void)
{
    return is_armed ? planned.kind : FAULT_NONE;
}

bool inject_is_armed_for(const char *function)
{
    return inject_armed_kind() != FAULT_NONE && !strcmp(planned.function, function);
}

static unsigned count_call(const struct call *call)
{
    for (size_t i = 0; i < COUNT_OF(snapshots->of); i++) {
        const struct call *found = NULL;
        if (atomic_compare_exchange_strong_explicit(&snapshots->of[i].call, &found, call, RELAXED,
                                                    RELAXED) ||
            found == call)
            return atomic_fetch_add_explicit(&snapshots->of[i].times, 1, RELAXED) + 1;
    }
    FAIL("too many wrapped functions");
}

enum fault_kind inject_consult(const struct call *call)
{
    if (!atomic_load_explicit(&is_armed, memory_order_acquire))
        return FAULT_NONE;
    const unsigned nth = count_call(call);
    if (planned.kind == FAULT_NONE || strcmp(call->name, planned.function) != 0 ||
        nth < planned.first || nth - planned.first >= planned.count)
        return FAULT_NONE;
    if (planned.kind != FAULT_SHORT_COUNT) {
        const int error = planned.error ? planned.error : call->error;
        errno = planned.kind == FAULT_INTERRUPT ? EINTR : error;
        atomic_store_explicit(&snapshots->error, errno, RELAXED);
    }
    atomic_fetch_add_explicit(&snapshots->strikes, 1, RELAXED);
    return planned.kind;
}
