/* Running a seed twice, and comparing the runs turn by turn. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/random.h"
#include "sim/run.h"

int turn_record_add(struct turn_record *record, uint64_t digest)
{
    const uint32_t folded = (uint32_t)random_next(&digest);
    if (record->is_complete) {
        const size_t turn = record->compared++;
        return turn < record->count && record->digests[turn] == folded ? 0 : -ENOTRECOVERABLE;
    }
    if (record->count == record->room) {
        const size_t room = 2 * record->room + 1024;
        uint32_t *const digests = memory_resize(record->digests, room * sizeof *digests);
        if (!digests)
            return -ENOMEM;
        record->digests = digests;
        record->room = room;
    }
    record->digests[record->count++] = folded;
    return 0;
}

static int run_again(struct run *run)
{
    struct turn_record *const record = run->record;
    struct run again = *run;
    again.journal = NULL;
    record->is_complete = true;
    const int result = simulation_run(&again);
    if (result == 0 && record->compared == record->count)
        return 0;
    if (result == -ENOMEM)
        return result;
    if (again.ending != ENDED_BY_DIVERGENCE)
        log_line("not deterministic: a second run of seed %" PRIu64
                 " ended with %d after %zu turns, and the first with 0 after %zu",
                 run->seed, result, record->compared, record->count);
    run->ending = ENDED_BY_DIVERGENCE;
    return -ENOTRECOVERABLE;
}

int simulation_run_checked(struct run *run)
{
    if (!run->options->check_determinism)
        return simulation_run(run);
    struct turn_record record = {0};
    run->record = &record;
    int result = simulation_run(run);
    if (result == 0)
        result = run_again(run);
    run->record = NULL;
    free(record.digests);
    return result;
}
