/* The 32 bytes that the realistic workloads pass around. */
#ifndef BENCH_TWILL_MESSAGE_H
#define BENCH_TWILL_MESSAGE_H

#include "workloads.h"

/* The number is at both ends, so that a short copy spoils the result. */
struct message {
    uint64_t first;
    uint64_t middle[2];
    uint64_t last;
};

static inline struct message message_of(uint64_t number)
{
    return (struct message){.first = number, .last = number};
}

static inline bool message_is(const struct message *message, uint64_t number)
{
    return message->first == number && message->last == number;
}

static inline void message_advance(struct message *message)
{
    message->first++;
    message->last++;
}

#endif
