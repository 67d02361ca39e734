/* A setting says what a run finds when it begins, and what kind of plan is made for it. */
#ifndef TWILL_TESTS_DIFFERENTIAL_SETTING_H
#define TWILL_TESTS_DIFFERENTIAL_SETTING_H

#include "step.h"

/* What joins slots 0 and 1. A pipe or FIFO is read at 0 and written at 1. */
enum link {
    LINK_NONE,
    LINK_PIPE,
    LINK_FIFO,
    LINK_UNIX_STREAM,
    LINK_UNIX_SEQPACKET,
    LINK_UNIX_DATAGRAM,
    LINK_TCP,
    LINK_UDP,
};

struct setting {
    const char *name;
    size_t plans;             /* at the usual scale */
    const unsigned *weights;  /* how often each call is chosen: CALL_COUNT of them */
    const char *const *paths; /* ends with NULL; folder.h lists what they name */
    int usual_flags;          /* of open: most opens have these */
    int rare_flags;           /* and some have each of these */
    bool keeps_to_blocks;     /* most lengths and offsets are whole blocks */
    bool has_small_disk;
    enum link link;
};

#endif
