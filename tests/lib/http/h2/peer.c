#include "peer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

enum { HEADER_SIZE = 9, MAX_FIELDS = 32 };

static bool read_exactly(twill_io *io, void *buf, size_t n)
{
    for (size_t done = 0; done < n;) {
        const ssize_t got = twill_read(io, (char *)buf + done, n - done, TWILL_FOREVER);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static struct peer *greet(twill_io *io, uint16_t setting, uint32_t value)
{
    struct peer *const peer = calloc(1, sizeof *peer);
    CHECK(peer);
    peer->io = io;
    CHECK_OK(nghttp2_hd_deflate_new(&peer->deflater, 4096));
    CHECK_OK(nghttp2_hd_inflate_new(&peer->inflater));
    const uint32_t words[] = {htonl(setting), htonl(value)};
    peer_frame(peer, NGHTTP2_SETTINGS, 0, 0, (const char *)words + 2, setting ? 6 : 0);
    CHECK_EQ(peer_read(peer), NGHTTP2_SETTINGS);
    return peer;
}

struct peer *peer_connect(const char *address, uint16_t setting, uint32_t value)
{
    twill_io *io;
    CHECK_OK(twill_connect(&io, address, TWILL_FOREVER));
    CHECK_EQ(twill_write(io, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN, TWILL_FOREVER),
             NGHTTP2_CLIENT_MAGIC_LEN);
    return greet(io, setting, value);
}

struct peer *peer_accept(twill_io *listener, uint16_t setting, uint32_t value)
{
    twill_io *io;
    char magic[NGHTTP2_CLIENT_MAGIC_LEN + 1] = "";
    CHECK_OK(twill_accept(listener, &io, TWILL_FOREVER));
    CHECK(read_exactly(io, magic, NGHTTP2_CLIENT_MAGIC_LEN));
    CHECK_TEXT(magic, NGHTTP2_CLIENT_MAGIC);
    return greet(io, setting, value);
}

void peer_close(struct peer *peer)
{
    twill_close(peer->io);
    nghttp2_hd_deflate_del(peer->deflater);
    nghttp2_hd_inflate_del(peer->inflater);
    free(peer);
}

bool peer_try_frame(struct peer *peer, uint8_t type, uint8_t flags, int32_t id, const void *payload,
                    size_t size, twill_time deadline)
{
    uint8_t header[HEADER_SIZE] = {0, (uint8_t)(size >> 8), (uint8_t)size, type, flags};
    memcpy(header + 5, &(uint32_t){htonl((uint32_t)id)}, 4);
    const struct iovec parts[] = {{header, sizeof header}, {(void *)(uintptr_t)payload, size}};
    return twill_writev(peer->io, parts, 2, deadline) == (ssize_t)(sizeof header + size);
}

void peer_frame(struct peer *peer, uint8_t type, uint8_t flags, int32_t id, const void *payload,
                size_t size)
{
    CHECK(peer_try_frame(peer, type, flags, id, payload, size, TWILL_FOREVER));
}

void peer_number(struct peer *peer, uint8_t type, int32_t id, uint32_t number)
{
    peer_frame(peer, type, 0, id, &(uint32_t){htonl(number)}, 4);
}

void peer_fields(struct peer *peer, uint8_t flags, int32_t id, const char *const *fields)
{
    nghttp2_nv list[MAX_FIELDS];
    size_t count = 0;
    for (; *fields; fields += 2)
        list[count++] =
            (nghttp2_nv){(uint8_t *)(uintptr_t)fields[0], (uint8_t *)(uintptr_t)fields[1],
                         strlen(fields[0]), strlen(fields[1]), 0};
    uint8_t block[PEER_MAX_FRAME];
    const ssize_t size = nghttp2_hd_deflate_hd(peer->deflater, block, sizeof block, list, count);
    CHECK_GE(size, 0);
    peer_frame(peer, NGHTTP2_HEADERS, flags | NGHTTP2_FLAG_END_HEADERS, id, block, (size_t)size);
}

void peer_request(struct peer *peer, uint8_t flags, int32_t id, const char *method,
                  const char *path, const char *const *more)
{
    const char *fields[2 * MAX_FIELDS] = {":method",    method,      ":scheme", "http",
                                          ":authority", "site:8000", ":path",   path};
    for (size_t i = 0; more && more[i]; i++)
        fields[8 + i] = more[i];
    peer_fields(peer, flags, id, fields);
}

void peer_get(struct peer *peer, int32_t id, const char *path)
{
    peer_request(peer, NGHTTP2_FLAG_END_STREAM, id, "GET", path, NULL);
}

static void decode_fields(struct peer *peer)
{
    size_t at = 0;
    size_t length = 0;
    for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
        nghttp2_nv field;
        const ssize_t used = nghttp2_hd_inflate_hd2(peer->inflater, &field, &flags,
                                                    peer->payload + at, peer->size - at, 1);
        CHECK_GE(used, 0);
        at += (size_t)used;
        if (flags & NGHTTP2_HD_INFLATE_EMIT)
            length += (size_t)snprintf(peer->fields + length, sizeof peer->fields - length,
                                       "%s: %s\n", field.name, field.value);
        CHECK(length < sizeof peer->fields);
    }
    nghttp2_hd_inflate_end_headers(peer->inflater);
}

uint32_t peer_word(const struct peer *peer, size_t at)
{
    uint32_t word;
    memcpy(&word, peer->payload + at, sizeof word);
    return ntohl(word);
}

uint8_t peer_read(struct peer *peer)
{
    peer->type = PEER_ENDED;
    peer->id = 0;
    if (!read_exactly(peer->io, peer->payload, HEADER_SIZE))
        return PEER_ENDED;
    const uint8_t type = peer->payload[3];
    const int32_t id = (int32_t)peer_word(peer, 5);
    peer->size = peer_word(peer, 0) >> 8;
    peer->flags = peer->payload[4];
    CHECK_LE(peer->size, PEER_MAX_FRAME);
    if (!read_exactly(peer->io, peer->payload, peer->size))
        return PEER_ENDED;
    peer->payload[peer->size] = '\0';
    peer->id = id;
    if (type == NGHTTP2_HEADERS)
        decode_fields(peer);
    return peer->type = type;
}

void peer_expect(struct peer *peer, uint8_t type, int32_t id)
{
    while (peer_read(peer) == NGHTTP2_SETTINGS || peer->type == NGHTTP2_WINDOW_UPDATE)
        continue;
    CHECK_EQ(peer->type, type);
    CHECK_EQ(peer->id, id);
}

void peer_expect_status(struct peer *peer, int32_t id, const char *status)
{
    char line[32];
    snprintf(line, sizeof line, ":status: %s\n", status);
    peer_expect(peer, NGHTTP2_HEADERS, id);
    CHECK_CONTAINS(peer->fields, line);
}

void peer_expect_reset(struct peer *peer, int32_t id, uint32_t code)
{
    peer_expect(peer, NGHTTP2_RST_STREAM, id);
    CHECK_EQ(peer_word(peer, 0), code);
}

void peer_expect_answer(struct peer *peer, int32_t id, const char *body)
{
    peer_expect_status(peer, id, "200");
    peer_expect(peer, NGHTTP2_DATA, id);
    CHECK_TEXT((const char *)peer->payload, body);
    CHECK_EQ(peer->flags, NGHTTP2_FLAG_END_STREAM);
}
