/* URLs (RFC 3986) of HTTP, in the one spelling that is sent and compared. */
#ifndef TWILL_HTTP_CLIENT_URL_H
#define TWILL_HTTP_CLIENT_URL_H

#include <stdbool.h>

#include "lib/http/arena.h"

/* Its text is in the arena. */
struct url {
    const char *text;        /* with no userinfo or fragment */
    size_t origin_size;      /* of its start, which is equal for equal origins */
    const char *target;      /* the rest of it */
    const char *authority;   /* with no default port */
    const char *host;        /* with no brackets */
    const char *credentials; /* the userinfo as a value for Authorization, or NULL */
    unsigned port;
    bool is_secure;
};

/*
 * Parses `text`, which may be relative if there is a `base`. If it allows_ws, ws and wss stand for
 * http and https. Returns 0, -ENOMEM, or -EINVAL with static text in *why.
 */
int url_parse(struct url *url, const char *text, const struct url *base, bool allows_ws,
              struct arena *arena, const char **why);

bool url_same_origin(const struct url *a, const struct url *b);

#endif
