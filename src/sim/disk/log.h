/* Changes that are not durable yet, and the rule by which one crash keeps or loses them. */
#ifndef TWILL_SIM_DISK_LOG_H
#define TWILL_SIM_DISK_LOG_H

#include <stdint.h>

#include "base/list.h"

/* It comes first in a change. */
struct record {
    struct list_node node;
    uint64_t stamp;
};

/* Oldest first. Zero is empty. */
struct log {
    struct list records;
    size_t length;
};

enum aspect { ASPECT_DATA, ASPECT_SIZE, ASPECT_NAME, ASPECTS };

struct loss {
    uint64_t random;
    uint64_t last_stamp;       /* all that is later is lost */
    unsigned eighths[ASPECTS]; /* the chance that an earlier change is kept */
    bool keeps_sizes;          /* whatever the other two say */
};

void log_append(struct log *log, struct record *record, uint64_t stamp);
void log_remove(struct log *log, struct record *record);
/* Removes and returns the oldest, unless there is none as old as `last_stamp`. */
void *log_shift(struct log *log, uint64_t last_stamp);
/* That of any record, or 0 if there is none. */
uint64_t log_pick_stamp(const struct log *log, uint64_t *random);

/* If the crash is of a kind that keeps a prefix, that ends about `stamp`. */
struct loss loss_draw(uint64_t *random, uint64_t stamp);
bool loss_keeps(struct loss *loss, enum aspect aspect, uint64_t stamp);

#endif
