#include "lib/http/client/client.h"

#include <stdio.h>

#include "lib/http/memory.h"
#include "lib/http/options.h"

#define OR_DEFAULT(value, fallback) ((value) = (value) ? (value) : (fallback))

static bool are_valid(const twill_http_client_options *options)
{
    const bool names_files = options->trust_file || options->certificate_file || options->key_file;
    return !(options->tls && names_files) && options->http2 >= TWILL_HTTP2_IF_OFFERED &&
           options->http2 <= TWILL_HTTP2_PRIOR_KNOWLEDGE &&
           options->max_redirects >= TWILL_HTTP_NO_REDIRECTS && options->idle_timeout >= 0;
}

static void fill_in_defaults(twill_http_client_options *options)
{
    OR_DEFAULT(options->max_redirects, 10);
    OR_DEFAULT(options->max_headers, (size_t)256 << 10);
    OR_DEFAULT(options->max_body, (size_t)64 << 20);
    OR_DEFAULT(options->max_decoded, (size_t)256 << 20);
    OR_DEFAULT(options->max_per_origin, SIZE_MAX);
    OR_DEFAULT(options->max_idle, 256);
    OR_DEFAULT(options->idle_timeout, 60 * TWILL_SEC);
}

static bool keep_text(struct arena *arena, const char **text)
{
    return !*text || (*text = arena_copy(arena, *text, strlen(*text)));
}

int twill_http_client_new(twill_http_client **out, const twill_http_client_options *options)
{
    twill_http_client_options copy;
    if (!out || !options_copy(&copy, sizeof copy, options) || !are_valid(&copy))
        return -EINVAL;
    twill_http_client *const client = http_calloc(1, sizeof *client);
    if (!client)
        return -ENOMEM;
    client->options = copy;
    fill_in_defaults(&client->options);
    pool_init(&client->pool, &client->options);
    if (!keep_text(&client->arena, &client->options.trust_file) ||
        !keep_text(&client->arena, &client->options.certificate_file) ||
        !keep_text(&client->arena, &client->options.key_file)) {
        twill_http_client_free(client);
        return -ENOMEM;
    }
    *out = client;
    return 0;
}

void twill_http_client_free(twill_http_client *client)
{
    if (!client)
        return;
    pool_destroy(&client->pool);
    twill_tls_config_free(client->own_tls);
    arena_free(&client->arena);
    http_free(client);
}

int client_tls(twill_http_client *client, twill_tls_config **out, char *why, size_t why_size,
               twill_time deadline)
{
    const twill_http_client_options *const options = &client->options;
    *out = options->tls;
    if (*out)
        return 0;
    int result = twill_mutex_lock_until(&client->tls_lock, deadline);
    if (result < 0) {
        snprintf(why, why_size, "%s", twill_strerror(result));
        return result;
    }
    if (!client->own_tls)
        result =
            twill_tls_config_new(&client->own_tls,
                                 TWILL_TLS_OPTIONS(.trust_file = options->trust_file,
                                                   .certificate_file = options->certificate_file,
                                                   .key_file = options->key_file),
                                 why, why_size);
    *out = client->own_tls;
    twill_mutex_unlock(&client->tls_lock);
    return result;
}
