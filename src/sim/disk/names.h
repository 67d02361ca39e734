/*
 * Changes to names, and the log of those that are not durable. They may reach the disk in any
 * order, except that one takes along the earlier ones that it needs:
 *
 *  - those to the same names, so that a file is never in two places by a rename;
 *  - for the removal of a directory, those that emptied it;
 *  - for a move between directories, those that made or moved any directory. So nothing moves into
 *    a place that does not exist, or into itself.
 */
#ifndef TWILL_SIM_DISK_NAMES_H
#define TWILL_SIM_DISK_NAMES_H

#include "sim/disk/tree.h"

/* A name is to mean `inode`, or nothing. */
struct naming {
    struct inode *directory;
    const char *name;
    struct inode *inode;
};

/* Makes one or two namings as one change. `second` may be NULL. Returns 0 or -ENOMEM. */
int names_change(const struct naming *first, const struct naming *second);

/* A move between directories stays in the log, whole, until both have been synced. */
void names_sync(struct inode *directory, uint64_t last_stamp);
/* What it leaves unwritten, no later sync writes, unless a later change needs it. */
void names_fail_sync(struct inode *directory, uint64_t last_stamp);
void names_sync_all(struct tree *tree);
void names_crash(struct tree *tree, struct loss *loss);

#endif
