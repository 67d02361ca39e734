/*
 * What /etc/hosts and /etc/resolv.conf say about a name.
 *
 * c-ares can use both, but then either searches for each family by itself, and so may find two
 * hosts, or holds back one family's answer while the other is silent. Nor do its later versions
 * give out the search list.
 */
#ifndef TWILL_LIB_DNS_CONFIG_H
#define TWILL_LIB_DNS_CONFIG_H

#include "lib/dns/addresses.h"

#define MAX_NAME_SIZE 255

/* The full names that a name may stand for, in the order to try them. */
struct search {
    const char *name;
    bool bare_is_first; /* the name without a domain */
    bool bare_is_tried;
    char *domains; /* between blanks */
    const char *rest;
};

/* This and search_begin return 0, -ENOMEM, or -EAGAIN if the file cannot be read just now. */
int hosts_find(const char *name, struct addresses *found);

/* End the search even if this fails. */
int search_begin(struct search *search, const char *name);
/* False if no name is left. */
bool search_next(struct search *search, char full_name[MAX_NAME_SIZE]);
void search_end(struct search *search);

#endif
