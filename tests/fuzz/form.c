/* The input's first line is the Content-Type, and the rest is the body. */
#include "fuzz.h"
#include "lib/http/server/form_decoder.h"

static void check_fields(const struct form *form, const char *body, size_t size)
{
    size_t total = 0;
    for (const twill_http_form_field *field = form->fields; field->name; field++) {
        MUST(field < form->fields + form->count && field->value[field->size] == '\0');
        total +=
            strlen(field->name) + field->size + (field->filename ? strlen(field->filename) : 0);
        if (form->boundary)
            MUST(memmem(body, size, field->value, field->size) != NULL);
        else
            MUST(!field->filename && !field->type);
    }
    MUST(total <= size && !form->fields[form->count].name);
}

/* Any bytes come back as they were from a file that holds them. */
static void check_round_trip(struct arena *arena, const void *bytes, size_t size)
{
    static const char start[] = "--b\r\nContent-Disposition: form-data; name=f; filename=g\r\n\r\n";
    static const char end[] = "\r\n--b--";
    char *const body = calloc(sizeof start + size + sizeof end, 1);
    MUST(body != NULL);
    const char *const last = stpcpy(mempcpy(stpcpy(body, start), bytes, size), end);
    struct form form;
    MUST(form_start(&form, arena, "multipart/form-data; boundary=b") == 0);
    MUST(form_decode(&form, body, (size_t)(last - body)) == 0 && form.count == 1);
    MUST(form.fields->size == size && memcmp(form.fields->value, bytes, size) == 0);
    free(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *const lf = memchr(data, '\n', size);
    if (!lf)
        return 0;
    const size_t body_size = size - (size_t)(lf + 1 - data);
    char *const type = copy_exactly(data, (size_t)(lf - data), 1);
    char *const body = copy_exactly(lf + 1, body_size, 1);
    struct arena arena = {NULL, 0, NULL};
    struct form form;
    const bool is_good =
        form_start(&form, &arena, type) == 0 && form_decode(&form, body, body_size) == 0;
    MUST(is_good == !form.complaint);
    if (is_good)
        check_fields(&form, body, body_size);
    if (!memmem(data, size, "--b", 3))
        check_round_trip(&arena, data, size);
    arena_free(&arena);
    free(body);
    free(type);
    return 0;
}
