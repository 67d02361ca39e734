#include "lib/http/server/deflater.h"

#define ZLIB_CONST
#include <zlib.h>

#include "lib/http/memory.h"

enum {
    LEVEL = 5,
    GZIP_FORMAT = 16, /* added to the window's bits */
    LEAST_WINDOW_BITS = 10,
    LOOKAHEAD = 262,          /* the part of its window that zlib finds no matches in */
    INPUT_PIECE = 32 * 1024,  /* about a millisecond's work */
    OUTPUT_PIECE = 15 * 1024, /* with a head or a chunk's frame, it fits one TLS record */
};

struct deflater {
    struct protocol protocol;
    const struct protocol *inner;
    twill_http_request *request;
    struct cleanup cleanup;
    z_stream stream;
    bool holds_input; /* that a flush has yet to send */
    size_t unyielded; /* bytes taken since other fibers had a turn */
    int error;        /* what lost some of the output */
    unsigned char output[OUTPUT_PIECE];
};

static int send_output(twill_http_request *request, struct deflater *deflater)
{
    const size_t size = OUTPUT_PIECE - deflater->stream.avail_out;
    deflater->stream.next_out = deflater->output;
    deflater->stream.avail_out = OUTPUT_PIECE;
    return size > 0 ? deflater->inner->send_body(request, deflater->output, size) : 0;
}

/* Runs zlib until it has no more to give, and leaves the last of its output unsent. */
static int run(twill_http_request *request, struct deflater *deflater, int mode)
{
    while (!deflater->error && deflate(&deflater->stream, mode) != Z_STREAM_END &&
           deflater->stream.avail_out == 0)
        deflater->error = send_output(request, deflater);
    return deflater->error;
}

static int send_body(twill_http_request *request, const void *buf, size_t n)
{
    struct deflater *const deflater = request->compressor;
    deflater->holds_input = true;
    request->response.partly_sent = 0;
    for (size_t done = 0, size; done < n && !deflater->error; done += size) {
        if (deflater->unyielded == INPUT_PIECE) {
            deflater->unyielded = 0;
            deflater->error = twill_yield();
        }
        size = MIN(n - done, INPUT_PIECE - deflater->unyielded);
        deflater->unyielded += size;
        deflater->stream.next_in = (const unsigned char *)buf + done;
        deflater->stream.avail_in = (unsigned)size;
        if (run(request, deflater, Z_NO_FLUSH) != 0)
            request->response.partly_sent = done;
    }
    return deflater->error;
}

/* Hands the inner protocol all that the client needs to decode what has been written. */
static int drain(twill_http_request *request, struct deflater *deflater)
{
    if (deflater->holds_input && run(request, deflater, Z_SYNC_FLUSH) == 0)
        deflater->error = send_output(request, deflater);
    deflater->holds_input = false;
    return deflater->error;
}

static int flush(twill_http_request *request)
{
    struct deflater *const deflater = request->compressor;
    const int error = drain(request, deflater);
    return error ? error : deflater->inner->flush(request);
}

/* The client may be waiting for our output before it sends more. */
static ssize_t read_body(twill_http_request *request, void *buf, size_t n)
{
    struct deflater *const deflater = request->compressor;
    const int error = request->response.state == RESPONSE_BEGUN ? drain(request, deflater) : 0;
    return error ? error : deflater->inner->read(request, buf, n);
}

static int finish(twill_http_request *request, const void *buf, size_t n)
{
    struct deflater *const deflater = request->compressor;
    if (send_body(request, buf, n) != 0)
        return deflater->error;
    int error = run(request, deflater, Z_FINISH);
    if (!error)
        error = deflater->inner->finish(request, deflater->output,
                                        OUTPUT_PIECE - deflater->stream.avail_out);
    /* The inner protocol's count is of compressed bytes. */
    request->response.partly_sent = n;
    return error;
}

static void uninstall(struct cleanup *cleanup)
{
    struct deflater *const deflater = container_of(cleanup, struct deflater, cleanup);
    deflater->request->protocol = deflater->inner;
    (void)deflateEnd(&deflater->stream);
    http_free(deflater);
}

/* Setting zlib up takes time in proportion to its window, and a short body needs little. */
static int window_bits_for(int64_t length)
{
    int bits = length < 0 ? MAX_WBITS : LEAST_WINDOW_BITS;
    while (bits < MAX_WBITS && (1 << bits) - LOOKAHEAD < length)
        bits++;
    return bits;
}

bool deflater_install(twill_http_request *request, int64_t length)
{
    struct deflater *const deflater = http_calloc(1, sizeof *deflater);
    if (!deflater)
        return false;
    deflater->stream = (z_stream){.next_out = deflater->output,
                                  .avail_out = OUTPUT_PIECE,
                                  .zalloc = http_zlib_alloc,
                                  .zfree = http_zlib_free};
    const int bits = window_bits_for(length);
    if (deflateInit2(&deflater->stream, LEVEL, Z_DEFLATED, GZIP_FORMAT + bits, bits - 7,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        http_free(deflater);
        return false;
    }
    deflater->request = request;
    deflater->inner = request->protocol;
    deflater->protocol = *request->protocol;
    deflater->protocol.read = read_body;
    deflater->protocol.send_body = send_body;
    deflater->protocol.send_file = NULL;
    deflater->protocol.flush = flush;
    deflater->protocol.finish = finish;
    deflater->cleanup.run = uninstall;
    request_defer(request, &deflater->cleanup);
    request->protocol = &deflater->protocol;
    request->compressor = deflater;
    return true;
}
