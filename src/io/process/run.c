/* Running a child to its end. One select serves its three pipes, so none can fill up unseen. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/options.h"
#include "io/process/process.h"
#include "io/select.h"
#include "os/clock.h"

#define DEFAULT_OUTPUT_LIMIT ((size_t)16 << 20)

enum { CHILDS_END = STREAMS, FIRST_ROOM = 4096 };

/* What a stream has given. There is always room for a 0 after it. */
struct collected {
    char *bytes;
    size_t size;
    size_t room;
};

struct exchange {
    /* By the child's descriptor, and NULL once they have ended. The last is for the child. */
    twill_case pipes[STREAMS + 1];
    struct pollfd childs_end;
    struct collected streams[STREAMS]; /* by the child's descriptor; its input has none */
    const char *input;
    size_t input_left;
    size_t limit;
};

/* These two return 1 if there may be more to come, 0 at the end, or an error. */
static int feed(struct exchange *exchange)
{
    const ssize_t count = twill_write(exchange->pipes[STDIN_FILENO].io, exchange->input,
                                      exchange->input_left, TWILL_NOWAIT);
    /* A child need not read all its input. */
    if (count < 0)
        return count == -EPIPE ? 0 : count == -ETIMEDOUT ? 1 : (int)count;
    exchange->input += count;
    exchange->input_left -= (size_t)count;
    return exchange->input_left > 0;
}

static int collect(struct collected *stream, twill_io *pipe, size_t limit)
{
    /* The place of the 0 takes the byte that shows the limit to be passed. */
    if (stream->size + 1 >= stream->room && stream->room <= limit) {
        const size_t room = MIN(2 * stream->room, limit + 1);
        char *const bytes = memory_resize(stream->bytes, room);
        if (!bytes)
            return -ENOMEM;
        *stream = (struct collected){bytes, stream->size, room};
    }
    const size_t wanted = MAX(MIN(stream->room - 1, limit) - stream->size, 1);
    const ssize_t count = twill_read(pipe, stream->bytes + stream->size, wanted, TWILL_NOWAIT);
    if (count <= 0)
        return count == -ETIMEDOUT ? 1 : (int)count;
    if (stream->size == limit)
        return -EMSGSIZE;
    stream->size += (size_t)count;
    return 1;
}

static void close_pipe(twill_case *pipe)
{
    (void)twill_close(pipe->io);
    pipe->io = NULL;
}

static int exchange_until_end(struct exchange *exchange, pid_t child, twill_time deadline)
{
    twill_case *const pipes = exchange->pipes;
    if (exchange->input_left == 0)
        close_pipe(&pipes[STDIN_FILENO]);
    while (pipes[STDIN_FILENO].io || pipes[STDOUT_FILENO].io || pipes[STDERR_FILENO].io) {
        /* Something that the child has started may keep its input open, and never read it. */
        const bool only_feeds = !pipes[STDOUT_FILENO].io && !pipes[STDERR_FILENO].io;
        const int stream = select_for_child(child, pipes, STREAMS + only_feeds, deadline);
        if (stream == CHILDS_END)
            return pipes[stream].result;
        if (stream < 0 || pipes[stream].result < 0)
            return stream < 0 ? stream : pipes[stream].result;
        const int more = stream == STDIN_FILENO ? feed(exchange)
                                                : collect(&exchange->streams[stream],
                                                          pipes[stream].io, exchange->limit);
        if (more < 0)
            return more;
        if (more == 0)
            close_pipe(&pipes[stream]);
        /* A child that keeps its pipes ready would otherwise outlast any deadline. */
        else if (clock_now() >= deadline)
            return -ETIMEDOUT;
    }
    return 0;
}

static int start(twill_process **out, struct exchange *exchange, const char *const argv[],
                 twill_process_options options, twill_time deadline)
{
    for (int stream = STDOUT_FILENO; stream < STREAMS; stream++) {
        exchange->streams[stream] = (struct collected){memory_alloc(FIRST_ROOM), 0, FIRST_ROOM};
        if (!exchange->streams[stream].bytes)
            return -ENOMEM;
    }
    options.size = sizeof options;
    options.input_data = NULL;
    options.input_size = options.output_limit = 0;
    if (!options.input)
        options.input_pipe = &exchange->pipes[STDIN_FILENO].io;
    if (!options.output)
        options.output_pipe = &exchange->pipes[STDOUT_FILENO].io;
    if (!options.errors && !options.errors_to_output)
        options.errors_pipe = &exchange->pipes[STDERR_FILENO].io;
    const int error = twill_process_start(out, argv, &options, deadline);
    exchange->childs_end = (struct pollfd){.fd = error ? -1 : (*out)->pidfd, .events = POLLIN};
    exchange->pipes[CHILDS_END] = (twill_case){.pollfd = &exchange->childs_end, .op = TWILL_POLLFD};
    return error;
}

static void hand_over(const struct collected *stream, char **bytes, size_t *size)
{
    if ((*bytes = stream->bytes))
        stream->bytes[stream->size] = '\0';
    *size = stream->size;
}

int twill_process_run(twill_process_result *result, const char *const argv[],
                      const twill_process_options *options, twill_time deadline)
{
    if (!result)
        return -EINVAL;
    /* No test of the status takes this for success. */
    *result = (twill_process_result){.status = -1};
    twill_process_options chosen;
    if (!options_read(&chosen, sizeof chosen, sizeof chosen, options) || chosen.input_pipe ||
        chosen.output_pipe || chosen.errors_pipe || (chosen.input && chosen.input_data) ||
        (chosen.input_size > 0 && !chosen.input_data))
        return -EINVAL;
    struct exchange exchange = {
        .pipes = {{.op = TWILL_WRITABLE}, {.op = TWILL_READABLE}, {.op = TWILL_READABLE}},
        .input = chosen.input_data,
        .input_left = chosen.input_size,
        .limit =
            chosen.output_limit ? MIN(chosen.output_limit, SIZE_MAX / 2) : DEFAULT_OUTPUT_LIMIT};
    twill_process *process = NULL;
    int error = start(&process, &exchange, argv, chosen, deadline);
    if (!error && !(error = exchange_until_end(&exchange, process->pid, deadline)))
        error = twill_process_wait(process, NULL, deadline);
    const int outcome = process ? process_end(process) : -1;
    result->status = MAX(outcome, -1);
    twill_process_free(process);
    for (int stream = 0; stream < STREAMS; stream++)
        close_pipe(&exchange.pipes[stream]);
    hand_over(&exchange.streams[STDOUT_FILENO], &result->output, &result->output_size);
    hand_over(&exchange.streams[STDERR_FILENO], &result->errors, &result->errors_size);
    return error;
}
