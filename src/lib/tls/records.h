/* Cutting a caller's buffers into records. */
#ifndef TWILL_LIB_TLS_RECORDS_H
#define TWILL_LIB_TLS_RECORDS_H

#include <sys/uio.h>

#include "lib/tls/sender.h"

struct sealed_records {
    int count;
    struct sealed_record {
        ssize_t text; /* bytes in it and those before it */
        int64_t end;  /* in the engine's output */
    } each[RECORDS_AT_ONCE];
};

/* Seals at least one, or fails as engine_write does. The first buffer is not empty. */
int records_seal(struct sealed_records *out, struct engine *engine, const struct iovec *v, int n);

#endif
