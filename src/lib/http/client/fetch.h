/*
 * One request, through its retries and redirects. A single record serves from the call that makes
 * it until its response is freed, and the public header calls that record a response.
 */
#ifndef TWILL_HTTP_CLIENT_FETCH_H
#define TWILL_HTTP_CLIENT_FETCH_H

#include "lib/http/buffer.h"
#include "lib/http/client/client.h"

/* Room for an ordinary URL, head and small body, so that they need no more allocations. */
enum { FETCH_WORDS = 256 };

/* What has come of a server's saying that it did not process the request. Zero is nothing yet. */
struct refusals {
    unsigned count;
    unsigned while_alone;
    size_t latest_place; /* for the next claim, once there have been two */
};

struct twill_http_response {
    twill_http_client *client;
    twill_http_fetch_options options; /* with the defaults filled in */
    twill_time deadline;
    struct arena arena;
    int error;       /* the first, which lasts */
    const char *why; /* its cause */

    struct url url;
    struct field_list fields; /* of the request */
    const char *host;         /* the caller's own Host, or NULL */
    bool asks_for_gzip;
    struct outgoing request;
    uint64_t written;   /* of a streamed body */
    struct buffer kept; /* all of that, to send again, unless... */
    bool is_committed;  /* ...it is too late for that */
    bool is_cut_off;    /* the transport takes no more of the body */
    bool is_reused;     /* the connection had been used before, and may have been stale */
    size_t place;       /* how many had used it */
    struct refusals refusals;
    struct exchange exchange; /* its connection is NULL once that is released */

    uint64_t received; /* of the body, before it is decoded */
    uint64_t decoded;
    struct gunzip *gunzip;
    struct buffer whole_body;
    bool has_whole_body;
    void *words[FETCH_WORDS];
};

/* prepare.c */

/*
 * Makes the record and checks the request. `streamed_length` is NULL unless the body is streamed.
 * On failure *out may still be set: pass it to fetch_conclude.
 */
int fetch_new(twill_http_response **out, twill_http_client *client, const char *url,
              const twill_http_fetch_options *options, const int64_t *streamed_length,
              const char *upgrade_to, twill_time deadline);

/* Sets the request's parts that follow from the URL and the fields. */
void fetch_aim(twill_http_response *fetch);

/* dial.c */

/* Connects to the URL's origin. */
int fetch_dial(twill_http_response *fetch, bool offers_h2, struct client_connection **out,
               bool *is_h2);

/* redirect.c */

/* Whether the response is a redirect that this request can follow. */
bool redirect_applies(const twill_http_response *fetch);

/* Turns the request into the one that the redirect asks for. */
int redirect_follow(twill_http_response *fetch);

/* fetch.c */

/* Sends the request, and unless its body is streamed waits for the final head. */
int fetch_send(twill_http_response *fetch);

/* Takes the result of a transport's call. Returns whether it is a refusal to try again after. */
bool fetch_note_refusal(twill_http_response *fetch, int result);

/* Follows redirects, and gets the body of the last response ready to be read. */
int fetch_arrive(twill_http_response *fetch);

/* Gives the caller the response or, if `result` is an error, its cause. Returns `result`. */
int fetch_conclude(twill_http_response *fetch, int result, twill_http_response **out);

/* Ends the exchange, if there is one. */
void fetch_release(twill_http_response *fetch);

/* These end the request with an error, which they return. The second takes the transport's cause.
 */
int fetch_fail(twill_http_response *fetch, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int fetch_fail_while(twill_http_response *fetch, int error, const char *doing);

/* 0, -ECANCELED or -ETIMEDOUT. A peer that is never waited for would otherwise escape them. */
static inline int fetch_may_go_on(twill_time now, twill_time deadline)
{
    return twill_cancelled() ? -ECANCELED : now >= deadline ? -ETIMEDOUT : 0;
}

/* response.c */

/* Sets up decoding, if the head calls for it. */
int response_open_body(twill_http_response *response);

#endif
