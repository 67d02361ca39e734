/* libuv's side of the I/O workloads. */
#include "block_file.h"
#include "harness.h"
#include "http.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct connection {
    uv_tcp_t tcp; /* first, so that a handle is its connection */
    struct http_scanner scanner;
};

static void must(int result, const char *call)
{
    if (result < 0)
        bench_exit(1, call, -result);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested_size, uv_buf_t *buffer)
{
    static char input[HTTP_READ_SIZE]; /* on_read is done with it before the next read */
    (void)handle;
    (void)suggested_size;
    *buffer = uv_buf_init(input, sizeof input);
}

static void on_close(uv_handle_t *handle)
{
    free(handle);
}

/* wrk awaits each reply, so uv_try_write always has room and no write request is allocated. */
static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    static char reply_text[] = HTTP_REPLY;
    const uv_buf_t reply = uv_buf_init(reply_text, HTTP_REPLY_SIZE);
    struct connection *connection = (struct connection *)stream;
    bool open = size >= 0;
    size_t owed = open ? http_scan(&connection->scanner, buffer->base, (size_t)size) : 0;
    for (; open && owed > 0; owed--)
        open = uv_try_write(stream, &reply, 1) == HTTP_REPLY_SIZE;
    if (!open)
        uv_close((uv_handle_t *)stream, on_close);
}

static void on_connection(uv_stream_t *listener, int status)
{
    must(status, "accept");
    struct connection *connection = bench_alloc(1, sizeof *connection);
    must(uv_tcp_init(listener->loop, &connection->tcp), "uv_tcp_init");
    must(uv_accept(listener, (uv_stream_t *)&connection->tcp), "uv_accept");
    must(uv_tcp_nodelay(&connection->tcp, 1), "uv_tcp_nodelay");
    must(uv_read_start((uv_stream_t *)&connection->tcp, lend_buffer, on_read), "uv_read_start");
}

static void run_serve(struct bench *bench)
{
    bench_check(bench->workers == 1, "WORKERS is 1, since the loop has one thread");
    bench_check(signal(SIGPIPE, SIG_IGN) != SIG_ERR, "signal");
    struct sockaddr_in address;
    uv_tcp_t listener;
    uv_os_fd_t fd = -1;
    must(uv_ip4_addr("127.0.0.1", 0, &address), "uv_ip4_addr");
    must(uv_tcp_init(uv_default_loop(), &listener), "uv_tcp_init");
    must(uv_tcp_bind(&listener, (const struct sockaddr *)&address, 0), "uv_tcp_bind");
    must(uv_listen((uv_stream_t *)&listener, HTTP_BACKLOG, on_connection), "uv_listen");
    must(uv_fileno((uv_handle_t *)&listener, &fd), "uv_fileno");
    http_announce(fd);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

struct read_chain {
    uv_fs_t request; /* first, so that a request is its chain */
    uv_file file;
    struct block_reader reader;
};

static void on_block(uv_fs_t *request);

static void read_next_block(struct read_chain *chain)
{
    const uv_buf_t buffer = uv_buf_init(chain->reader.block, BLOCK_BYTES);
    const off_t offset = block_reader_next(&chain->reader);
    must(uv_fs_read(uv_default_loop(), &chain->request, chain->file, &buffer, 1, offset, on_block),
         "uv_fs_read");
}

static void on_block(uv_fs_t *request)
{
    struct read_chain *chain = (struct read_chain *)request;
    block_reader_finish(&chain->reader, request->result);
    uv_fs_req_cleanup(request);
    if (chain->reader.reads_left > 0)
        read_next_block(chain);
}

static uint64_t file_read_round(const struct bench *bench, uint64_t repeats)
{
    struct read_chain *chains = bench_alloc(bench->param, sizeof *chains);
    for (size_t i = 0; i < bench->param; i++) {
        chains[i].file = *(const uv_file *)bench->state;
        chains[i].reader = (struct block_reader){.random = i, .reads_left = repeats};
        read_next_block(&chains[i]);
    }
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    free(chains);
    return bench->param * repeats;
}

static void run_file_read(struct bench *bench)
{
    char threads[16];
    (void)snprintf(threads, sizeof threads, "%u", bench->workers);
    bench_check(setenv("UV_THREADPOOL_SIZE", threads, 1) == 0, "setenv");
    uv_file file = block_file_create();
    bench->state = &file;
    bench_time_rounds(bench);
    bench->state = NULL;
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"serve", 0, run_serve, NULL},
        {"file-read", BLOCK_FILE_READERS, run_file_read, file_read_round},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
