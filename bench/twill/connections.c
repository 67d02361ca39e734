/* Connections that carry one request each, with both of their ends in this process. */
#include "message.h"

struct service {
    char address[TWILL_ADDRESS_SIZE];
    uint64_t connections_each;
};

static struct message read_message(twill_io *io)
{
    struct message message;
    for (size_t have = 0; have < sizeof message;) {
        const ssize_t size =
            twill_read(io, (char *)&message + have, sizeof message - have, TWILL_FOREVER);
        bench_check(size > 0, "a whole message arrives");
        have += (size_t)size;
    }
    return message;
}

static void write_message(twill_io *io, struct message message)
{
    bench_check(twill_write(io, &message, sizeof message, TWILL_FOREVER) == sizeof message,
                "a whole message is sent");
}

static int answer_once(void *client)
{
    struct message message = read_message(client);
    message_advance(&message);
    write_message(client, message);
    MUST(twill_close(client));
    return 0;
}

static int connect_repeatedly(void *arg)
{
    /* Closing with a reset leaves no port in TIME_WAIT, for this sample or the next. */
    static const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    const struct service *service = arg;
    for (uint64_t number = 0; number < service->connections_each; number++) {
        twill_io *server = NULL;
        MUST(twill_connect(&server, service->address, TWILL_FOREVER));
        write_message(server, message_of(number));
        const struct message reply = read_message(server);
        bench_check(message_is(&reply, number + 1), "the reply answers the request");
        bench_check(!setsockopt(twill_io_fd(server), SOL_SOCKET, SO_LINGER, &reset, sizeof reset),
                    "SO_LINGER can be set");
        MUST(twill_close(server));
    }
    return 0;
}

uint64_t short_connections_round(const struct bench *bench, uint64_t repeats)
{
    struct service service = {.connections_each = repeats};
    twill_io *listener = NULL;
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    MUST(twill_io_local_address(listener, service.address, sizeof service.address));
    twill_fiber **clients = spawn_group(bench->param, connect_repeatedly, &service);
    for (uint64_t left = bench->param * repeats; left > 0; left--) {
        twill_io *client = NULL;
        MUST(twill_accept(listener, &client, TWILL_FOREVER));
        MUST(twill_spawn(NULL, answer_once, client));
    }
    join_group(clients, bench->param);
    MUST(twill_close(listener));
    return bench->param * repeats;
}
