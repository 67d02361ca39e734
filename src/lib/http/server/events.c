/* Server-sent events, in the format of the HTML standard's section 9.2. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/http/options.h"
#include "lib/http/server/request.h"

enum { SHORT_EVENT = 512 };

int twill_http_begin_events(twill_http_request *request)
{
    int error = response_default_header(request, "Cache-Control", "no-cache");
    /* The second keeps nginx, as a proxy, from holding events back. */
    if (error || (error = response_default_header(request, "X-Accel-Buffering", "no")) ||
        (error = twill_http_begin(request, 200, "text/event-stream", TWILL_HTTP_UNKNOWN_LENGTH)) ||
        (error = twill_http_flush(request)))
        return error;
    response_make_endless(request);
    return 0;
}

/* Adds each line of the text, which may be NULL, after the label. False if there is no memory. */
static bool add_lines(struct buffer *out, const char *label, const char *text)
{
    while (text) {
        const size_t size = strcspn(text, "\r\n");
        if (buffer_append(out, label, strlen(label)) != 0 || buffer_append(out, text, size) != 0 ||
            buffer_append(out, "\n", 1) != 0)
            return false;
        text += size;
        text = !*text ? NULL : text + (text[0] == '\r' && text[1] == '\n' ? 2 : 1);
    }
    return true;
}

/* Ends the block with an empty line, sends it unless it is incomplete, and frees it. */
static int send_block(twill_http_request *request, struct buffer *block, bool is_complete)
{
    int error = is_complete ? buffer_append(block, "\n", 1) : -ENOMEM;
    if (!error)
        error = twill_http_write(request, buffer_data(block), buffer_size(block));
    buffer_free(block);
    return error ? error : twill_http_flush(request);
}

static bool has_line_end(const char *text)
{
    return text && strpbrk(text, "\r\n");
}

int twill_http_send_event(twill_http_request *request, const char *data,
                          const twill_http_event_options *given)
{
    twill_http_event_options options;
    if (!options_copy(&options, sizeof options, given) || has_line_end(options.name) ||
        has_line_end(options.id) || options.retry < 0)
        return -EINVAL;
    char retry[24];
    if (options.retry)
        (void)snprintf(retry, sizeof retry, "%" PRId64, (options.retry - 1) / TWILL_MS + 1);
    char storage[SHORT_EVENT];
    struct buffer block = buffer_over(storage, sizeof storage);
    const bool is_complete = add_lines(&block, "event: ", options.name) &&
                             add_lines(&block, "id: ", options.id) &&
                             add_lines(&block, "retry: ", options.retry ? retry : NULL) &&
                             add_lines(&block, "data: ", data);
    return send_block(request, &block, is_complete);
}

int twill_http_send_comment(twill_http_request *request, const char *text)
{
    char storage[SHORT_EVENT];
    struct buffer block = buffer_over(storage, sizeof storage);
    return send_block(request, &block, add_lines(&block, ": ", text ? text : ""));
}
