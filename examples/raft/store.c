#include "store.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef int order(const void *left, const void *right);

static int by_key(const void *left, const void *right)
{
    const struct command *const a = left;
    const struct command *const b = right;
    return strncmp(a->key, b->key, KEY_SIZE);
}

static int by_client(const void *left, const void *right)
{
    const struct command *const a = left;
    const struct command *const b = right;
    return (a->client > b->client) - (a->client < b->client);
}

static struct command *find(void *const *tree, const struct command *command, order *compare)
{
    struct command *const *const found = tfind(command, tree, compare);
    return found ? *found : NULL;
}

static int remember(void **tree, const struct command *command, order *compare)
{
    struct command *const known = find(tree, command, compare);
    struct command *const copy = known ? known : malloc(sizeof *copy);
    if (!copy)
        return -ENOMEM;
    *copy = *command;
    if (known || tsearch(copy, tree, compare))
        return 0;
    free(copy);
    return -ENOMEM;
}

int store_apply(struct store *store, const struct command *command)
{
    const struct command *const latest = find(&store->clients, command, by_client);
    if (command->client == 0 || (latest && command->serial <= latest->serial))
        return 0;
    const int error = remember(&store->clients, command, by_client);
    return error ? error : remember(&store->keys, command, by_key);
}

void store_get(const struct store *store, struct command *command)
{
    static const struct command unset;
    const struct command *const latest = find(&store->keys, command, by_key);
    memcpy(command->value, (latest ? latest : &unset)->value, VALUE_SIZE);
}

void store_free(struct store *store)
{
    tdestroy(store->keys, free);
    tdestroy(store->clients, free);
}
