/*
 * What the rest of the simulator needs of a host's disk, whose parts are in sim/disk. A disk is
 * made when it is first used. Everything runs on the simulation's one thread.
 */
#ifndef TWILL_SIM_DISK_H
#define TWILL_SIM_DISK_H

#include <twill/sim_disk.h>

#include "io/file_request.h"

struct disk;

/* Entries for struct io_environment. */
int disk_open(twill_io **out, const char *path, int flags, const twill_open_options *options,
              twill_time deadline);
ssize_t disk_serve_path(const struct file_request *request, twill_time deadline);

/* Once the host's fibers have ended. If its machine is down, this decides what the disk loses. */
void disk_end_process(struct twill_host *host);

/* Handles that are still open can only be closed afterwards. NULL is allowed. */
void disk_free(struct disk *disk);

/* Exploration's faults, which add to what the program has set. `options` may be NULL. */
void disk_inject(struct twill_host *host, const twill_disk_options *options);

#endif
