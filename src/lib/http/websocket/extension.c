#include "lib/http/websocket/extension.h"

#include <stdio.h>
#include <string.h>

#include "lib/http/fields.h"

enum parameter { SERVER_FORGETS, CLIENT_FORGETS, SERVER_BITS, CLIENT_BITS, PARAMETERS };

/* A parameter's value is one of these, or a number of bits. */
enum { INVALID = -1, ABSENT = 0, BARE = 1 };

static const char *const names[PARAMETERS] = {"server_no_context_takeover",
                                              "client_no_context_takeover",
                                              "server_max_window_bits", "client_max_window_bits"};

struct span {
    const char *start;
    const char *end;
};

static struct span trimmed(const char *start, const char *end)
{
    while (start < end && (*start == ' ' || *start == '\t'))
        start++;
    while (start < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct span){start, end};
}

/* Takes what comes before the separator off the front. With no separator, `start` becomes NULL. */
static struct span cut(struct span *text, char separator)
{
    const char *const found = memchr(text->start, separator, (size_t)(text->end - text->start));
    const struct span front = trimmed(text->start, found ? found : text->end);
    text->start = found ? found + 1 : NULL;
    return front;
}

static bool is_named(struct span text, const char *name)
{
    return span_is(text.start, (size_t)(text.end - text.start), name);
}

static int parse_bits(struct span text)
{
    const bool is_quoted = text.end - text.start >= 2 && *text.start == '"' && text.end[-1] == '"';
    int bits = 0;
    for (const char *c = text.start + is_quoted; c < text.end - is_quoted; c++) {
        if (is_quoted && *c == '\\')
            c++;
        bits = bits * 10 + (*c - '0');
        if (*c < '0' || *c > '9' || bits == 0 || bits > WS_MOST_WINDOW_BITS)
            return INVALID;
    }
    return bits >= WS_LEAST_WINDOW_BITS ? bits : INVALID;
}

/* False for another extension, and for a parameter that is unknown, repeated or malformed. */
static bool parse_element(struct span text, int values[PARAMETERS])
{
    if (!is_named(cut(&text, ';'), "permessage-deflate"))
        return false;
    while (text.start) {
        struct span value = cut(&text, ';');
        const struct span name = cut(&value, '=');
        size_t i = 0;
        while (i < PARAMETERS && !is_named(name, names[i]))
            i++;
        if (i == PARAMETERS || values[i] != ABSENT)
            return false;
        values[i] = value.start ? parse_bits(trimmed(value.start, value.end)) : BARE;
        if (values[i] == INVALID || (i < SERVER_BITS && values[i] != BARE))
            return false;
    }
    return values[SERVER_BITS] != BARE;
}

static struct ws_window window_of(int bits, int forgets)
{
    return (struct ws_window){bits > BARE ? bits : WS_MOST_WINDOW_BITS, forgets == ABSENT};
}

static void write_element(const int values[PARAMETERS], char text[WS_ANSWER_SIZE])
{
    size_t size = (size_t)snprintf(text, WS_ANSWER_SIZE, "permessage-deflate");
    for (size_t i = 0; i < PARAMETERS; i++) {
        if (values[i] != ABSENT)
            size += (size_t)snprintf(text + size, WS_ANSWER_SIZE - size, "; %s", names[i]);
        if (values[i] > BARE)
            size += (size_t)snprintf(text + size, WS_ANSWER_SIZE - size, "=%d", values[i]);
    }
}

bool ws_answer_offers(const char *offers, bool keeps_history, struct ws_terms *terms,
                      char answer[WS_ANSWER_SIZE])
{
    size_t size = 0;
    for (const char *offer; (offer = list_next(&offers, &size));) {
        int values[PARAMETERS] = {ABSENT};
        if (!parse_element((struct span){offer, offer + size}, values))
            continue;
        if (!keeps_history)
            values[SERVER_FORGETS] = values[CLIENT_FORGETS] = BARE;
        /* The client's window can be limited only if it offers that, and matters only if kept. */
        if (values[CLIENT_BITS] == BARE || values[CLIENT_BITS] > WS_HISTORY_WINDOW_BITS)
            values[CLIENT_BITS] = values[CLIENT_FORGETS] ? ABSENT : WS_HISTORY_WINDOW_BITS;
        terms->sending = window_of(values[SERVER_BITS], values[SERVER_FORGETS]);
        terms->receiving = window_of(values[CLIENT_BITS], values[CLIENT_FORGETS]);
        write_element(values, answer);
        return true;
    }
    return false;
}

bool ws_take_answer(const char *answer, bool keeps_history, struct ws_terms *terms)
{
    size_t size = 0;
    const char *const element = list_next(&answer, &size);
    int values[PARAMETERS] = {ABSENT};
    if (!element)
        return true;
    if (!parse_element((struct span){element, element + size}, values) ||
        values[CLIENT_BITS] == BARE || list_next(&answer, &size))
        return false;
    terms->sending = window_of(values[CLIENT_BITS], keeps_history ? values[CLIENT_FORGETS] : BARE);
    terms->receiving = window_of(values[SERVER_BITS], values[SERVER_FORGETS]);
    return true;
}
