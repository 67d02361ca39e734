/* libcurl in a fiber. */
#ifndef FETCH_TRANSFER_H
#define FETCH_TRANSFER_H

#include <curl/curl.h>

#include <twill.h>

/*
 * curl_easy_perform, but only the fiber waits. Returns 0 with libcurl's verdict in *outcome, or
 * -ETIMEDOUT, -ECANCELED, -EINTR, -ENOMEM or -EIO with the transfer stopped and its socket closed.
 * The handle's callbacks must not wait: libcurl and its TLS library keep state in the thread.
 */
int transfer(CURL *easy, CURLcode *outcome, twill_time deadline);

#endif
