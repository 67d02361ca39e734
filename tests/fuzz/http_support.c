/* What the HTTP parsers link with, in place of the runtime. */
#include <twill/io.h>

#include "fuzz.h"
#include "lib/http/memory.h"

void *http_alloc(size_t size)
{
    return malloc(size);
}

void http_free(void *memory)
{
    free(memory);
}

ssize_t twill_read(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    (void)io, (void)buf, (void)n, (void)deadline;
    abort();
}

void *http_zlib_alloc(void *unused, unsigned count, unsigned size)
{
    (void)unused;
    return malloc((size_t)count * size);
}

void http_zlib_free(void *unused, void *memory)
{
    (void)unused;
    free(memory);
}
