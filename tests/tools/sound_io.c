/* Correct I/O on each backend: buffers start out undefined, and messages order plain data. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "user.h"

struct talk {
    twill_io *listener;
    char address[TWILL_ADDRESS_SIZE];
    int turns;
};

static int take_turn(void *talk)
{
    ((struct talk *)talk)->turns++;
    return 0;
}

static void expect(twill_io *io, const char *text, bool by_message)
{
    const size_t length = strlen(text);
    char *buffer = malloc(length);
    struct iovec parts[] = {{buffer, 1}, {buffer + 1, length - 1}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    MUST((by_message ? twill_recvmsg(io, &message, 0, TWILL_FOREVER)
                     : twill_read(io, buffer, length, TWILL_FOREVER)) == (ssize_t)length);
    MUST(memcmp(buffer, text, length) == 0);
    free(buffer);
}

static int answer(void *arg)
{
    struct talk *talk = arg;
    twill_io *io;
    MUST(twill_accept(talk->listener, &io, TWILL_FOREVER) == 0);
    for (int i = 0; i < 4; i++) {
        expect(io, "ping", i % 2);
        MUST(twill_blocking(take_turn, talk) == 0);
        MUST(twill_write(io, "pong", 4, TWILL_FOREVER) == 4);
    }
    return twill_close(io);
}

static int accept_until_aborted(void *listener)
{
    twill_io *io;
    MUST(twill_accept(listener, &io, TWILL_FOREVER) == -EBADF);
    return twill_close(listener);
}

static void use_sockets(void)
{
    struct talk talk = {0};
    twill_io *io;
    MUST(twill_listen(&talk.listener, "127.0.0.1:0") == 0);
    MUST(twill_io_local_address(talk.listener, talk.address, sizeof talk.address) == 0);
    twill_fiber *answerer = start(answer, &talk);
    MUST(twill_connect(&io, talk.address, TWILL_FOREVER) == 0);
    for (int i = 0; i < 4; i++) {
        MUST(talk.turns++ == 2 * i && twill_sleep(100 * TWILL_US) == 0);
        MUST(twill_write(io, "ping", 4, TWILL_FOREVER) == 4);
        expect(io, "pong", i < 2);
    }
    MUST(twill_close(io) == 0);
    finish(answerer);

    twill_fiber *acceptor = start(accept_until_aborted, talk.listener);
    MUST(twill_sleep(TWILL_MS) == 0);
    twill_io_abort(talk.listener);
    finish(acceptor);
}

struct note {
    twill_io *ends[2];
    int text;
};

static void *leave_note(void *arg)
{
    struct note *note = arg;
    MUST(twill_sleep(10 * TWILL_MS) == 0);
    note->text = 1;
    MUST(twill_write(note->ends[0], "done", 4, TWILL_FOREVER) == 4);
    return NULL;
}

/* The thread's send is a call that the tools see, and the fiber's receive may be on a ring. */
static void hear_from_a_thread(void)
{
    struct note note = {0};
    int fds[2];
    pthread_t thread;
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    MUST(twill_io_adopt(&note.ends[0], fds[0]) == 0 && twill_io_adopt(&note.ends[1], fds[1]) == 0);
    MUST(pthread_create(&thread, NULL, leave_note, &note) == 0);
    expect(note.ends[1], "done", false);
    MUST(note.text == 1 && pthread_join(thread, NULL) == 0);
    MUST(twill_close(note.ends[0]) == 0 && twill_close(note.ends[1]) == 0);
}

/* The kernel fills the block after its system call has returned. */
static void read_directly(twill_io *file)
{
    enum { BLOCK = 4096 };
    if (fcntl(twill_io_fd(file), F_SETFL, O_DIRECT) != 0)
        return;
    char *block = aligned_alloc(BLOCK, BLOCK);
    MUST(block && twill_pwrite(file, memset(block, 'x', BLOCK), BLOCK, 0, TWILL_FOREVER) == BLOCK);
    free(block);
    MUST((block = aligned_alloc(BLOCK, BLOCK)));
    MUST(twill_pread(file, block, BLOCK, 0, TWILL_FOREVER) == BLOCK && block[BLOCK - 1] == 'x');
    free(block);
}

static void use_file(void)
{
    twill_io *file;
    char path[] = "/tmp/twill-tools-XXXXXX";
    MUST(close(mkstemp(path)) == 0);
    MUST(twill_open(&file, path, O_RDWR, 0, TWILL_FOREVER) == 0 && unlink(path) == 0);
    MUST(twill_pwrite(file, "text", 4, 0, TWILL_FOREVER) == 4);
    MUST(twill_fsync(file, TWILL_FOREVER) == 0);
    expect(file, "text", false);
    read_directly(file);
    MUST(twill_close(file) == 0);
}

static int use_both(void *unused)
{
    use_sockets();
    hear_from_a_thread();
    use_file();
    return unused != NULL;
}

void use_each_backend(void)
{
    for (int backend = TWILL_BACKEND_EPOLL; backend <= TWILL_BACKEND_URING; backend++) {
        twill_runtime *runtime;
        if (twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = 2, .backend = backend)) != 0) {
            MUST(backend == TWILL_BACKEND_URING);
            continue;
        }
        MUST(twill_call(runtime, use_both, NULL) == 0);
        MUST(twill_runtime_free(runtime) == 0);
    }
}
