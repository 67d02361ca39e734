#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/tuning.h"
#include "inspect/symbols.h"
#include "inspect/ticker.h"
#include "os/clock.h"
#include "os/spinlock.h"
#include "os/thread.h"
#include "trace/trace_file.h"

enum { LONGEST_NAME = 255 };

struct track {
    OWN_LINE struct spinlock lock;
    char *buffer; /* events, each followed by its name */
    size_t used;
    uint64_t dropped; /* after one drop, all events are dropped until the next flush */
    /* Only the writer thread uses these. */
    bool is_named;
    bool in_turn;
    twill_time latest;
};

struct trace {
    struct track tracks[TRACE_OUTSIDE + 1];
    struct ticker writer;
    struct list_node node;
    unsigned number;
    bool file_is_full;
    uint64_t dropped;
    char *spare;
    struct symbols symbols;
    struct text json;
};

/* Guards the list, the file, and the writer's part of every trace. */
static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
static struct list traces;
static pthread_once_t first_trace = PTHREAD_ONCE_INIT;

void trace_record(struct trace *trace, unsigned track_index, const struct trace_event *event,
                  const char *name)
{
    struct track *const track = &trace->tracks[track_index];
    struct trace_event stored = *event;
    stored.name_size = name ? (uint32_t)strnlen(name, LONGEST_NAME) + 1 : 0;
    const size_t size = sizeof stored + stored.name_size;
    spin_lock(&track->lock);
    if (!track->buffer)
        track->buffer = memory_alloc(TRACE_BUFFER_SIZE);
    if (!track->buffer || track->dropped > 0 || track->used + size > TRACE_BUFFER_SIZE) {
        track->dropped++;
    } else {
        char *const at = track->buffer + track->used;
        memcpy(at, &stored, sizeof stored);
        if (name) {
            memcpy(at + sizeof stored, name, stored.name_size - 1);
            at[size - 1] = '\0';
        }
        track->used += size;
    }
    spin_unlock(&track->lock);
}

/* Leaves the object open for further fields. */
static void open_event(struct trace *trace, const struct track *track, char phase)
{
    text_printf(&trace->json,
                ",\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRId64 ".%03" PRId64, phase,
                trace->number, (trace->number << 11) + (unsigned)(track - trace->tracks),
                track->latest / TWILL_US, track->latest % TWILL_US);
}

static void name_track(struct trace *trace, struct track *track)
{
    const unsigned index = (unsigned)(track - trace->tracks);
    open_event(trace, track, 'M');
    text_printf(&trace->json, ",\"name\":\"process_name\",\"args\":{\"name\":\"runtime %u\"}}",
                trace->number);
    open_event(trace, track, 'M');
    text_printf(&trace->json, ",\"name\":\"thread_name\",\"args\":{\"name\":");
    if (index == TRACE_OUTSIDE)
        text_printf(&trace->json, "\"other threads\"}}");
    else
        text_printf(&trace->json, "\"worker %u\"}}", index);
    track->is_named = true;
}

static void add_arrow(struct trace *trace, const struct track *track, char phase, uint64_t arrow)
{
    open_event(trace, track, phase);
    text_printf(&trace->json, ",\"name\":\"wake\",\"cat\":\"wake\",\"id\":\"%#" PRIx64 "\"%s}",
                arrow, phase == 'f' ? ",\"bp\":\"e\"" : "");
}

static void begin_slice(struct trace *trace, struct track *track, const char *name, uint64_t fiber)
{
    open_event(trace, track, 'B');
    text_printf(&trace->json, ",\"name\":");
    text_quote(&trace->json, name, QUOTE_AS_JSON);
    text_printf(&trace->json, ",\"args\":{\"fiber\":%" PRIu64 "}}", fiber);
    track->in_turn = true;
}

static void end_slice(struct trace *trace, struct track *track)
{
    if (track->in_turn) {
        open_event(trace, track, 'E');
        text_printf(&trace->json, "}");
    }
    track->in_turn = false;
}

static void add_event(struct trace *trace, struct track *track, const struct trace_event *event,
                      const char *name)
{
    track->latest = MAX(event->time, track->latest + 1);
    if (event->kind == TRACE_BEGIN) {
        name = name ? name : symbols_function(&trace->symbols, event->fn);
        begin_slice(trace, track, name ? name : "fiber", event->fiber);
        if (event->arrow)
            add_arrow(trace, track, 'f', event->arrow);
    } else if (event->kind == TRACE_END) {
        end_slice(trace, track);
    } else if (event->kind == TRACE_WAKE_BY_THREAD) {
        /* An arrow has to start from a slice. */
        begin_slice(trace, track, "wake", event->fiber);
        add_arrow(trace, track, 's', event->arrow);
        track->latest++;
        end_slice(trace, track);
    } else if (track->in_turn) {
        add_arrow(trace, track, 's', event->arrow);
    }
}

static void add_gap(struct trace *trace, struct track *track, uint64_t dropped)
{
    track->latest = track->latest ? track->latest + 1 : clock_now();
    end_slice(trace, track);
    open_event(trace, track, 'i');
    text_printf(&trace->json,
                ",\"s\":\"t\",\"name\":\"events dropped\",\"args\":{\"count\":%" PRIu64 "}}",
                dropped);
    trace->dropped += dropped;
}

static void append_json(struct trace *trace)
{
    if (trace->json.failed) {
        log_line("there is no memory for the trace, so some events are dropped");
        text_free(&trace->json);
    } else if (trace->json.length > 0) {
        trace->file_is_full = !trace_file_append(&trace->json);
        trace->json.length = 0;
    }
}

static void flush_track(struct trace *trace, struct track *track)
{
    spin_lock(&track->lock);
    char *const buffer = track->buffer;
    const size_t used = track->used;
    const uint64_t dropped = track->dropped;
    if (used > 0) {
        track->buffer = trace->spare;
        trace->spare = buffer;
    }
    track->used = 0;
    track->dropped = 0;
    spin_unlock(&track->lock);

    if (!track->is_named && (used > 0 || dropped > 0))
        name_track(trace, track);
    for (size_t at = 0; at < used && !trace->file_is_full;) {
        struct trace_event event;
        memcpy(&event, buffer + at, sizeof event);
        add_event(trace, track, &event, event.name_size ? buffer + at + sizeof event : NULL);
        at += sizeof event + event.name_size;
        if (trace->json.length >= TRACE_WRITE_SIZE)
            append_json(trace);
    }
    if (dropped > 0)
        add_gap(trace, track, dropped);
}

static void flush(struct trace *trace, bool is_last)
{
    ASSERT_MUTEX_LOCKED(&writing);
    for (size_t i = 0; i < ARRAY_LENGTH(trace->tracks); i++)
        flush_track(trace, &trace->tracks[i]);
    append_json(trace);
    if (is_last && trace->dropped > 0)
        log_line("the trace of runtime %u dropped %" PRIu64 " events that came too fast to write",
                 trace->number, trace->dropped);
}

static void tick(struct ticker *writer)
{
    pthread_mutex_lock(&writing);
    flush(container_of(writer, struct trace, writer), false);
    pthread_mutex_unlock(&writing);
}

static void flush_at_exit(void)
{
    pthread_mutex_lock(&writing);
    LIST_FOR_EACH (node, &traces)
        flush(container_of(node, struct trace, node), true);
    pthread_mutex_unlock(&writing);
}

static void reset_after_fork(void)
{
    pthread_mutex_init(&writing, NULL);
    traces = (struct list){NULL};
    trace_file_reset_after_fork();
}

static void watch_process(void)
{
    (void)atexit(flush_at_exit);
    (void)pthread_atfork(NULL, NULL, reset_after_fork);
}

static int start_writer(struct trace **out, unsigned runtime_number)
{
    struct trace *const trace = memory_lines(sizeof *trace);
    if (!trace)
        return -ENOMEM;
    trace->number = runtime_number;
    trace->writer =
        (struct ticker){.role = "twill-trace", .period = TRACE_FLUSH_PERIOD, .tick = tick};
    const int error = ticker_start(&trace->writer);
    if (error) {
        free(trace);
        return error;
    }
    symbols_open(&trace->symbols);
    list_append(&traces, &trace->node);
    *out = trace;
    return 0;
}

int trace_start(struct trace **out, unsigned runtime_number)
{
    const char *const path = secure_getenv("TWILL_TRACE");
    if (!path || !*path)
        return 0;
    pthread_once(&first_trace, watch_process);
    pthread_mutex_lock(&writing);
    const int error = trace_file_open(path) ? start_writer(out, runtime_number) : 0;
    pthread_mutex_unlock(&writing);
    return error;
}

void trace_stop(struct trace *trace)
{
    if (!trace)
        return;
    ticker_stop(&trace->writer);
    pthread_mutex_lock(&writing);
    flush(trace, true);
    list_remove(&traces, &trace->node);
    pthread_mutex_unlock(&writing);
    for (size_t i = 0; i < ARRAY_LENGTH(trace->tracks); i++)
        free(trace->tracks[i].buffer);
    free(trace->spare);
    text_free(&trace->json);
    symbols_close(&trace->symbols);
    free(trace);
}
