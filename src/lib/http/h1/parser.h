/*
 * HTTP/1.1's syntax (RFC 9112), for servers and clients. It does no I/O: each call takes what it
 * can from a buffer. However the input is cut up, the result is the same and the cost linear.
 */
#ifndef TWILL_HTTP_H1_PARSER_H
#define TWILL_HTTP_H1_PARSER_H

#include "lib/http/buffer.h"
#include "lib/http/fields.h"

struct h1_limits {
    size_t max_target;
    size_t max_headers; /* bytes of header lines, with any status line; and, apart, of trailers */
};

/* Why a message was refused. The text is static, and quotes nothing from the message. */
struct h1_refusal {
    int status;
    const char *why;
};

/* How far an unfinished head has been searched. It is zero at first, and after each whole head. */
struct h1_scan {
    size_t searched;    /* bytes of the lines after line_size */
    size_t line_count;  /* whole lines in those */
    size_t line_size;   /* of the request line with its end, once it is whole */
    size_t method_size; /* so far, as is the next */
    size_t target_size;
    unsigned empty_lines; /* dropped from before the head */
};

/* Its text is in the arena. */
struct h1_head {
    const char *method;
    const char *target; /* path and query, even of an absolute target; or "*" */
    const char *host;   /* from an absolute target, or else from Host, or "" */
    int status;
    int minor_version; /* 0 or 1 */
    const twill_http_field *fields;
    int64_t length; /* of the body; TWILL_HTTP_UNKNOWN_LENGTH if chunked, or ended by a close */
    bool is_chunked;
    bool keeps_alive;
    bool expects_continue; /* only if a body is to come */
    struct h1_refusal refusal;
};

/*
 * These take one head. They return 0, -EAGAIN for more input, -ENOMEM, or -EBADMSG with a refusal.
 * A response that can have no body has length 0, whatever its headers say.
 */
int h1_take_request(struct buffer *input, struct h1_scan *scan, const struct h1_limits *limits,
                    struct arena *arena, struct h1_head *head);
int h1_take_response(struct buffer *input, struct h1_scan *scan, const struct h1_limits *limits,
                     bool answers_head, struct arena *arena, struct h1_head *head);

/*
 * After h1_take_request has refused a head, or asked for more. If the request line was valid,
 * `head` then has its method, target and version. Otherwise, or with no memory, the method stays
 * "".
 */
void h1_recall_request_line(const struct buffer *input, const struct h1_scan *scan,
                            struct arena *arena, struct h1_head *head);

/* Whether it is a host with an optional port, or nothing at all. */
bool h1_is_authority(const char *text);

#endif
