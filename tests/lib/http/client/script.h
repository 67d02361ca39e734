/*
 * A server that answers each request, on whatever connection, with the next of a list of texts, and
 * records what it was sent. A text may end with one of the marks below.
 */
#ifndef TWILL_TESTS_HTTP_CLIENT_SCRIPT_H
#define TWILL_TESTS_HTTP_CLIENT_SCRIPT_H

#include "calls.h"

#define THEN_CLOSE "\001"
#define THEN_STALL "\002"      /* it neither reads nor closes */
#define THEN_CLOSE_SOON "\003" /* after a millisecond */
#define THEN_DISCARD "\004"    /* it drops all further input */

#define OK_WITH(body, length) "HTTP/1.1 200 OK\r\nContent-Length: " #length "\r\n\r\n" body
#define OK OK_WITH("ok", 2)

struct script {
    const char *const *replies;
    twill_io *listener;
    twill_fiber *fiber;
    char url[JOINED_ROOM];
    atomic_int connections;
    atomic_int closed; /* by the client */
    atomic_int requests;
    char seen[8][1024]; /* each request's head, with its body if that is short */
};

#define SCRIPT_START(script, ...) script_start(script, (const char *const[]){__VA_ARGS__, NULL})
void script_start(struct script *script, const char *const *replies);
void script_stop(struct script *script);

#endif
