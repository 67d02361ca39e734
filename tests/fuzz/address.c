/* The address parser: what it accepts has the port that the text has, and reads back the same. */
#include "io/net/address.h"

#include <arpa/inet.h>

#include "fuzz.h"

static void check_text_reads_back(const struct address *address)
{
    char text[TWILL_ADDRESS_SIZE];
    char again[TWILL_ADDRESS_SIZE];
    struct endpoint reread;
    MUST(address_format(address, text, sizeof text) == 0);
    MUST(address_parse(&reread, text) == 0 && reread.kind == HOST_LITERAL);
    MUST(address_format(&reread.address, again, sizeof again) == 0 && strcmp(text, again) == 0);
    /* An IPv4 address mapped into IPv6 comes back as IPv4. */
    MUST(reread.address.any.sa_family == address->any.sa_family
             ? reread.address.length == address->length &&
                   memcmp(&reread.address, address, address->length) == 0
             : IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr));

    char *too_small = copy_exactly(text, strlen(text), 0);
    MUST(address_format(address, too_small, strlen(text)) == -ENOSPC);
    free(too_small);
}

static void check_accepted(const struct endpoint *endpoint, const char *text)
{
    const char *colon = strrchr(text, ':');
    MUST(colon != NULL);
    if (strncmp(text, "unix:", strlen("unix:")) != 0) {
        char *end;
        MUST(strtoull(colon + 1, &end, 10) == endpoint->port && end > colon + 1 && *end == '\0');
    }
    if (endpoint->kind == HOST_LITERAL) {
        check_text_reads_back(&endpoint->address);
    } else if (endpoint->kind == HOST_NAMED) {
        const size_t length = strlen(endpoint->name);
        MUST(length == (size_t)(colon - text) && memcmp(endpoint->name, text, length) == 0);
        /* The resolver would take such a name for a number, in a form that we do not document. */
        MUST(inet_aton(endpoint->name, &(struct in_addr){0}) == 0);
    } else {
        MUST(colon == text);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = copy_exactly(data, size, 1);
    struct endpoint endpoint;
    errno = EDOM;
    const int error = address_parse(&endpoint, text);
    MUST(errno == EDOM);
    if (error)
        MUST(error == -EINVAL || error == -ENAMETOOLONG);
    else
        check_accepted(&endpoint, text);
    free(text);
    return 0;
}
