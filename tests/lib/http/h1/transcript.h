/*
 * What the HTTP/1 parser makes of some input, as text that tests can compare. A bar ends each item:
 *
 *     GET /x 1.1 @host keep|name=value|<body>|trailer=value|.|   a request
 *     200 1.1 close|name=value|<body>|.|                         a response
 *
 * The last item is "..." if the parser wants more, or a refusal such as "!400 Host is missing".
 * Bars, backslashes and bytes that are not printable ASCII are written as \xNN.
 */
#ifndef TWILL_TESTS_HTTP_TRANSCRIPT_H
#define TWILL_TESTS_HTTP_TRANSCRIPT_H

#include "lib/http/h1/body.h"

enum message_kind { REQUESTS, RESPONSES, RESPONSES_TO_HEAD };

/* A size of 0 stands for no limit. */
struct feed {
    const char *bytes;
    size_t size;
    enum message_kind kind;
    struct h1_limits limits;
    size_t first_piece;
    size_t later_pieces;
    size_t read_size;
};

/* The caller frees it. */
char *transcribe(const struct feed *feed);

#endif
