/* The messages are those of RFC 1035, section 4. A reply is built in place, over its query. */
#include "name_server.h"

enum { FLAGS = 2, CODE = 3, ANSWERS = 7, ADDITIONS = 11, QUESTION = 12 };
enum { IS_REPLY = 0x80, TRUNCATED = 0x02, RECURSION_AVAILABLE = 0x80 };
enum { SERVER_FAILURE = 2, NO_SUCH_NAME = 3 };
enum { TYPE_A = 1, TYPE_AAAA = 28 };

struct message {
    size_t size;
    uint8_t bytes[2048];
};

static bool asks_for(const struct message *message, const char *label)
{
    return message->bytes[QUESTION] == strlen(label) &&
           strncasecmp((const char *)&message->bytes[QUESTION + 1], label, strlen(label)) == 0;
}

static void add_loopback_record(struct message *message, uint8_t type, uint8_t last_byte)
{
    const uint8_t size = type == TYPE_A ? 4 : 16;
    uint8_t record[12 + 16] = {0xc0, QUESTION, 0, type, 0, 1, 0, 0, 0, 60, 0, size};
    record[12] = type == TYPE_A ? 127 : 0;
    record[12 + size - 1] = last_byte;
    memcpy(&message->bytes[message->size], record, 12U + size);
    message->size += 12U + size;
    message->bytes[ANSWERS]++;
}

/* The letter that a second label such as "x-ae" has for this type, or 0. */
static int scripted_reply(const struct message *message, uint8_t type)
{
    const char *const label =
        (const char *)&message->bytes[QUESTION + 1 + message->bytes[QUESTION]];
    return strncmp(label, "\4x-", 3) == 0 ? label[type == TYPE_A ? 3 : 4] : 0;
}

/* This and the next return false to stay silent. */
static bool answer_by_first_label(struct message *message, uint8_t type, int earlier, bool over_tcp)
{
    uint8_t *const bytes = message->bytes;
    if (asks_for(message, "silent") || (asks_for(message, "half") && type == TYPE_AAAA) ||
        (asks_for(message, "lossy") && earlier < 2))
        return false;
    if (asks_for(message, "both") || asks_for(message, "cut")) {
        add_loopback_record(message, type, 1);
        message->size -= asks_for(message, "cut") ? 3 : 0;
    } else if (asks_for(message, "four") || asks_for(message, "half") ||
               asks_for(message, "lossy")) {
        if (type == TYPE_A)
            add_loopback_record(message, type, 1);
    } else if (asks_for(message, "large")) {
        bytes[FLAGS] |= over_tcp ? 0 : TRUNCATED;
        for (uint8_t i = 1; over_tcp && type == TYPE_A && i <= 100; i++)
            add_loopback_record(message, type, i);
    } else {
        bytes[CODE] |= asks_for(message, "broken") ? SERVER_FAILURE : NO_SUCH_NAME;
    }
    return true;
}

static bool answer(struct name_server *server, struct message *message, bool over_tcp)
{
    const int earlier = atomic_fetch_add(&server->queries, 1);
    uint8_t *const bytes = message->bytes;
    message->size = QUESTION + strlen((const char *)&bytes[QUESTION]) + 1 + 4;
    const uint8_t type = bytes[message->size - 3];
    bytes[FLAGS] |= IS_REPLY;
    bytes[CODE] = RECURSION_AVAILABLE;
    bytes[ADDITIONS] = 0;
    if (strstr((const char *)&bytes[QUESTION], "\5other\4test")) {
        add_loopback_record(message, type, 2);
        return true;
    }
    const int reply = scripted_reply(message, type);
    if (!reply)
        return answer_by_first_label(message, type, earlier, over_tcp);
    if (reply == 'a')
        add_loopback_record(message, type, 1);
    else if (reply == 'n' || reply == 'f')
        bytes[CODE] |= reply == 'n' ? NO_SUCH_NAME : SERVER_FAILURE;
    return reply != 's';
}

static int serve_udp(void *arg)
{
    struct name_server *server = arg;
    struct message message = {.size = 0};
    char from[TWILL_ADDRESS_SIZE];
    while (twill_recv_from(server->udp, message.bytes, 512, from, TWILL_FOREVER) > QUESTION) {
        if (answer(server, &message, false))
            (void)twill_send_to(server->udp, message.bytes, message.size, from, TWILL_FOREVER);
    }
    return 0;
}

static void serve_tcp_client(struct name_server *server, twill_io *io)
{
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, io));
    struct message message = {.size = 0};
    uint8_t size[2];
    while (twill_stream_read_exactly(stream, size, 2, TWILL_FOREVER) == 0) {
        CHECK_EQ(size[0], 0);
        CHECK_OK(twill_stream_read_exactly(stream, message.bytes, size[1], TWILL_FOREVER));
        atomic_fetch_add(&server->tcp_queries, 1);
        CHECK(answer(server, &message, true));
        size[0] = (uint8_t)(message.size >> 8);
        size[1] = (uint8_t)message.size;
        const struct iovec parts[] = {{size, 2}, {message.bytes, message.size}};
        (void)twill_writev(io, parts, 2, TWILL_FOREVER);
    }
    twill_stream_free(stream);
}

static int serve_tcp(void *arg)
{
    struct name_server *server = arg;
    for (twill_io *io = NULL; twill_accept(server->tcp, &io, TWILL_FOREVER) == 0;) {
        serve_tcp_client(server, io);
        CHECK_OK(twill_close(io));
    }
    return 0;
}

void name_server_start(struct name_server *server)
{
    *server = (struct name_server){.tcp = NULL};
    /* A port that is free for TCP may be taken for UDP. */
    for (int bound = -EADDRINUSE; bound != 0;) {
        CHECK_EQ(bound, -EADDRINUSE);
        CHECK_OK(twill_close(server->tcp));
        server->tcp = listen_on_loopback(server->address);
        bound = twill_bind(&server->udp, server->address, NULL);
    }
    CHECK_OK(twill_scope_open(&server->fibers, NULL));
    CHECK_OK(twill_scope_spawn(server->fibers, serve_udp, server, TWILL_FOREVER));
    CHECK_OK(twill_scope_spawn(server->fibers, serve_tcp, server, TWILL_FOREVER));
}

void name_server_stop(struct name_server *server)
{
    twill_scope_cancel(server->fibers);
    CHECK_OK(twill_scope_close(server->fibers));
    CHECK_OK(twill_close(server->udp));
    CHECK_OK(twill_close(server->tcp));
}
