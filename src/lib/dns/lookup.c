/* Looking up a name. The first source or full name that has any address gives them all. */
#include <pthread.h>
#include <string.h>

#include <twill/fiber.h>
#include <twill/net.h>

#include "lib/dns/config.h"
#include "lib/dns/query.h"

static pthread_mutex_t installed_lock = PTHREAD_MUTEX_INITIALIZER;
static struct settings installed;

static bool has_last_label(const char *name, const char *label)
{
    const char *end = name + strlen(name);
    end -= end[-1] == '.';
    const char *start = end;
    while (start > name && start[-1] != '.')
        start--;
    const size_t length = strlen(label);
    return (size_t)(end - start) == length && strncasecmp(start, label, length) == 0;
}

/*
 * A failure ends the search, since the next name would be another host. But local resolvers fail
 * any name of one label, and a domain of the list may not be valid.
 */
static int search_dns(const struct settings *settings, const char *name, struct addresses *found,
                      twill_time deadline)
{
    struct search search;
    char full_name[MAX_NAME_SIZE];
    int error = search_begin(&search, name);
    int if_none = -ENXIO;
    while (!error && found->count == 0 && search_next(&search, full_name)) {
        error = query_name(settings, full_name, found, deadline);
        if (error == -EAGAIN && !strchr(full_name, '.')) {
            if_none = error;
            error = 0;
        } else if (error == -ENXIO || (error == -EINVAL && strcmp(full_name, name) != 0)) {
            error = 0;
        }
    }
    search_end(&search);
    return error || found->count > 0 ? error : if_none;
}

static int find(const struct settings *settings, const char *name, struct addresses *found,
                twill_time deadline)
{
    if (addresses_add_text(found, name))
        return 0;
    const int error = hosts_find(name, found);
    if (error || found->count > 0)
        return error;
    /* RFC 6761 and RFC 7686 keep these two from the servers. */
    if (has_last_label(name, "localhost")) {
        (void)addresses_add_text(found, "::1");
        (void)addresses_add_text(found, "127.0.0.1");
        return 0;
    }
    return has_last_label(name, "onion") ? -ENXIO : search_dns(settings, name, found, deadline);
}

static int look_up(const struct settings *settings, const char *name,
                   struct sockaddr_storage *found, size_t room, twill_time deadline)
{
    if (!name || name[0] == '\0' || strlen(name) >= MAX_NAME_SIZE || !found || room == 0)
        return -EINVAL;
    if (deadline != TWILL_NOWAIT && twill_cancelled())
        return -ECANCELED;
    struct addresses list = {.items = found, .room = room};
    const int saved = errno;
    const int error = find(settings, name, &list, deadline);
    errno = saved;
    return error ? error : (int)list.count;
}

int twill_dns_lookup(const char *name, struct sockaddr_storage *found, size_t room,
                     const twill_dns_options *options, twill_time deadline)
{
    struct settings settings;
    const int result = settings_read(&settings, options);
    return result < 0 ? result : look_up(&settings, name, found, room, deadline);
}

static int resolve(void *unused, const char *name, struct sockaddr_storage *found, size_t room,
                   twill_time deadline)
{
    (void)unused;
    pthread_mutex_lock(&installed_lock);
    const struct settings settings = installed;
    pthread_mutex_unlock(&installed_lock);
    return look_up(&settings, name, found, room, deadline);
}

/* Opening a channel is how c-ares checks a list of servers. */
static int check(const struct settings *settings)
{
    const int saved = errno;
    struct channel channel;
    const int result = channel_open(&channel, settings);
    if (result == 0)
        channel_close(&channel);
    errno = saved;
    return result;
}

int twill_dns_install(const twill_dns_options *options)
{
    struct settings settings;
    int result = settings_read(&settings, options);
    if (result == 0)
        result = check(&settings);
    if (result < 0)
        return result;
    pthread_mutex_lock(&installed_lock);
    installed = settings;
    pthread_mutex_unlock(&installed_lock);
    twill_set_resolver(resolve, NULL);
    return 0;
}
