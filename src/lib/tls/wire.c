#include "lib/tls/wire.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int read_input(BIO *bio, char *bytes, size_t room, size_t *count)
{
    struct wire *const wire = BIO_get_data(bio);
    struct block *const block = wire->input.first;
    BIO_clear_retry_flags(bio);
    *count = 0;
    if (!block) {
        if (!wire->has_ended)
            BIO_set_retry_read(bio);
        return 0;
    }
    *count = lesser(room, block_length(block));
    memcpy(bytes, block->bytes + block->start, *count);
    block->start += *count;
    wire->input.length -= *count;
    if (block_length(block) == 0)
        block_free(block_queue_pop(&wire->input));
    return 1;
}

/* Small records share a block, and so a system call. Returns NULL if there is no memory. */
static struct block *block_with_room(struct wire *wire)
{
    struct block *const last = wire->output.last;
    if (last && last->end < last->capacity)
        return last;
    struct block *const block = wire->spare ? wire->spare : block_new(RECORD_SIZE);
    wire->spare = NULL;
    if (block)
        block_queue_push(&wire->output, block);
    return block;
}

static int write_output(BIO *bio, const char *bytes, size_t n, size_t *count)
{
    struct wire *const wire = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    for (*count = 0; *count < n;) {
        struct block *const block = block_with_room(wire);
        if (!block) {
            wire->lacked_memory = true;
            return *count > 0;
        }
        const size_t part = lesser(n - *count, block->capacity - block->end);
        memcpy(block->bytes + block->end, bytes + *count, part);
        block->end += part;
        wire->output.length += part;
        *count += part;
    }
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)number, (void)pointer;
    const struct wire *const wire = BIO_get_data(bio);
    if (command == BIO_CTRL_EOF)
        return !wire || (wire->has_ended && !wire->input.first);
    return command == BIO_CTRL_FLUSH;
}

/* It is never freed: a program may keep its own reference to an SSL for as long as it likes. */
static const BIO_METHOD *shared_method(void)
{
    static _Atomic(BIO_METHOD *) shared;
    BIO_METHOD *known = shared;
    if (known)
        return known;
    BIO_METHOD *const made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "twill");
    if (!made)
        return NULL;
    (void)BIO_meth_set_read_ex(made, read_input);
    (void)BIO_meth_set_write_ex(made, write_output);
    (void)BIO_meth_set_ctrl(made, control);
    if (atomic_compare_exchange_strong(&shared, &known, made))
        return made;
    BIO_meth_free(made);
    return known;
}

int wire_attach(struct wire *wire, SSL *ssl)
{
    const BIO_METHOD *const method = shared_method();
    BIO *const bio = method ? BIO_new(method) : NULL;
    if (!bio)
        return -ENOMEM;
    BIO_set_data(bio, wire);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return 0;
}

void wire_detach(struct wire *wire, const SSL *ssl)
{
    BIO *const bio = ssl ? SSL_get_rbio(ssl) : NULL;
    /* If the SSL lives on, its reads and writes fail. */
    if (bio) {
        BIO_set_init(bio, 0);
        BIO_set_data(bio, NULL);
    }
    block_queue_clear(&wire->input);
    block_queue_clear(&wire->output);
    block_free(wire->spare);
}
