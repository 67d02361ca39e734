/* What each request does, and its reply. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include <twill.h>

#include "store.h"

/* Carries out a request and buffers its reply. Returns 0, or the error of writing. */
int kv_execute(struct kv_store *store, const struct kv_request *request, twill_stream *client,
               twill_time deadline);

#endif
