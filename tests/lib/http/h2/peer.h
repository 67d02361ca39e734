/* Either end of HTTP/2, frame by frame. It keeps to no rule by itself, and answers nothing. */
#ifndef TWILL_TESTS_H2_PEER_H
#define TWILL_TESTS_H2_PEER_H

#include <nghttp2/nghttp2.h>

#include <twill.h>

enum { PEER_MAX_FRAME = 16384, PEER_ENDED = 0xff };

#define PEER_FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct peer {
    twill_io *io;
    nghttp2_hd_deflater *deflater;
    nghttp2_hd_inflater *inflater;

    /* The last frame that was read. Its type is PEER_ENDED once the connection has. */
    uint8_t type;
    uint8_t flags;
    int32_t id;
    size_t size;
    uint8_t payload[PEER_MAX_FRAME + 1]; /* with a NUL after it */
    char fields[1024];                   /* of HEADERS, as "name: value\n" */
};

/* These two announce one setting unless its id is 0. They read the other end's, and send no ACK. */
struct peer *peer_connect(const char *address, uint16_t setting, uint32_t value);
struct peer *peer_accept(twill_io *listener, uint16_t setting, uint32_t value);
void peer_close(struct peer *peer);

/* Returns whether it was all written by the deadline. */
bool peer_try_frame(struct peer *peer, uint8_t type, uint8_t flags, int32_t id, const void *payload,
                    size_t size, twill_time deadline);
void peer_frame(struct peer *peer, uint8_t type, uint8_t flags, int32_t id, const void *payload,
                size_t size);
/* RST_STREAM or WINDOW_UPDATE. */
void peer_number(struct peer *peer, uint8_t type, int32_t id, uint32_t number);
/* Names and values in turn. It adds END_HEADERS. */
void peer_fields(struct peer *peer, uint8_t flags, int32_t id, const char *const *fields);
/* `more` may be NULL. */
void peer_request(struct peer *peer, uint8_t flags, int32_t id, const char *method,
                  const char *path, const char *const *more);
void peer_get(struct peer *peer, int32_t id, const char *path);

/* Reads one frame, and returns its type. */
uint8_t peer_read(struct peer *peer);
/* Skips SETTINGS and WINDOW_UPDATE, and checks the frame after them. */
void peer_expect(struct peer *peer, uint8_t type, int32_t id);
void peer_expect_status(struct peer *peer, int32_t id, const char *status);
void peer_expect_reset(struct peer *peer, int32_t id, uint32_t code);
/* Checks a 200 and a last DATA frame. */
void peer_expect_answer(struct peer *peer, int32_t id, const char *body);
/* The four bytes at that offset of the payload. */
uint32_t peer_word(const struct peer *peer, size_t at);

#endif
