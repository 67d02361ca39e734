/* A configuration: an SSL_CTX, and what has to be set on each connection instead. */
#ifndef TWILL_LIB_TLS_CONFIG_H
#define TWILL_LIB_TLS_CONFIG_H

#include <openssl/ssl.h>

#include <twill/tls.h>

#define MAX_PROTOCOLS_SIZE 1024

struct twill_tls_config {
    _Atomic size_t references;
    SSL_CTX *context;
    bool can_serve;
    bool insecure;
    unsigned protocols_size;
    unsigned char protocols[MAX_PROTOCOLS_SIZE]; /* as ALPN sends them: each after its length */
};

/* Drops a connection's reference. NULL does nothing. */
void tls_config_release(twill_tls_config *config);

#endif
