/* Every call that I/O makes, failed in turn on each backend: no byte and no client is lost. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sweep.h"

enum { EPOLL = TWILL_BACKEND_EPOLL, URING = TWILL_BACKEND_URING };

static const char message[] = "every byte once";
enum { LENGTH = sizeof message - 1 };

static bool is_file(const twill_io *io)
{
    return lseek(twill_io_fd(io), 0, SEEK_CUR) >= 0;
}

static int write_text(void *io)
{
    for (size_t done = 0; done < LENGTH;) {
        const struct iovec parts[] = {{NULL, 0}, {(void *)(message + done), LENGTH - done}};
        const ssize_t count = done == 0 ? PERSIST(twill_write(io, message, 4, TWILL_FOREVER))
                                        : PERSIST(twill_writev(io, parts, 2, TWILL_FOREVER));
        done += (size_t)count;
        /* Only an error may cut a write short, but a file's stops where write(2) does. */
        CHECK(done == 4 || done == LENGTH || inject_armed_kind() == FAULT_ERROR ||
              (inject_armed_kind() == FAULT_SHORT_COUNT && is_file(io)));
    }
    return 0;
}

static void read_text(twill_io *io)
{
    char got[sizeof message] = "";
    for (size_t done = 0; done < LENGTH;) {
        const struct iovec parts[] = {{got + done, 1}, {got + done + 1, LENGTH - done - 1}};
        const ssize_t count = done == 0 ? PERSIST(twill_read(io, got, 2, TWILL_FOREVER))
                                        : PERSIST(twill_readv(io, parts, 2, TWILL_FOREVER));
        CHECK_GE(count, 1);
        done += (size_t)count;
    }
    CHECK_TEXT(got, message);
}

/* With one worker the reader gets there first, and has to wait. */
static void pass_text(twill_io *from, twill_io *to)
{
    twill_fiber *writer;
    PERSIST(twill_spawn(&writer, write_text, from));
    read_text(to);
    CHECK_OK(must_join(writer));
}

static void run(twill_fn fn)
{
    PERSIST(twill_run(fn, NULL, TWILL_OPTIONS(.workers = 1, .backend = (int)sweep_variant)));
}

/* A connect that failed late leaves a connection of its own in the queue. */
static twill_io *accept_client(twill_io *listener, const twill_io *client)
{
    char wanted[TWILL_ADDRESS_SIZE];
    char found[TWILL_ADDRESS_SIZE];
    PERSIST(twill_io_local_address(client, wanted, sizeof wanted));
    for (twill_io *server;;) {
        PERSIST(twill_accept(listener, &server, TWILL_FOREVER));
        PERSIST(twill_io_peer_address(server, found, sizeof found));
        if (strcmp(found, wanted) == 0)
            return server;
        ATTEMPT(twill_close(server));
    }
}

static int talk_over_tcp(void *unused)
{
    twill_io *listener;
    twill_io *client;
    char address[TWILL_ADDRESS_SIZE];
    char by_name[TWILL_ADDRESS_SIZE];
    PERSIST(twill_listen(&listener, "127.0.0.1:0"));
    PERSIST(twill_io_local_address(listener, address, sizeof address));
    snprintf(by_name, sizeof by_name, "localhost%s", strchr(address, ':'));
    PERSIST(twill_connect(&client, by_name, TWILL_FOREVER));
    twill_io *server = accept_client(listener, client);
    pass_text(client, server);
    PERSIST(twill_shutdown(server, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(PERSIST(twill_read(client, address, 1, TWILL_FOREVER)), 0);
    ATTEMPT(twill_close(server));
    ATTEMPT(twill_close(client));
    ATTEMPT(twill_close(listener));
    return do_nothing(unused);
}

static void use_tcp(void)
{
    run(talk_over_tcp);
}

static int send_datagram(void *unused)
{
    twill_io *io;
    char address[TWILL_ADDRESS_SIZE];
    char got[sizeof message] = "";
    PERSIST(twill_bind(&io, "127.0.0.1:0", NULL));
    PERSIST(twill_io_local_address(io, address, sizeof address));
    CHECK_EQ(PERSIST(twill_send_to(io, message, LENGTH, address, TWILL_FOREVER)), LENGTH);
    CHECK_EQ(PERSIST(twill_recv_from(io, got, LENGTH, address, TWILL_FOREVER)), LENGTH);
    CHECK_TEXT(got, message);
    ATTEMPT(twill_close(io));
    return do_nothing(unused);
}

static void use_udp(void)
{
    run(send_datagram);
}

static void adopt_pair(twill_io *ends[2], bool is_pipe)
{
    int fds[2];
    CHECK_OK(is_pipe ? pipe(fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    PERSIST(twill_io_adopt(&ends[0], fds[0]));
    PERSIST(twill_io_adopt(&ends[1], fds[1]));
}

static void close_pair(twill_io *ends[2])
{
    ATTEMPT(twill_close(ends[0]));
    ATTEMPT(twill_close(ends[1]));
}

/* With no descriptors for its pipe, a transfer tells the caller to read and write instead. */
static ssize_t transfer(twill_io *to, twill_io *from, size_t n)
{
    const ssize_t result = twill_transfer(to, from, n, TWILL_FOREVER);
    return result == -ENOTSUP ? -EMFILE : result;
}

static void transfer_text(twill_io *to, twill_io *from)
{
    for (size_t done = 0; done < LENGTH;) {
        const ssize_t count = PERSIST(transfer(to, from, LENGTH - done));
        CHECK_GE(count, 1);
        done += (size_t)count;
    }
}

static int poll_and_transfer(void *unused)
{
    twill_io *first[2];
    twill_io *second[2];
    twill_fiber *writer;
    adopt_pair(first, false);
    adopt_pair(second, false);
    PERSIST(twill_spawn(&writer, write_text, first[1]));
    struct pollfd wanted = {.fd = twill_io_fd(first[0]), .events = POLLIN};
    CHECK_EQ(PERSIST(twill_poll(&wanted, 1, TWILL_FOREVER)), 1);
    transfer_text(second[1], first[0]);
    twill_case readable = {.io = second[0], .op = TWILL_READABLE};
    PERSIST(twill_select(&readable, 1, TWILL_FOREVER) ?: readable.result);
    read_text(second[0]);
    CHECK_OK(must_join(writer));
    close_pair(first);
    close_pair(second);
    return do_nothing(unused);
}

static void use_poll_and_transfer(void)
{
    run(poll_and_transfer);
}

static int copy_file_to_pipe(void *unused)
{
    twill_io *file;
    twill_io *ends[2];
    char byte = 0;
    PERSIST(twill_open(&file, P_tmpdir, O_TMPFILE | O_RDWR, 0600, TWILL_FOREVER));
    write_text(file);
    CHECK_EQ(PERSIST(twill_pwrite(file, "!", 1, LENGTH, TWILL_FOREVER)), 1);
    CHECK_EQ(PERSIST(twill_pread(file, &byte, 1, LENGTH, TWILL_FOREVER)), 1);
    CHECK_EQ(byte, '!');
    CHECK_EQ(lseek(twill_io_fd(file), 0, SEEK_SET), 0);
    adopt_pair(ends, true);
    transfer_text(ends[1], file);
    read_text(ends[0]);
    pass_text(ends[1], ends[0]);
    close_pair(ends);
    ATTEMPT(twill_close(file));

    /* In memory, so that the sweep does not wait for a disk. */
    const int fd = memfd_create("file", MFD_CLOEXEC);
    PERSIST(twill_io_adopt(&file, fd));
    PERSIST(twill_fsync(file, TWILL_FOREVER));
    ATTEMPT(twill_close(file));
    return do_nothing(unused);
}

static void use_files_and_pipes(void)
{
    run(copy_file_to_pipe);
}

static unsigned failed_syncs(void)
{
    return inject_is_armed_for("fsync") ? inject_sightings()->strikes : 0;
}

static int replace_and_list(void *unused)
{
    char folder[] = "/tmp/twill-faults-XXXXXX";
    char path[sizeof folder + 8];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/item", folder);
    for (size_t length = 1; length <= 2; length++) {
        unsigned failed_before;
        PERSIST((failed_before = failed_syncs(),
                 twill_replace_file(path, message, length, 0600, TWILL_FOREVER)));
        CHECK(inject_armed_kind() != FAULT_ERROR || failed_syncs() == failed_before);
    }
    twill_directory_entry *entries;
    CHECK_EQ(PERSIST(twill_list_directory(&entries, folder, TWILL_FOREVER)), 1);
    twill_directory_free(entries);
    struct stat status;
    PERSIST(twill_stat(path, &status, TWILL_FOREVER));
    CHECK_EQ(status.st_size, 2);
    PERSIST(twill_unlink(path, TWILL_FOREVER));
    PERSIST(twill_rmdir(folder, TWILL_FOREVER));
    return do_nothing(unused);
}

static void replace_a_file(void)
{
    run(replace_and_list);
}

static int expect_timeout(int result)
{
    CHECK(result < 0);
    return result == -ETIMEDOUT ? 0 : result;
}

/* The first wait of each times out, so that it has had to watch a descriptor. */
static int await_signal_and_child(void *unused)
{
    sigset_t set;
    int status = 0;
    CHECK_OK(sigemptyset(&set) || sigaddset(&set, SIGUSR1) ||
             pthread_sigmask(SIG_BLOCK, &set, NULL));
    PERSIST(expect_timeout(twill_signal_wait(&set, twill_after(100 * TWILL_US))));
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(PERSIST(twill_signal_wait(&set, TWILL_FOREVER)), SIGUSR1);

    pid_t child;
    CHECK_OK(posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "60", NULL}, environ));
    PERSIST(expect_timeout(twill_child_wait(child, &status, twill_after(100 * TWILL_US))));
    CHECK_OK(kill(child, SIGKILL));
    PERSIST(twill_child_wait(child, &status, TWILL_FOREVER));
    CHECK_EQ(WTERMSIG(status), SIGKILL);
    return do_nothing(unused);
}

/* For a block that the library has allocated, and that is counted. */
void __wrap_free(void *block);

static int run_cat(void)
{
    twill_process_result result;
    const int error = twill_process_run(
        &result, (const char *const[]){"cat", NULL},
        TWILL_PROCESS_OPTIONS(.input_data = "warp", .input_size = 4, .directory = "/"),
        TWILL_FOREVER);
    if (!error)
        CHECK_TEXT(result.output, "warp");
    __wrap_free(result.output);
    __wrap_free(result.errors);
    const int saved = errno;
    CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
    errno = saved;
    return error;
}

static int run_a_child(void *unused)
{
    PERSIST(run_cat());
    return do_nothing(unused);
}

static void collect_a_childs_output(void)
{
    run(run_a_child);
}

static void use_signals_and_children(void)
{
    run(await_signal_and_child);
}

static void wait_on_a_plain_thread(void)
{
    twill_io *ends[2];
    adopt_pair(ends, true);
    PERSIST(expect_timeout((int)twill_read(ends[0], &(char){0}, 1, twill_after(100 * TWILL_US))));
    close_pair(ends);
}

static void sweep_with_rings(const struct test *test)
{
    SKIP_IF(!sweep_can_make_rings(), "io_uring is not available");
    sweep(test);
}

#define SWEEP_ON_RINGS(scenario) \
    ((struct test){#scenario "/URING", (scenario), sweep_with_rings, URING})

int main(void)
{
    const struct test tests[] = {
        SWEEP_VARIANT(use_tcp, EPOLL),
        SWEEP_ON_RINGS(use_tcp),
        SWEEP_VARIANT(use_udp, EPOLL),
        SWEEP_ON_RINGS(use_udp),
        SWEEP_VARIANT(use_poll_and_transfer, EPOLL),
        SWEEP_VARIANT(use_files_and_pipes, EPOLL),
        SWEEP_VARIANT(replace_a_file, EPOLL),
        SWEEP_VARIANT(use_signals_and_children, EPOLL),
        SWEEP_VARIANT(collect_a_childs_output, EPOLL),
        SWEEP(wait_on_a_plain_thread),
    };
    return RUN_TESTS(tests);
}
