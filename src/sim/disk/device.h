/* What all of a disk's files share: its settings, its space, its delays and its luck. */
#ifndef TWILL_SIM_DISK_DEVICE_H
#define TWILL_SIM_DISK_DEVICE_H

#include <twill/io.h>
#include <twill/sim_disk.h>

#include "base/compiler.h"

/* A sector is written whole or not at all. Space is taken by the page. */
enum { SECTOR_BYTES = 512, PAGE_BYTES = 4096 };

struct device {
    struct twill_host *host;
    twill_disk_options chosen;
    twill_disk_options injected;
    uint64_t random;
    uint64_t stamp; /* of the latest change, to contents or to names */
    uint64_t pages_used;
};

enum pace { PACE_CACHE, PACE_SYNC };
enum mishap { MISHAP_READ, MISHAP_WRITE, MISHAP_SYNC, MISHAP_NO_SPACE };

static inline uint64_t units_for(uint64_t bytes, unsigned unit)
{
    return bytes / unit + (bytes % unit != 0);
}

void device_init(struct device *device, struct twill_host *host);

/*
 * A call spends its latency either before it acts or after, so that a crash finds it on either
 * side. One that has acted must use device_work, and any other uses device_queue.
 */
bool device_acts_first(struct device *device);
/* Returns 0, or at times what ended the wait, as if the call had yet to begin. */
int device_queue(struct device *device, enum pace pace, const twill_io *io, twill_time deadline);
/* Only a crash ends it early. */
void device_work(struct device *device, enum pace pace, const twill_io *io);
/* The same in steps: draws when a call is to end, and waits until then or for a part of that. */
twill_time device_draw_end(struct device *device, enum pace pace);
void device_work_until(const twill_io *io, twill_time end);
void device_work_part(struct device *device, const twill_io *io, twill_time end);

/* Draws whether this call meets the mishap, and if so notes it under the file's name. */
bool device_fails(struct device *device, enum mishap mishap, const char *name);

uint64_t device_capacity(const struct device *device);
/* How many of the new pages that a call wants it may have. */
uint64_t device_grant(struct device *device, uint64_t wanted, const char *name);

/* For a step that cannot be undone. Unless it had its memory, the run ends with -ENOMEM. */
bool device_require(const struct device *device, bool has_memory);

/* By the host's wall clock. */
int64_t device_time(const struct device *device);

#endif
