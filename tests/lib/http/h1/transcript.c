#include "transcript.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/http/memory.h"

enum { MOST_KEPT_EXACT = 1024 };

struct run {
    const struct feed *feed;
    struct h1_limits limits;
    size_t fed;
    struct buffer input;
    struct arena arena;
    FILE *out;
};

static size_t or_unlimited(size_t size)
{
    return size > 0 ? size : SIZE_MAX;
}

/* Returns false at the end. A small input gets a block of just its size, for ASan to guard. */
static bool feed_piece(struct run *run)
{
    const struct feed *feed = run->feed;
    const size_t piece = or_unlimited(run->fed == 0 ? feed->first_piece : feed->later_pieces);
    const size_t n = MIN(piece, feed->size - run->fed);
    const size_t kept = buffer_size(&run->input);
    if (n == 0)
        return false;
    if (kept <= MOST_KEPT_EXACT) {
        char *const bytes = http_alloc(kept + n);
        if (!bytes)
            abort();
        buffer_take(&run->input, bytes, kept);
        buffer_free(&run->input);
        run->input = (struct buffer){bytes, 0, kept, kept + n, true};
    }
    if (buffer_append(&run->input, feed->bytes + run->fed, n) != 0)
        abort();
    run->fed += n;
    return true;
}

static void put_bytes(FILE *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const unsigned char c = (unsigned char)bytes[i];
        if (c >= ' ' && c < 0x7f && c != '|' && c != '\\')
            fputc(c, out);
        else
            fprintf(out, "\\x%02x", c);
    }
}

static void put_text(FILE *out, const char *text, const char *after)
{
    put_bytes(out, text, strlen(text));
    fputs(after, out);
}

static void put_fields(FILE *out, const twill_http_field *field)
{
    for (; field->name; field++) {
        put_text(out, field->name, "=");
        put_text(out, field->value, "|");
    }
}

static bool put_error(FILE *out, ssize_t error, const struct h1_refusal *refusal)
{
    if (error == -EAGAIN)
        fputs("...", out);
    else if (error == -EBADMSG)
        fprintf(out, "!%d %s", refusal->status, refusal->why);
    else if (error != 0)
        abort();
    return error != 0;
}

static bool put_head(struct run *run, struct h1_scan *scan, struct h1_head *head)
{
    const enum message_kind kind = run->feed->kind;
    int error;
    do {
        error = kind == REQUESTS
                    ? h1_take_request(&run->input, scan, &run->limits, &run->arena, head)
                    : h1_take_response(&run->input, scan, &run->limits, kind == RESPONSES_TO_HEAD,
                                       &run->arena, head);
    } while (error == -EAGAIN && feed_piece(run));
    if (put_error(run->out, error, &head->refusal))
        return false;
    if (kind == REQUESTS) {
        put_text(run->out, head->method, " ");
        put_text(run->out, head->target, " ");
        fprintf(run->out, "1.%d @%s", head->minor_version, head->host);
    } else {
        fprintf(run->out, "%d 1.%d", head->status, head->minor_version);
    }
    fputs(head->keeps_alive ? " keep" : " close", run->out);
    fputs(head->expects_continue ? " continue|" : "|", run->out);
    put_fields(run->out, head->fields);
    return true;
}

static bool put_body(struct run *run, const struct h1_head *head)
{
    struct h1_body body;
    char bytes[512];
    const size_t n = MIN(sizeof bytes, or_unlimited(run->feed->read_size));
    ssize_t count;
    h1_body_start(&body, head, &run->limits, &run->arena);
    fputs("<", run->out);
    do {
        count = h1_body_take(&body, &run->input, bytes, n);
        put_bytes(run->out, bytes, count > 0 ? (size_t)count : 0);
    } while (count > 0 || (count == -EAGAIN && feed_piece(run)));
    fputs(">|", run->out);
    if (h1_body_has_ended(&body) != (count == 0) ||
        h1_body_take(&body, &run->input, bytes, n) != count)
        abort();
    if (put_error(run->out, count, &body.refusal))
        return false;
    put_fields(run->out, body.trailers);
    fputs(".|", run->out);
    return true;
}

char *transcribe(const struct feed *feed)
{
    char *text = NULL;
    size_t size;
    struct run run = {
        .feed = feed,
        .limits = {or_unlimited(feed->limits.max_target), or_unlimited(feed->limits.max_headers)},
        .out = open_memstream(&text, &size),
    };
    if (!run.out)
        abort();
    struct h1_scan scan = {0};
    struct h1_head head;
    while (put_head(&run, &scan, &head) && put_body(&run, &head))
        arena_free(&run.arena);
    arena_free(&run.arena);
    buffer_free(&run.input);
    fclose(run.out);
    return text;
}
