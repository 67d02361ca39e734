#include "sim/disk/writing.h"

#include "base/random.h"

void writing_begin(struct writing *writing, const twill_io *io, const struct iovec *vector,
                   uint64_t at, size_t n)
{
    *writing = (struct writing){
        .vector = vector, .at = at, .n = n, .io = io, .number = writing->number + 1};
}

static void put(struct writing *writing, struct content *content, size_t n)
{
    writing->n -= n;
    while (n > 0) {
        const struct iovec *const v = writing->vector;
        const size_t part = MIN(v->iov_len - writing->skipped, n);
        if (part > 0)
            content_write(content, writing->at, (const char *)v->iov_base + writing->skipped, part);
        writing->at += part;
        writing->skipped += part;
        n -= part;
        if (writing->skipped == v->iov_len) {
            writing->vector++;
            writing->skipped = 0;
        }
    }
}

void writing_finish(struct writing *writing, struct content *content)
{
    put(writing, content, writing->n);
}

void writing_advance(struct writing *writing, struct content *content)
{
    const size_t offset = writing->at % PAGE_BYTES;
    const uint32_t left = (uint32_t)units_for(offset + writing->n, PAGE_BYTES);
    const size_t pages = left > 1 ? 1 + random_below(&content->device->random, left) : 1;
    put(writing, content, MIN(writing->n, pages * PAGE_BYTES - offset));
}

void writing_abandon(struct writing *writing, const twill_io *io)
{
    if (writing->io == io)
        writing->n = 0;
}
