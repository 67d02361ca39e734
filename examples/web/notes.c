/* A JSON API for a list of notes, each like {"id": 1, "text": "buy thread"}. */
#include "routes.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NOTES = 1000, ID_SIZE = 24 };

/* A note does not change once it is here, so whoever has a reference to it needs no lock. */
static struct {
    twill_mutex lock;
    json_t *by_id; /* NULL until the first note */
    json_int_t last_id;
} notes;

/* Takes the reference to `value`, which is NULL if there was no memory for it. */
static int respond_json(twill_http_request *request, int status, json_t *value)
{
    char *const text = json_dumps(value, 0);
    json_decref(value);
    if (!text)
        return -ENOMEM;
    const int result = twill_http_respond(request, status, "application/json", text, strlen(text));
    free(text);
    return result;
}

static int respond_error(twill_http_request *request, int status, const char *message)
{
    return respond_json(request, status, json_pack("{s:s}", "error", message));
}

int list_notes(twill_http_request *request, void *unused)
{
    (void)unused;
    json_t *const list = json_array();
    const char *id = NULL;
    json_t *note = NULL;
    bool failed = false;
    twill_mutex_lock(&notes.lock);
    json_object_foreach (notes.by_id, id, note)
        failed |= json_array_append(list, note) < 0;
    twill_mutex_unlock(&notes.lock);
    if (!failed)
        return respond_json(request, 200, list);
    json_decref(list);
    return -ENOMEM;
}

/* Needs the lock. Returns 0, -ENOSPC or -ENOMEM. */
static int store(json_t *note, char id[ID_SIZE])
{
    if (json_object_size(notes.by_id) == MOST_NOTES)
        return -ENOSPC;
    if (!notes.by_id)
        notes.by_id = json_object();
    snprintf(id, ID_SIZE, "%" JSON_INTEGER_FORMAT, ++notes.last_id);
    if (json_object_set_new(note, "id", json_integer(notes.last_id)) < 0 ||
        json_object_set(notes.by_id, id, note) < 0)
        return -ENOMEM;
    return 0;
}

int add_note(twill_http_request *request, void *unused)
{
    (void)unused;
    const char *body = NULL;
    const ssize_t size = twill_http_read_all(request, &body);
    if (size < 0)
        return (int)size;
    json_t *const given = json_loadb(body, (size_t)size, 0, NULL);
    const char *const text = json_string_value(json_object_get(given, "text"));
    json_t *const note = text ? json_pack("{s:n, s:s}", "id", "text", text) : NULL;
    json_decref(given);
    if (!text)
        return respond_error(request, 400, "send a JSON object with a string named text");

    char id[ID_SIZE];
    twill_mutex_lock(&notes.lock);
    const int result = store(note, id);
    twill_mutex_unlock(&notes.lock);
    if (result == 0)
        return respond_json(request, 201, note);
    json_decref(note);
    return result == -ENOSPC ? respond_error(request, 507, "there are too many notes") : result;
}

int show_note(twill_http_request *request, void *unused)
{
    (void)unused;
    twill_mutex_lock(&notes.lock);
    json_t *const note = json_incref(json_object_get(notes.by_id, twill_http_param(request, "id")));
    twill_mutex_unlock(&notes.lock);
    return note ? respond_json(request, 200, note) : respond_error(request, 404, "no such note");
}

int delete_note(twill_http_request *request, void *unused)
{
    (void)unused;
    twill_mutex_lock(&notes.lock);
    const bool found = json_object_del(notes.by_id, twill_http_param(request, "id")) == 0;
    twill_mutex_unlock(&notes.lock);
    return found ? 0 : respond_error(request, 404, "no such note");
}
