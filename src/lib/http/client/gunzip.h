/* Decoding a body in gzip (RFC 1952), which may have several members. */
#ifndef TWILL_HTTP_CLIENT_GUNZIP_H
#define TWILL_HTTP_CLIENT_GUNZIP_H

#include <sys/types.h>

/* Gives the encoded bytes, as twill_read does. */
typedef ssize_t (*gunzip_source)(void *arg, void *buf, size_t n);

/* NULL if there is no memory. */
struct gunzip *gunzip_new(gunzip_source source, void *arg);

/*
 * n > 0. Returns a count, 0 at the end, the source's error, -ENOMEM, or -EBADMSG with static text
 * in *why.
 */
ssize_t gunzip_read(struct gunzip *gunzip, void *buf, size_t n, const char **why);

/* NULL is ignored. */
void gunzip_free(struct gunzip *gunzip);

#endif
