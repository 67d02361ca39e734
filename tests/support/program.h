/* A program that runs beside the test, and dies with it. */
#ifndef TWILL_TESTS_PROGRAM_H
#define TWILL_TESTS_PROGRAM_H

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dialogue.h"

#define SKIP_UNDER_QEMU() SKIP_IF(test_under_qemu(), "it needs the host's own programs")

struct program {
    pid_t pid;
    twill_io *io; /* its standard input, output and error */
    twill_stream *stream;
    char rest[16384]; /* once it has ended: the output that nobody had read */
};

/* Starts one command of sh's, which becomes the process. No HTTP proxy is used. */
__attribute__((format(printf, 2, 3))) static inline void program_start(struct program *program,
                                                                       const char *format, ...)
{
    char command[8192] = "export no_proxy='*' NO_PROXY='*'; exec ";
    const size_t used = strlen(command);
    va_list arguments;
    va_start(arguments, format);
    CHECK_LE(vsnprintf(command + used, sizeof command - used, format, arguments),
             sizeof command - used - 1);
    va_end(arguments);
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
    program->pid = fork();
    CHECK_GE(program->pid, 0);
    if (program->pid == 0) {
        for (int fd = 0; fd < 3; fd++)
            dup2(fds[1], fd);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    CHECK_OK(close(fds[1]));
    CHECK_OK(twill_io_adopt(&program->io, fds[0]));
    CHECK_OK(twill_stream_new(&program->stream, program->io));
}

/* Reads lines until one holds `part`, and returns what follows it, until the next read. */
static inline const char *program_await(struct program *program, const char *part)
{
    char last[256] = "";
    for (;;) {
        char *line = NULL;
        if (twill_stream_read_line(program->stream, &line, SIZE_MAX, TWILL_FOREVER) < 0)
            FAIL("the program ended without saying \"%s\"; it last said \"%s\"", part, last);
        const char *const found = strstr(line, part);
        if (found)
            return found + strlen(part);
        snprintf(last, sizeof last, "%s", line);
    }
}

static inline void program_await_address(struct program *program, const char *part,
                                         char address[TWILL_ADDRESS_SIZE])
{
    snprintf(address, TWILL_ADDRESS_SIZE, "%s", program_await(program, part));
}

/* Waits for the end, and checks the exit code: as in sh, 128 plus the signal if one ended it. */
static inline const char *program_finish(struct program *program, int expected_code)
{
    const char *rest = NULL;
    CHECK(twill_stream_peek(program->stream, &rest, SIZE_MAX, TWILL_FOREVER) < 0);
    const ssize_t size = twill_stream_peek(program->stream, &rest, 0, TWILL_FOREVER);
    snprintf(program->rest, sizeof program->rest, "%.*s", (int)size, rest);
    int status = 0;
    CHECK_OK(twill_child_wait(program->pid, &status, TWILL_FOREVER));
    twill_stream_free(program->stream);
    CHECK_OK(twill_close(program->io));
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (code != expected_code)
        FAIL("expected exit code %d, got %d; output:\n%s", expected_code, code, program->rest);
    return program->rest;
}

#endif
