#include "lib/http/client/url.h"

#include <arpa/inet.h>
#include <string.h>

#include <openssl/evp.h>

#include "lib/http/fields.h"
#include "lib/http/memory.h"

enum { MAX_HOST = 254, MAX_PORT = 65535, MAX_USERINFO = 1 << 20 };

struct parser {
    struct url *url;
    struct arena *arena;
    const char *next;
    const char *end; /* where any fragment or trailing spaces begin */
    const char **why;
};

static int refuse(const struct parser *parser, const char *why)
{
    *parser->why = why;
    return -EINVAL;
}

static bool is_letter(char c)
{
    return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns the first c from `start`, or `end`. */
static const char *find(const char *start, const char *end, char c)
{
    const char *const found = memchr(start, c, (size_t)(end - start));
    return found ? found : end;
}

static unsigned default_port(const struct url *url)
{
    return url->is_secure ? 443 : 80;
}

/* Returns the size of the scheme that the text starts with, or 0. */
static size_t scheme_size(const char *text)
{
    size_t size = 0;
    while (is_letter(text[size]) || (size > 0 && (is_digit(text[size]) || text[size] == '+' ||
                                                  text[size] == '-' || text[size] == '.')))
        size++;
    return text[size] == ':' ? size : 0;
}

static int take_scheme(struct parser *parser, size_t size, bool allows_ws)
{
    const char *const name = parser->next;
    parser->url->is_secure =
        span_is(name, size, "https") || (allows_ws && span_is(name, size, "wss"));
    const bool is_plain = span_is(name, size, "http") || (allows_ws && span_is(name, size, "ws"));
    if (!(parser->url->is_secure || is_plain) || strncmp(name + size, "://", 3) != 0)
        return refuse(parser, allows_ws ? "it does not start with ws:// or wss://"
                                        : "it does not start with http:// or https://");
    parser->next += size + 1;
    return 0;
}

/* RFC 7617. */
static int take_userinfo(struct parser *parser, const char *end)
{
    static const char prefix[] = "Basic ";
    const size_t room = (size_t)(end - parser->next) + 1;
    if (room > MAX_USERINFO)
        return refuse(parser, "its user and password are longer than 1 MiB");
    unsigned char *const pair = arena_alloc(parser->arena, room);
    char *const value = arena_alloc(parser->arena, sizeof prefix + (room + 2) / 3 * 4);
    if (!pair || !value)
        return -ENOMEM;
    int size = 0;
    for (const char *at = parser->next; at < end; at++) {
        const bool is_escape = *at == '%' && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0;
        pair[size++] = (unsigned char)(is_escape ? hex_digit(at[1]) * 16 + hex_digit(at[2]) : *at);
        at += is_escape ? 2 : 0;
    }
    if (find(parser->next, end, ':') == end)
        pair[size++] = ':';
    (void)EVP_EncodeBlock((unsigned char *)stpcpy(value, prefix), pair, size);
    parser->url->credentials = end > parser->next ? value : NULL;
    parser->next = end + 1;
    return 0;
}

static int check_name(const struct parser *parser, const char *name)
{
    for (; *name; name++) {
        if ((unsigned char)*name >= 0x80)
            return refuse(parser, "its host is not in ASCII: use the xn-- form");
        if (!is_letter(*name) && !is_digit(*name) && !strchr("-._~", *name))
            return refuse(parser, "its host has a character that no name may have");
    }
    return 0;
}

static int take_host(struct parser *parser, const char *end)
{
    const bool is_ipv6 = *parser->next == '[';
    const char *const start = parser->next + is_ipv6;
    const char *const stop = find(start, end, is_ipv6 ? ']' : ':');
    const size_t size = (size_t)(stop - start);
    if (size == 0 || size > MAX_HOST)
        return refuse(parser, size ? "its host is too long" : "it has no host");
    char *const host = arena_copy(parser->arena, start, size);
    if (!host)
        return -ENOMEM;
    for (size_t i = 0; i < size; i++)
        host[i] = ascii_lower(host[i]);
    parser->url->host = host;
    parser->next = stop + is_ipv6;
    if (!is_ipv6)
        return check_name(parser, host);
    struct in6_addr address;
    const bool is_good = stop < end && inet_pton(AF_INET6, host, &address) == 1;
    return is_good ? 0 : refuse(parser, "its IPv6 address is malformed");
}

static int take_port(struct parser *parser, const char *end)
{
    const char *at = parser->next;
    const bool has_colon = at < end && *at == ':';
    at += has_colon;
    unsigned port = at == end ? default_port(parser->url) : 0;
    for (; has_colon && at < end && is_digit(*at) && port <= MAX_PORT; at++)
        port = port * 10 + (unsigned)(*at - '0');
    if (at < end || port == 0 || port > MAX_PORT)
        return refuse(parser, "its port is not a number from 1 to 65535");
    parser->url->port = port;
    parser->next = end;
    return 0;
}

static int write_authority(struct url *url, struct arena *arena)
{
    char *const text = arena_alloc(arena, strlen(url->host) + sizeof "[]:65535");
    if (!text)
        return -ENOMEM;
    const bool is_ipv6 = strchr(url->host, ':') != NULL;
    char *end = stpcpy(stpcpy(stpcpy(text, is_ipv6 ? "[" : ""), url->host), is_ipv6 ? "]" : "");
    if (url->port != default_port(url)) {
        *end++ = ':';
        for (unsigned unit = 10000; unit > 0; unit /= 10) {
            if (url->port >= unit)
                *end++ = (char)('0' + url->port / unit % 10);
        }
        *end = '\0';
    }
    url->authority = text;
    return 0;
}

static int take_authority(struct parser *parser)
{
    parser->next += strlen("//");
    const char *const end = find(parser->next, find(parser->next, parser->end, '/'), '?');
    const size_t size = (size_t)(end - parser->next);
    /* A browser takes it for a slash, and so would see another host here than we do. */
    if (memchr(parser->next, '\\', size))
        return refuse(parser, "it has a backslash before its path");
    const char *const at = memrchr(parser->next, '@', size);
    int result = at ? take_userinfo(parser, at) : 0;
    if (result == 0)
        result = take_host(parser, end);
    if (result == 0)
        result = take_port(parser, end);
    return result < 0 ? result : write_authority(parser->url, parser->arena);
}

static bool needs_escape(unsigned char c)
{
    return c <= ' ' || c >= 0x80 || c == '"' || c == '<' || c == '>' || c == '\\' || c == '^' ||
           c == '`' || (c >= '{' && c <= '}');
}

static size_t escaped_size(const char *start, const char *end)
{
    size_t size = 0;
    for (; start < end; start++)
        size += needs_escape((unsigned char)*start) ? 3 : 1;
    return size;
}

static char *put_escaped(char *out, const char *start, const char *end)
{
    static const char digits[] = "0123456789ABCDEF";
    for (; start < end; start++) {
        const unsigned char c = (unsigned char)*start;
        if (needs_escape(c)) {
            *out++ = '%';
            *out++ = digits[c / 16];
            *out++ = digits[c % 16];
        } else {
            *out++ = *start;
        }
    }
    return out;
}

/* Section 5.2.4, in place, for a path that starts with a slash. Returns its new end. */
static char *remove_dot_segments(char *path, const char *end)
{
    char *out = path;
    for (const char *in = path, *next; in < end; in = next) {
        next = find(in + 1, end, '/');
        const size_t size = (size_t)(next - in);
        const bool goes_up = span_is(in, size, "/..");
        if (!goes_up && !span_is(in, size, "/.")) {
            out = (char *)memmove(out, in, size) + size;
            continue;
        }
        if (goes_up && out > path)
            out = memrchr(path, '/', (size_t)(out - path));
        if (next == end)
            *out++ = '/';
    }
    return out;
}

/* Section 5.2.2: how much of the base's target goes before the reference. */
static size_t inherited_size(const struct parser *parser, const char *base)
{
    if (parser->next == parser->end)
        return strlen(base);
    const size_t path_size = strcspn(base, "?");
    if (*parser->next == '?')
        return path_size;
    return *parser->next == '/' ? 0
                                : (size_t)((const char *)memrchr(base, '/', path_size) - base) + 1;
}

static int take_target(const struct parser *parser, const char *base)
{
    struct url *const url = parser->url;
    const size_t inherited = inherited_size(parser, base);
    char *const text =
        arena_alloc(parser->arena, sizeof "https://" + strlen(url->authority) + inherited +
                                       escaped_size(parser->next, parser->end));
    if (!text)
        return -ENOMEM;
    char *const target =
        stpcpy(stpcpy(text, url->is_secure ? "https://" : "http://"), url->authority);
    const char *const query = find(parser->next, parser->end, '?');
    char *end = put_escaped(mempcpy(target, base, inherited), parser->next, query);
    if (query > parser->next)
        end = remove_dot_segments(target, end);
    *put_escaped(end, query, parser->end) = '\0';
    url->text = text;
    url->origin_size = (size_t)(target - text);
    url->target = target;
    return 0;
}

int url_parse(struct url *url, const char *text, const struct url *base, bool allows_ws,
              struct arena *arena, const char **why)
{
    struct parser parser = {url, arena, text + strspn(text, " "), NULL, why};
    if (!is_field_value(text) || strchr(text, '\t'))
        return refuse(&parser, "it has a control character");
    parser.end = strchrnul(parser.next, '#');
    if (*parser.end == '\0') {
        while (parser.end > parser.next && parser.end[-1] == ' ')
            parser.end--;
    }
    *url = base ? *base : (struct url){.text = NULL};
    url->credentials = NULL;
    const size_t scheme = scheme_size(parser.next);
    if (base && scheme == 0 && strncmp(parser.next, "//", 2) != 0)
        return take_target(&parser, base->target);
    int result = scheme > 0 || !base ? take_scheme(&parser, scheme, allows_ws) : 0;
    if (result == 0)
        result = take_authority(&parser);
    return result < 0 ? result : take_target(&parser, "/");
}

bool url_same_origin(const struct url *a, const struct url *b)
{
    return a->origin_size == b->origin_size && memcmp(a->text, b->text, a->origin_size) == 0;
}
