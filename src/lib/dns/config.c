/* The formats are those of hosts(5) and resolv.conf(5). */
#include "lib/dns/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n"
#define MAX_NDOTS 15

/* Gets a line's first word and the rest, which it may change. Returns 0 to go on. */
typedef int (*line_reader)(const char *first, char *rest, void *arg);

struct hosts_query {
    const char *name;
    struct addresses *found;
};

struct resolver_config {
    char *domains;
    unsigned long ndots;
};

/* A file that is missing or forbidden counts as empty. A temporary failure must not. */
static int read_lines(const char *path, const char *comment_marks, line_reader reader, void *arg)
{
    FILE *const file = fopen(path, "re");
    if (!file && errno == ENOMEM)
        return -ENOMEM;
    if (!file)
        return errno == EMFILE || errno == ENFILE ? -EAGAIN : 0;
    char *line = NULL;
    size_t room = 0;
    int error = 0;
    while (!error && getline(&line, &room, file) >= 0) {
        line[strcspn(line, comment_marks)] = '\0';
        char *rest = NULL;
        const char *const first = strtok_r(line, BLANKS, &rest);
        error = first ? reader(first, rest, arg) : 0;
    }
    if (!error && !feof(file) && errno != EISDIR)
        error = errno == ENOMEM ? -ENOMEM : -EAGAIN;
    free(line);
    (void)fclose(file);
    return error;
}

static int read_host(const char *address, char *names, void *arg)
{
    const struct hosts_query *const query = arg;
    const char *name = strtok_r(names, BLANKS, &names);
    while (name && strcasecmp(name, query->name) != 0)
        name = strtok_r(NULL, BLANKS, &names);
    if (name)
        (void)addresses_add_text(query->found, address);
    return 0;
}

int hosts_find(const char *name, struct addresses *found)
{
    return read_lines("/etc/hosts", "#", read_host, &(struct hosts_query){name, found});
}

static int set_domains(struct resolver_config *config, const char *domains)
{
    free(config->domains);
    config->domains = strdup(domains);
    return config->domains ? 0 : -ENOMEM;
}

static void read_options(struct resolver_config *config, const char *options)
{
    while (options && (options = strstr(options, "ndots:"))) {
        options += strlen("ndots:");
        const unsigned long ndots = strtoul(options, NULL, 10);
        config->ndots = ndots < MAX_NDOTS ? ndots : MAX_NDOTS;
    }
}

static int read_setting(const char *keyword, char *value, void *config)
{
    const bool has_value = value[strspn(value, BLANKS)] != '\0';
    if (has_value && strcmp(keyword, "search") == 0)
        return set_domains(config, value);
    if (has_value && strcmp(keyword, "domain") == 0)
        return set_domains(config, strtok_r(value, BLANKS, &value));
    if (strcmp(keyword, "options") == 0)
        read_options(config, value);
    return 0;
}

static int read_config(struct resolver_config *config)
{
    const int error = read_lines("/etc/resolv.conf", "#;", read_setting, config);
    if (error)
        return error;
    read_options(config, secure_getenv("RES_OPTIONS"));
    const char *const domains = secure_getenv("LOCALDOMAIN");
    if (domains)
        return set_domains(config, domains);
    if (config->domains)
        return 0;
    char host[MAX_NAME_SIZE] = "";
    (void)gethostname(host, sizeof host - 1);
    const char *const dot = strchr(host, '.');
    return set_domains(config, dot ? dot + 1 : "");
}

int search_begin(struct search *search, const char *name)
{
    *search = (struct search){.name = name, .rest = ""};
    if (name[strlen(name) - 1] == '.')
        return 0;
    struct resolver_config config = {.ndots = 1};
    const int error = read_config(&config);
    unsigned long dots = 0;
    for (const char *at = name; *at; at++)
        dots += *at == '.';
    search->bare_is_first = dots >= config.ndots;
    search->rest = search->domains = config.domains;
    return error;
}

/* Passes over the root, which adds nothing, and any domain that makes the name too long. */
static bool add_next_domain(struct search *search, char full_name[MAX_NAME_SIZE])
{
    for (;;) {
        const char *const domain = search->rest + strspn(search->rest, BLANKS ".");
        const size_t length = strcspn(domain, BLANKS);
        search->rest = domain + length;
        if (length == 0)
            return false;
        if (snprintf(full_name, MAX_NAME_SIZE, "%s.%.*s", search->name, (int)length, domain) <
            MAX_NAME_SIZE)
            return true;
    }
}

bool search_next(struct search *search, char full_name[MAX_NAME_SIZE])
{
    const bool bare_is_due = search->bare_is_first && !search->bare_is_tried;
    if (!bare_is_due && add_next_domain(search, full_name))
        return true;
    if (search->bare_is_tried)
        return false;
    search->bare_is_tried = true;
    (void)snprintf(full_name, MAX_NAME_SIZE, "%s", search->name);
    return true;
}

void search_end(struct search *search)
{
    free(search->domains);
}
