#include "lib/http/server/router.h"

#include <string.h>

#include "lib/http/options.h"
#include "lib/http/server/request.h"
#include "lib/http/server/server.h"

enum { MAX_PARAMS = 16 };

enum segment_kind { SEGMENT_INVALID, SEGMENT_TEXT, SEGMENT_ONE, SEGMENT_REST };

static int compare_spans(struct span a, struct span b)
{
    return a.size != b.size ? (a.size < b.size ? -1 : 1) : memcmp(a.bytes, b.bytes, a.size);
}

/* Returns the child with that text, or NULL. *index becomes its place. */
static struct route_node *find_child(const struct route_node *node, struct span text, size_t *index)
{
    size_t low = 0;
    for (size_t high = node->by_text_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = compare_spans(text, node->by_text[middle]->text);
        if (order == 0)
            return node->by_text[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *index = low;
    return NULL;
}

/* Returns an array with room for one more, or NULL. Its capacity is a power of two. */
static void *with_room(struct arena *arena, void *array, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return array;
    void *const larger = arena_alloc(arena, MAX(2 * count, (size_t)1) * item_size);
    return larger && count > 0 ? memcpy(larger, array, count * item_size) : larger;
}

static struct route_node *new_node(struct arena *arena, struct span text)
{
    struct route_node *const node = arena_alloc(arena, sizeof *node);
    if (node)
        *node = (struct route_node){.text = text};
    return node;
}

static struct route_node *descend(struct arena *arena, struct route_node *node,
                                  enum segment_kind kind, struct span text)
{
    if (kind != SEGMENT_TEXT) {
        struct route_node **const slot = kind == SEGMENT_ONE ? &node->one_segment : &node->rest;
        return *slot ? *slot : (*slot = new_node(arena, text));
    }
    size_t index = 0;
    struct route_node *child = find_child(node, text, &index);
    if (child)
        return child;
    struct route_node **const children =
        with_room(arena, node->by_text, node->by_text_count, sizeof(void *));
    if (!children || !(child = new_node(arena, text)))
        return NULL;
    memmove(children + index + 1, children + index,
            (node->by_text_count++ - index) * sizeof(void *));
    node->by_text = children;
    return children[index] = child;
}

/* For a parameter, *text becomes its name. Text that no decoded path can have is refused. */
static enum segment_kind classify(struct span *text, bool is_last)
{
    const size_t size = text->size;
    if (size < 3 || text->bytes[0] != '{' || text->bytes[size - 1] != '}') {
        const bool is_dots = size <= 2 && memcmp(text->bytes, "..", size) == 0;
        const bool is_plain = strcspn(text->bytes, "/{}?") == size;
        return is_plain && (!is_dots || (size == 0 && is_last)) ? SEGMENT_TEXT : SEGMENT_INVALID;
    }
    const bool is_rest = size > 5 && memcmp(text->bytes + size - 4, "...", 3) == 0;
    *text = (struct span){text->bytes + 1, size - (is_rest ? 5 : 2)};
    if (strcspn(text->bytes, "{}.") != text->size || (is_rest && !is_last))
        return SEGMENT_INVALID;
    return is_rest ? SEGMENT_REST : SEGMENT_ONE;
}

static int add_param_name(struct arena *arena, const char **names, struct span name)
{
    size_t count = 0;
    for (; names[count]; count++) {
        if (compare_spans(name, (struct span){names[count], strlen(names[count])}) == 0)
            return -EINVAL;
    }
    if (count == MAX_PARAMS)
        return -EINVAL;
    names[count + 1] = NULL;
    return (names[count] = arena_copy(arena, name.bytes, name.size)) ? 0 : -ENOMEM;
}

static int insert(twill_http_server *server, struct route *route, const char *path)
{
    struct route_node *node = &server->router.root;
    while (*path++) {
        struct span text = {path, strcspn(path, "/")};
        path += text.size;
        const enum segment_kind kind = classify(&text, !*path);
        const int error = kind == SEGMENT_INVALID ? -EINVAL
                          : kind == SEGMENT_TEXT
                              ? 0
                              : add_param_name(&server->arena, route->param_names, text);
        if (error || !(node = descend(&server->arena, node, kind, text)))
            return error ? error : -ENOMEM;
    }
    struct route **end = &node->routes;
    for (; *end; end = &(*end)->next) {
        const char *const method = (*end)->method;
        if (method && route->method ? strcmp(method, route->method) == 0 : method == route->method)
            return -EEXIST;
    }
    *end = route;
    return 0;
}

int twill_http_route_with(twill_http_server *server, const char *pattern,
                          twill_http_handler handler, void *arg,
                          const twill_http_route_options *given)
{
    twill_http_route_options options;
    if (!server || !pattern || !handler || !options_copy(&options, sizeof options, given) ||
        options.handler_timeout < 0)
        return -EINVAL;
    if (server->has_served)
        return -EBUSY;
    char *path = arena_copy(&server->arena, pattern, strlen(pattern));
    struct route *const route = arena_alloc(&server->arena, sizeof *route);
    const char **const names = arena_alloc(&server->arena, (MAX_PARAMS + 1) * sizeof *names);
    if (!path || !route || !names)
        return -ENOMEM;
    names[0] = NULL;
    *route =
        (struct route){.handler = handler,
                       .arg = arg,
                       .handler_timeout = options.handler_timeout ? options.handler_timeout
                                                                  : server->options.handler_timeout,
                       .max_body = options.max_body ? options.max_body : server->options.max_body,
                       .param_names = names};
    if (*path != '/') {
        route->method = strsep(&path, " ");
        /* Methods are case-sensitive, so "get" would never match. */
        if (!path || !is_token(route->method) ||
            strpbrk(route->method, "abcdefghijklmnopqrstuvwxyz"))
            return -EINVAL;
        path += strspn(path, " ");
    }
    return *path == '/' ? insert(server, route, path) : -EINVAL;
}

int twill_http_route(twill_http_server *server, const char *pattern, twill_http_handler handler,
                     void *arg)
{
    return twill_http_route_with(server, pattern, handler, arg, NULL);
}

int twill_http_use(twill_http_server *server, const char *prefix, twill_http_handler middleware,
                   void *arg)
{
    if (!server || !prefix || !middleware || *prefix != '/')
        return -EINVAL;
    /* A guard that silently matched nothing would leave its paths open. */
    for (const char *at = prefix; *at++;) {
        struct span text = {at, strcspn(at, "/")};
        at += text.size;
        if (classify(&text, !*at) != SEGMENT_TEXT || memchr(text.bytes, '*', text.size))
            return -EINVAL;
    }
    if (server->has_served)
        return -EBUSY;
    struct router *const router = &server->router;
    size_t size = strlen(prefix);
    size -= prefix[size - 1] == '/';
    const char *const copy = arena_copy(&server->arena, prefix, size);
    struct middleware *const all =
        with_room(&server->arena, router->middleware, router->middleware_count, sizeof *all);
    if (!copy || !all)
        return -ENOMEM;
    all[router->middleware_count++] = (struct middleware){{copy, size}, middleware, arg};
    router->middleware = all;
    return 0;
}

struct search {
    twill_http_request *request;
    const char *end;
    int error;
    struct span params[MAX_PARAMS];
};

static void allow(struct search *search, const char *method)
{
    twill_http_request *const request = search->request;
    if (!search->error && !fields_first(field_list_fields(&request->allowed), method))
        search->error = field_list_add(&request->allowed, &request->arena, method, method);
}

static const struct route *pick_method(struct search *search, const struct route_node *node)
{
    const char *const method = search->request->method;
    const struct route *for_any = NULL;
    const struct route *for_get = NULL;
    for (const struct route *route = node->routes; route; route = route->next) {
        if (!route->method)
            for_any = route;
        else if (strcmp(route->method, method) == 0)
            return route;
        else if (strcmp(route->method, "GET") == 0 && strcmp(method, "HEAD") == 0)
            for_get = route;
    }
    if (for_get || for_any)
        return for_get ? for_get : for_any;
    for (const struct route *route = node->routes; route; route = route->next) {
        allow(search, route->method);
        if (strcmp(route->method, "GET") == 0)
            allow(search, "HEAD");
    }
    return NULL;
}

/* `at` is at a slash or the end. It goes no deeper than the longest pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static const struct route *walk(struct search *search, const struct route_node *node,
                                const char *at, size_t param_count)
{
    if (at++ == search->end)
        return pick_method(search, node);
    const struct span rest = {at, (size_t)(search->end - at)};
    const char *const slash = memchr(at, '/', rest.size);
    const struct span segment = {at, slash ? (size_t)(slash - at) : rest.size};
    size_t unused;
    const struct route_node *const child = find_child(node, segment, &unused);
    const struct route *route = child ? walk(search, child, at + segment.size, param_count) : NULL;
    if (!route && node->one_segment && segment.size > 0) {
        search->params[param_count] = segment;
        route = walk(search, node->one_segment, at + segment.size, param_count + 1);
    }
    /* In the rest, an encoded slash would pass for a real one that middleware had not seen. */
    if (!route && node->rest && !memchr(at, '\0', rest.size)) {
        search->params[param_count] = rest;
        route = pick_method(search, node->rest);
    }
    return route;
}

int router_match(const struct router *router, twill_http_request *request, struct span path)
{
    struct arena *const arena = &request->arena;
    struct search search;
    search.request = request;
    search.end = path.bytes + path.size;
    search.error = 0;
    request->route = path.bytes[0] == '/' ? walk(&search, &router->root, path.bytes, 0) : NULL;
    for (size_t i = 0; request->route && request->route->param_names[i] && !search.error; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the walk has set one for each name */
        char *const value = arena_copy(arena, search.params[i].bytes, search.params[i].size);
        for (size_t at = 0; value && at < search.params[i].size; at++) {
            if (!value[at])
                value[at] = '/';
        }
        search.error =
            field_list_add(&request->params, arena, request->route->param_names[i], value);
    }
    return search.error;
}
