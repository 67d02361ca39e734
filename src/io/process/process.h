/* A child's handle. */
#ifndef TWILL_IO_PROCESS_PROCESS_H
#define TWILL_IO_PROCESS_PROCESS_H

#include <twill/process.h>

#include "os/spinlock.h"

enum { STREAMS = 3 }; /* a child's input, output and errors */

struct twill_process {
    pid_t pid;
    int pidfd; /* negative if none could be had, as under Valgrind */
    bool leads_group;
    /* Held while it is reaped or signalled, so that its id is still its own. */
    struct spinlock lock;
    int outcome; /* -EAGAIN until it is reaped; then its status, or -ECHILD */
};

/* Takes over a child that has just been started. */
void process_init(struct twill_process *process, pid_t pid, bool leads_group);

/* Kills and reaps the child, if need be. Returns its status, or -ECHILD. */
int process_end(struct twill_process *process);

#endif
