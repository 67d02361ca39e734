#include "script.h"

#include <stdlib.h>

struct visit {
    struct script *script;
    twill_io *io;
};

static const char *take_request(struct script *script, twill_stream *stream)
{
    const char *head = NULL;
    const ssize_t size = twill_stream_read_until(stream, &head, "\r\n\r\n", 4, 1000, TWILL_FOREVER);
    if (size < 0) {
        script->closed++;
        return NULL;
    }
    const int index = script->requests++;
    CHECK(index < (int)COUNT_OF(script->seen) && script->replies[index]);
    char *const seen = memcpy(script->seen[index], head, (size_t)size);
    const char *const stated = strstr(seen, "Content-Length: ");
    const size_t length = stated ? strtoul(strchr(stated, ' '), NULL, 10) : 0;
    if (length < sizeof script->seen[0] - (size_t)size)
        (void)twill_stream_read_exactly(stream, seen + size, length, TWILL_FOREVER);
    return script->replies[index];
}

/* Returns whether the connection goes on. */
static bool reply(twill_io *io, const char *text)
{
    const size_t size = strcspn(text, THEN_CLOSE THEN_STALL THEN_CLOSE_SOON THEN_DISCARD);
    (void)twill_write(io, text, size, TWILL_FOREVER);
    if (text[size] == THEN_STALL[0])
        (void)twill_sleep_until(TWILL_FOREVER);
    if (text[size] == THEN_CLOSE_SOON[0])
        (void)twill_sleep(TWILL_MS);
    char scrap[8192];
    while (text[size] == THEN_DISCARD[0] && twill_read(io, scrap, sizeof scrap, TWILL_FOREVER) > 0)
        continue;
    return text[size] == '\0';
}

static int serve(void *arg)
{
    const struct visit visit = *(struct visit *)arg;
    free(arg);
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, visit.io));
    for (const char *text; (text = take_request(visit.script, stream)) && reply(visit.io, text);)
        continue;
    twill_stream_free(stream);
    (void)twill_close(visit.io);
    return 0;
}

static int accept_all(void *arg)
{
    struct script *const script = arg;
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (twill_io *io; twill_accept(script->listener, &io, TWILL_FOREVER) == 0;) {
        struct visit *const visit = malloc(sizeof *visit);
        CHECK(visit);
        *visit = (struct visit){script, io};
        script->connections++;
        if (twill_scope_spawn(scope, serve, visit, TWILL_FOREVER) < 0)
            (void)serve(visit);
    }
    (void)twill_scope_close(scope);
    return 0;
}

void script_start(struct script *script, const char *const *replies)
{
    *script = (struct script){.replies = replies};
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&script->listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(script->listener, address, sizeof address));
    (void)join_texts(script->url, "http://", address);
    script->fiber = must_spawn(accept_all, script);
}

void script_stop(struct script *script)
{
    twill_cancel(script->fiber);
    CHECK_OK(must_join(script->fiber));
    CHECK_OK(twill_close(script->listener));
}
