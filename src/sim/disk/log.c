#include "sim/disk/log.h"

#include "base/random.h"

void log_append(struct log *log, struct record *record, uint64_t stamp)
{
    record->stamp = stamp;
    list_append(&log->records, &record->node);
    log->length++;
}

void log_remove(struct log *log, struct record *record)
{
    list_remove(&log->records, &record->node);
    log->length--;
}

void *log_shift(struct log *log, uint64_t last_stamp)
{
    if (log->length == 0)
        return NULL;
    struct record *const oldest = container_of(log->records.first, struct record, node);
    if (oldest->stamp > last_stamp)
        return NULL;
    log_remove(log, oldest);
    return oldest;
}

uint64_t log_pick_stamp(const struct log *log, uint64_t *random)
{
    uint32_t skips = random_below(random, (uint32_t)log->length);
    LIST_FOR_EACH (node, &log->records) {
        if (skips-- == 0)
            return container_of(node, struct record, node)->stamp;
    }
    return 0;
}

struct loss loss_draw(uint64_t *random, uint64_t stamp)
{
    /* Coins alone would hardly ever give the extremes, once more than a few changes are at stake.
     */
    static const struct {
        bool is_prefix;
        unsigned data, size, name;
    } kinds[] = {
        {false, 0, 0, 0}, {false, 0, 0, 0}, /* all is lost */
        {false, 8, 8, 8},                   /* all is kept */
        {true, 8, 8, 8},  {true, 8, 8, 8},  /* a prefix */
        {false, 0, 8, 8},                   /* only the metadata got there */
        {false, 8, 8, 4},                   /* only names are at fault */
        {false, 4, 8, 8},                   /* only sectors are */
        {false, 4, 4, 4}, {false, 7, 7, 7}, /* at random */
        {true, 4, 4, 4},                    /* which also reaches a sector's older versions */
    };
    const size_t k = random_below(random, ARRAY_LENGTH(kinds));
    const uint64_t last_stamp = stamp - (stamp > 0 && random_below(random, 2));
    /* The classic torn write, which those seldom give: a file has its size, and half its data. */
    if (random_below(random, 4) == 0)
        return (struct loss){random_next(random), last_stamp, {8, 8, 8}, .keeps_sizes = true};
    return (struct loss){random_next(random),
                         kinds[k].is_prefix ? last_stamp : UINT64_MAX,
                         {kinds[k].data, kinds[k].size, kinds[k].name},
                         .keeps_sizes = false};
}

bool loss_keeps(struct loss *loss, enum aspect aspect, uint64_t stamp)
{
    if (aspect == ASPECT_SIZE && loss->keeps_sizes)
        return true;
    return stamp <= loss->last_stamp && random_below(&loss->random, 8) < loss->eighths[aspect];
}
