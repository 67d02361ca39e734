/* One step of a plan: a call and its arguments, with nothing in it that belongs to one run. */
#ifndef TWILL_TESTS_DIFFERENTIAL_STEP_H
#define TWILL_TESTS_DIFFERENTIAL_STEP_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/*
 * To add a call: give it a row in step.c, its arguments in plan.c, a case in each way (or in
 * world_act, if it goes beside the way), and a weight in some setting.
 */
enum call {
    /* These go through the way. */
    CALL_OPEN,
    CALL_ADOPT,     /* of what open(2) gives */
    CALL_ADOPT_DUP, /* of a copy of the other slot's descriptor */
    CALL_CLOSE,
    CALL_READ,
    CALL_READV,
    CALL_PREAD,
    CALL_RECVMSG,
    CALL_WRITE,
    CALL_WRITEV,
    CALL_PWRITE,
    CALL_SENDMSG,
    CALL_FSYNC,
    CALL_TRANSFER, /* from the other slot */
    CALL_SHUTDOWN,

    /* A writev of more than a link holds, and the reads that fetch it: see bulk.h. */
    CALL_RELAY,
    CALL_FLOOD,

    /* These go beside the way, straight to the kernel. */
    CALL_LSEEK,
    CALL_FTRUNCATE,
    CALL_FALLOCATE,
    CALL_DROP_CACHE,
    CALL_TOGGLE_FLAG,
    CALL_RESET_ON_CLOSE,
    CALL_LIMIT_SIZE,
    CALL_LEAVE_SPACE, /* on the disk, by growing or shrinking another file */

    CALL_COUNT
};

/* What a call takes and does. */
enum trait {
    READS = 1 << 0,
    WRITES = 1 << 1,
    MAKES_HANDLE = 1 << 2,
    GOES_BESIDE = 1 << 3,
    HAS_NO_HANDLE = 1 << 4,
    HAS_PATH = 1 << 5,
    HAS_OTHER = 1 << 6,
    HAS_LENGTH = 1 << 7,
    HAS_VECTOR = 1 << 8,
    HAS_OFFSET = 1 << 9,
    HAS_DEADLINE = 1 << 10,
};

/* The deadline. A call that is expected to time out gets a brief one at most. */
enum patience { PATIENCE_NONE, PATIENCE_BRIEF, PATIENCE_LONG, PATIENCE_ENDLESS, PATIENCE_COUNT };

/* A slot holds a handle. The first two begin as the ends of the setting's link, if it has one. */
enum { LINK_ENDS = 2, SLOTS = 5 };

enum { MOST_PIECES = 5, LONGEST_PIECE = 256 << 10, BLOCK = 4096 };

struct step {
    enum call call;
    unsigned slot;
    unsigned other;
    const char *path;
    int flags; /* or whence, or how, or a mode */
    off_t offset;
    size_t lengths[MOST_PIECES];
    unsigned pieces;
    unsigned skew;   /* of each buffer, from the start of a block */
    unsigned source; /* which bytes a write sends */
    enum patience patience;
    bool starts_early; /* a read that is already waiting when the step before it is made */
};

/* Tells whether the step's call has any of these traits. */
bool step_has(const struct step *step, enum trait traits);

size_t step_length(const struct step *step);

/* Prints it for a person to read, without a newline. */
void step_print(FILE *out, const struct step *step);

#endif
