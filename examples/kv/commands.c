#include "commands.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define OUT_OF_MEMORY "-OOM the store is full\r\n"

struct call {
    struct kv_store *store;
    const struct kv_text *arguments;
    size_t count;
    twill_stream *client;
    twill_time deadline;
};

static int reply(const struct call *call, const char *text)
{
    return twill_stream_write(call->client, text, strlen(text), call->deadline);
}

static int reply_integer(const struct call *call, int64_t value)
{
    return twill_stream_printf(call->client, call->deadline, ":%" PRId64 "\r\n", value);
}

static int reply_bulk(const struct call *call, struct kv_text text)
{
    int result = twill_stream_printf(call->client, call->deadline, "$%zu\r\n", text.size);
    if (result == 0)
        result = twill_stream_write(call->client, text.bytes, text.size, call->deadline);
    return result < 0 ? result : reply(call, "\r\n");
}

static int ping(const struct call *call)
{
    return call->count == 0 ? reply(call, "+PONG\r\n") : reply_bulk(call, call->arguments[0]);
}

static int get(const struct call *call)
{
    struct kv_entry *const entry = kv_store_get(call->store, call->arguments[0]);
    const int result = entry ? reply_bulk(call, entry->value) : reply(call, "$-1\r\n");
    kv_entry_release(entry);
    return result;
}

static int set(const struct call *call)
{
    const int result = kv_store_set(call->store, call->arguments[0], call->arguments[1]);
    return reply(call, result == 0 ? "+OK\r\n" : OUT_OF_MEMORY);
}

static int del(const struct call *call)
{
    int64_t deleted = 0;
    for (size_t i = 0; i < call->count; i++)
        deleted += kv_store_delete(call->store, call->arguments[i]);
    return reply_integer(call, deleted);
}

static int incr(const struct call *call)
{
    int64_t value = 0;
    switch (kv_store_increment(call->store, call->arguments[0], &value)) {
    case 0:
        return reply_integer(call, value);
    case -EINVAL:
        return reply(call, "-ERR value is not an integer or out of range\r\n");
    case -ERANGE:
        return reply(call, "-ERR increment would overflow\r\n");
    default:
        return reply(call, OUT_OF_MEMORY);
    }
}

static const struct command {
    const char *name;
    size_t fewest;
    size_t most;
    int (*run)(const struct call *call);
} commands[] = {
    {"GET", 1, 1, get},   {"SET", 2, 2, set},   {"INCR", 1, 1, incr}, {"DEL", 1, KV_MAX_WORDS, del},
    {"PING", 0, 1, ping}, {"ECHO", 1, 1, ping},
};

int kv_execute(struct kv_store *store, const struct kv_request *request, twill_stream *client,
               twill_time deadline)
{
    if (request->count == 0)
        return 0;
    const struct kv_text name = request->words[0];
    const struct call call = {store, request->words + 1, request->count - 1, client, deadline};
    for (size_t i = 0; i < sizeof commands / sizeof commands[0]; i++) {
        const struct command *const command = &commands[i];
        if (name.size != strlen(command->name) ||
            strncasecmp(name.bytes, command->name, name.size) != 0)
            continue;
        if (call.count < command->fewest || call.count > command->most)
            return twill_stream_printf(client, deadline,
                                       "-ERR wrong number of arguments for %s\r\n", command->name);
        return command->run(&call);
    }
    /* The client's own word is not repeated: it could hold a line ending. */
    return reply(&call, "-ERR unknown command; try GET, SET, INCR, DEL, PING or ECHO\r\n");
}
