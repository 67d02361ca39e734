/*
 * feed ADDRESS PROGRAM [ARGUMENT...]: sends each line that a program prints to every client.
 *
 *     feed 127.0.0.1:7000 vmstat 1
 *
 * A new client first gets the last ten lines. One that falls far behind holds up nobody, and is
 * told how many it has missed. The server stops when the program ends, when its listener fails, or
 * on SIGTERM or SIGINT, and then ends the program.
 */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include <twill.h>

enum { KEPT_LINES = 1024, FIRST_LINES = 10, LONGEST_LINE = 1000 };

static const int64_t patience = 30 * TWILL_SEC; /* with a client that does not read */
static const int64_t grace = 2 * TWILL_SEC;     /* for the last lines, and the program's end */

struct line {
    size_t size;
    char bytes[LONGEST_LINE + 1];
};

static sigset_t stop_signals;
static twill_io *listener;
static twill_broadcast *lines;

static int send_line(twill_stream *client, int missed, const struct line *line)
{
    int error = missed ? twill_stream_printf(client, TWILL_FOREVER, "[missed %d]\n", missed) : 0;
    if (!error)
        error = twill_stream_write(client, line->bytes, line->size, TWILL_FOREVER);
    return error ? error : twill_stream_flush(client, TWILL_FOREVER);
}

static int serve_client(void *client)
{
    twill_stream *stream = NULL;
    twill_subscriber *subscriber = NULL;
    int result = twill_stream_new(&stream, client);
    if (result == 0)
        result = twill_subscribe(&subscriber, lines, FIRST_LINES);
    struct line line;
    while (result == 0 && (result = twill_subscriber_recv(subscriber, &line, TWILL_FOREVER)) >= 0) {
        twill_deadline stretch;
        twill_deadline_begin(&stretch, twill_after(patience));
        result = twill_deadline_end(&stretch, send_line(stream, result, &line));
    }
    twill_unsubscribe(subscriber);
    twill_stream_free(stream);
    (void)twill_close(client);
    return 0; /* an error would cancel the other clients */
}

static int accept_clients(void *clients)
{
    for (;;) {
        twill_io *client = NULL;
        const int error = twill_accept(listener, &client, TWILL_FOREVER);
        if (error && !twill_accept_may_retry(error))
            return error;
        if (!error && twill_scope_spawn(clients, serve_client, client, TWILL_FOREVER) < 0)
            (void)twill_close(client);
    }
}

static int publish_lines(void *output)
{
    twill_stream *stream = NULL;
    ssize_t result = twill_stream_new(&stream, output);
    char *text = NULL;
    while (result == 0 &&
           (result = twill_stream_read_line(stream, &text, LONGEST_LINE, TWILL_FOREVER)) >= 0) {
        struct line line = {.size = (size_t)result + 1};
        memcpy(line.bytes, text, (size_t)result);
        line.bytes[result] = '\n';
        result = twill_broadcast_send(lines, &line);
    }
    twill_stream_free(stream);
    return result == -ENODATA ? 0 : (int)result;
}

/* Returns the first reason to stop: a signal, 0 at the end of the output, or an error. */
static int serve_until_stopped(twill_scope *clients, twill_io *output)
{
    twill_case stops[] = {{.op = TWILL_FIBER_ENDS},
                          {.op = TWILL_FIBER_ENDS},
                          {.signals = &stop_signals, .op = TWILL_SIGNAL}};
    int result = twill_spawn(&stops[0].fiber, accept_clients, clients);
    if (result == 0)
        result = twill_spawn(&stops[1].fiber, publish_lines, output);
    if (result == 0 && (result = twill_select(stops, 3, TWILL_FOREVER)) >= 0)
        result = stops[result].result;
    for (size_t i = 0; i < 2 && stops[i].fiber; i++) {
        twill_cancel(stops[i].fiber);
        (void)twill_join(stops[i].fiber, NULL, TWILL_FOREVER);
    }
    return result;
}

static int serve(twill_io *output)
{
    twill_scope *clients = NULL;
    int result = twill_broadcast_new(&lines, sizeof(struct line), KEPT_LINES);
    if (result == 0)
        result = twill_scope_open(&clients, TWILL_SCOPE_OPTIONS(.name = "client"));
    if (result == 0) {
        result = serve_until_stopped(clients, output);
        (void)twill_broadcast_close(lines);
        if (twill_scope_wait(clients, twill_after(grace)) < 0)
            twill_scope_cancel(clients);
        (void)twill_scope_close(clients);
    }
    twill_broadcast_free(lines);
    return result;
}

static int report(const char *subject, int error)
{
    fprintf(stderr, "feed: %s: %s\n", subject,
            error == -EMSGSIZE ? "a line is longer than 1000 bytes" : twill_strerror(error));
    return 1;
}

/* Returns the exit code. */
static int run(void *arguments)
{
    const char *const *const argv = arguments;
    char bound[TWILL_ADDRESS_SIZE];
    int result = twill_listen(&listener, argv[1]);
    if (result < 0 || (result = twill_io_local_address(listener, bound, sizeof bound)) < 0)
        return report(argv[1], result);

    /* With our own mask, the program would never get its SIGTERM. */
    sigset_t none;
    sigemptyset(&none);
    twill_process *program = NULL;
    twill_io *output = NULL;
    result = twill_process_start(
        &program, argv + 2, TWILL_PROCESS_OPTIONS(.output_pipe = &output, .signal_mask = &none),
        TWILL_FOREVER);
    if (result < 0)
        return report(argv[2], result);
    printf("listening on %s\n", bound);
    fflush(stdout);

    result = serve(output);
    if (result != 0)
        (void)twill_process_kill(program, SIGTERM);
    int status = -1;
    (void)twill_process_wait(program, &status, twill_after(grace));
    twill_process_free(program); /* kills it, if it is still there */
    (void)twill_close(output);
    if (result < 0)
        return report(result == -EMSGSIZE ? argv[2] : argv[1], result);
    return result > 0 ? 0 : WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: feed ADDRESS PROGRAM [ARGUMENT...]\n", stderr);
        return 2;
    }
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    const int code = twill_run(run, (void *)argv, NULL);
    (void)twill_close(listener);
    return code < 0 ? report("the runtime", code) : code;
}
