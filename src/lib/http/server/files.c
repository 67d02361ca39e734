/* From a request's path to a file, or to a redirect or a refusal. */
#include <fcntl.h>
#include <string.h>

#include "lib/http/options.h"
#include "lib/http/server/file_response.h"
#include "lib/http/server/media_types.h"
#include "lib/http/server/request.h"
#include "lib/http/server/server.h"

struct site {
    const char *root; /* NULL if names are the program's own paths */
    twill_http_file_options options;
};

static bool read_options(twill_http_file_options *options, const twill_http_file_options *given)
{
    if (!options_copy(options, sizeof *options, given))
        return false;
    if (!options->cache_control)
        options->cache_control = "no-cache";
    if (!options->index)
        options->index = "index.html";
    return is_field_value(options->cache_control) && *options->index &&
           !strchr(options->index, '/') &&
           (!options->type || (*options->type && is_field_value(options->type)));
}

/* Returns the three texts as one, or NULL. */
static char *join(struct arena *arena, const char *first, const char *second, const char *third)
{
    char *const text = arena_alloc(arena, strlen(first) + strlen(second) + strlen(third) + 1);
    if (text)
        (void)stpcpy(stpcpy(stpcpy(text, first), second), third);
    return text;
}

static bool is_hidden(const char *name)
{
    static const char shown[] = ".well-known";
    for (size_t size; *name; name += size + (name[size] == '/')) {
        size = strcspn(name, "/");
        if (*name == '.' && size > 1 &&
            (size != sizeof shown - 1 || memcmp(name, shown, size) != 0))
            return true;
    }
    return false;
}

/* Gives -EISDIR for a folder, and -ENOENT for anything else that is not a regular file. */
static int open_file(struct open_file *file, const char *root, const char *name)
{
    const int error = twill_open_with(
        &file->io, name, O_RDONLY | O_NONBLOCK,
        TWILL_OPEN_OPTIONS(.beneath = root, .status = &file->status, .try_cache = 1),
        TWILL_FOREVER);
    if (error || S_ISREG(file->status.st_mode))
        return error;
    (void)twill_close(file->io);
    return S_ISDIR(file->status.st_mode) ? -EISDIR : -ENOENT;
}

static int refuse(twill_http_request *request, int error)
{
    switch (error) {
    case -ENOENT:
    case -ENOTDIR:
    case -EISDIR:
    case -ENAMETOOLONG:
    case -ELOOP:
    case -EXDEV:
    case -ENXIO: /* a socket, or a device that is not there */
    case -ENODEV:
        return response_send_not_found(request);
    case -EACCES:
    case -EPERM:
        return response_send_error(request, 403, NULL);
    case -EMFILE:
    case -ENFILE:
        return response_send_error(request, 503, "too many open files");
    case -EAGAIN:
        return response_send_error(request, 503, "the file is in use");
    default:
        return error;
    }
}

static bool is_plain_in_path(char c)
{
    return c == '/' || (token_bytes[(unsigned char)c] && !strchr("#%^`|", c));
}

/*
 * The location is the path that routes see, encoded afresh. That starts with one slash, and a
 * backslash is encoded, so no browser can take it for another host.
 */
static int redirect_to_folder(twill_http_request *request, void *unused)
{
    (void)unused;
    const char *const query = strchrnul(request->target, '?');
    char *const location =
        arena_alloc(&request->arena, 3 * strlen(request->path) + strlen(query) + 2);
    if (!location)
        return -ENOMEM;
    char *end = location;
    for (const char *at = request->path; *at; at++) {
        if (is_plain_in_path(*at)) {
            *end++ = *at;
        } else {
            *end++ = '%';
            *end++ = "0123456789ABCDEF"[(unsigned char)*at >> 4];
            *end++ = "0123456789ABCDEF"[*at & 15];
        }
    }
    (void)stpcpy(stpcpy(end, "/"), query);
    const int error = twill_http_add_header(request, "Location", location);
    return error ? error : response_send_error(request, 301, NULL);
}

static int send_named(twill_http_request *request, const struct site *site, const char *name,
                      bool redirects)
{
    const twill_http_file_options *const options = &site->options;
    if (site->root && !options->show_hidden && is_hidden(name))
        return refuse(request, -ENOENT);
    struct open_file file;
    int error = open_file(&file, site->root, name);
    if (error)
        return error == -EISDIR && redirects ? redirect_to_folder(request, NULL)
                                             : refuse(request, error);
    error = response_send_file(request, &file, options->type ? options->type : media_type_of(name),
                               options->cache_control);
    (void)twill_close(file.io);
    return error;
}

int twill_http_send_file(twill_http_request *request, const char *root, const char *name,
                         const twill_http_file_options *options)
{
    struct site site = {.root = root};
    if (!name || !read_options(&site.options, options))
        return -EINVAL;
    /* The response's headers point at it. */
    if (!(site.options.cache_control = join(&request->arena, site.options.cache_control, "", "")))
        return -ENOMEM;
    return send_named(request, &site, name, false);
}

static int serve_site(twill_http_request *request, void *arg)
{
    const struct site *const site = arg;
    const char *const name = twill_http_param(request, "path");
    if (*name && name[strlen(name) - 1] != '/')
        return send_named(request, site, name, true);
    const char *const index = join(&request->arena, name, site->options.index, "");
    return index ? send_named(request, site, index, false) : -ENOMEM;
}

/* So that a mistyped root is reported at the start. */
static int check_root(const char *root)
{
    twill_io *folder = NULL;
    const int error = twill_open(&folder, root, O_PATH | O_DIRECTORY, 0, TWILL_FOREVER);
    (void)twill_close(folder);
    return error;
}

static struct site *copy_site(struct arena *arena, struct site site)
{
    const char **const texts[] = {&site.root, &site.options.type, &site.options.cache_control,
                                  &site.options.index};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (*texts[i] && !(*texts[i] = join(arena, *texts[i], "", "")))
            return NULL;
    }
    struct site *const copy = arena_alloc(arena, sizeof *copy);
    if (copy)
        *copy = site;
    return copy;
}

int twill_http_route_files(twill_http_server *server, const char *prefix, const char *root,
                           const twill_http_file_options *options)
{
    struct site given = {.root = root};
    if (!server || !prefix || *prefix != '/' || !root || !read_options(&given.options, options))
        return -EINVAL;
    int error = server->has_served ? -EBUSY : check_root(root);
    if (error)
        return error;
    struct site *const site = copy_site(&server->arena, given);
    char *const bare = join(&server->arena, "GET ", prefix, "");
    if (!site || !bare)
        return -ENOMEM;
    if (prefix[strlen(prefix) - 1] == '/')
        bare[strlen(bare) - 1] = '\0';
    const char *const pattern = join(&server->arena, bare, "/", "{path...}");
    if (!pattern)
        return -ENOMEM;
    if ((error = twill_http_route(server, pattern, serve_site, site)) || !prefix[1])
        return error;
    /* A route of the program's own for the bare prefix stays. */
    error = twill_http_route(server, bare, redirect_to_folder, NULL);
    return error == -EEXIST ? 0 : error;
}
