/*
 * One runtime's trace. Each worker records into a buffer of fixed size, and a thread turns those
 * into Chrome's trace events, which Perfetto opens. What does not fit is dropped, and counted.
 */
#ifndef TWILL_TRACE_TRACE_H
#define TWILL_TRACE_TRACE_H

#include <twill/runtime.h>

/* The track of all threads that are not workers. */
#define TRACE_OUTSIDE TWILL_MAX_WORKERS

enum trace_kind {
    TRACE_BEGIN, /* of a turn */
    TRACE_END,
    TRACE_WAKE, /* or a spawn, within a turn */
    TRACE_WAKE_BY_THREAD,
};

struct trace_event {
    enum trace_kind kind;
    uint32_t name_size; /* set by trace_record */
    twill_time time;
    uint64_t fiber;
    uint64_t arrow; /* joins a wake to the turn that it causes; 0 for none */
    uintptr_t fn;
};

struct trace;

/* Leaves *out alone unless TWILL_TRACE names a usable file. Returns 0, -ENOMEM or -EAGAIN. */
int trace_start(struct trace **out, unsigned runtime_number);
/* NULL is ignored. */
void trace_stop(struct trace *trace);

/* `name` may be NULL. */
void trace_record(struct trace *trace, unsigned track, const struct trace_event *event,
                  const char *name);

#endif
