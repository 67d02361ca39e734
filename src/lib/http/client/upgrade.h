/* Asking a server to switch protocols. */
#ifndef TWILL_HTTP_CLIENT_UPGRADE_H
#define TWILL_HTTP_CLIENT_UPGRADE_H

#include <twill/http.h>

#include "lib/http/upgrade.h"

/*
 * twill_http_fetch of a ws, wss, http or https URL, with "Connection: Upgrade" and "Upgrade: `to`".
 * It uses a fresh HTTP/1.1 connection outside the pool, follows no redirect and asks for no gzip.
 * Of the options, `headers` and `why` are of use.
 *
 * After a 101 that names `to`, the caller owns upgraded->io and upgraded->unread, and neither they
 * nor the response need the client any more. A 101 that does not is -EBADMSG. After any other
 * status upgraded->io is NULL, and the body can be read. Either way the caller frees the response.
 */
int client_upgrade(twill_http_client *client, twill_http_response **out, const char *url,
                   const char *to, const twill_http_fetch_options *options, twill_time deadline,
                   struct upgraded *upgraded);

#endif
