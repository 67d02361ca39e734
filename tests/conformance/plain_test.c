/* The kinds of stream that need no TLS. */
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transports.h"

static struct stream adopt(int writer, int reader)
{
    struct stream stream = {0};
    CHECK_OK(twill_io_adopt(&stream.writer, writer));
    CHECK_OK(twill_io_adopt(&stream.reader, reader));
    return stream;
}

static struct stream open_unix(void)
{
    char address[TWILL_ADDRESS_SIZE];
    snprintf(address, sizeof address, "unix:@twill-conformance-%d", (int)getpid());
    return connect_through(address);
}

static struct stream open_pipe(void)
{
    int fds[2];
    CHECK_OK(pipe2(fds, O_CLOEXEC));
    /* The default is 16 pages, which may be of 64 KiB. */
    CHECK_GE(fcntl(fds[0], F_SETPIPE_SZ, 1 << 16), 1);
    return adopt(fds[1], fds[0]);
}

static struct stream open_fifo(void)
{
    char folder[] = "/tmp/twill-conformance-XXXXXX";
    char path[sizeof folder + sizeof "/fifo"];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/fifo", folder);
    CHECK_OK(mkfifo(path, 0600));
    struct stream stream = {0};
    CHECK_OK(twill_open(&stream.reader, path, O_RDONLY, 0, TWILL_FOREVER));
    CHECK_OK(twill_open(&stream.writer, path, O_WRONLY, 0, TWILL_FOREVER));
    CHECK_OK(unlink(path) | rmdir(folder));
    CHECK_GE(fcntl(twill_io_fd(stream.reader), F_SETPIPE_SZ, 1 << 16), 1);
    return stream;
}

static struct stream open_terminal_output(void)
{
    struct termios raw = {.c_cflag = CREAD};
    cfmakeraw(&raw);
    int master = -1;
    int terminal = -1;
    if (openpty(&master, &terminal, NULL, &raw, NULL) != 0)
        return (struct stream){0};
    return adopt(terminal, master);
}

/* It has no end to speak of: closing the master throws away what the terminal has not read. */
static struct stream open_terminal_input(void)
{
    const struct stream output = open_terminal_output();
    return (struct stream){.writer = output.reader, .reader = output.writer};
}

static ssize_t read_below(void *below, void *buf, size_t n, twill_time deadline)
{
    return twill_read(below, buf, n, deadline);
}

static ssize_t write_below(void *below, const void *buf, size_t n, twill_time deadline)
{
    return twill_write(below, buf, n, deadline);
}

static int shut_below(void *below, int how, twill_time deadline)
{
    return twill_shutdown(below, how, deadline);
}

static struct stream open_layer(void)
{
    static const twill_io_ops ops = {
        .size = sizeof ops, .read = read_below, .write = write_below, .shutdown = shut_below};
    struct stream stream = open_tcp();
    CHECK_OK(twill_io_new(&stream.writer, &ops, stream.writer, stream.writer));
    CHECK_OK(twill_io_new(&stream.reader, &ops, stream.reader, stream.reader));
    return stream;
}

int main(void)
{
    static const struct kind kinds[] = {
        {"tcp", open_tcp, LIKE_A_SOCKET},
        {"unix", open_unix, LIKE_A_SOCKET},
        {"socketpair", open_socketpair, LIKE_A_SOCKET},
        {"pipe", open_pipe, HAS_END},
        {"fifo", open_fifo, HAS_END},
        {"terminal_output", open_terminal_output, HAS_END | IS_DUPLEX | ENDS_IN_EIO},
        {"terminal_input", open_terminal_input, 0},
        {"layer", open_layer, LIKE_A_SOCKET},
        {"simulated", open_tcp, LIKE_A_SOCKET | IS_SIMULATED},
        {"simulated_unix", open_unix, LIKE_A_SOCKET | IS_SIMULATED},
        {"simulated_layer", open_layer, LIKE_A_SOCKET | IS_SIMULATED},
    };
    return suite_run(kinds, COUNT_OF(kinds));
}
