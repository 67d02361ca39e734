#ifndef WEB_OPTIONS_H
#define WEB_OPTIONS_H

struct options {
    const char *address;
    unsigned workers; /* 0 is one for each CPU */
    const char *root; /* this and the next two may be NULL */
    const char *certificate;
    const char *key;
};

/* Ends the program after --help, or if the arguments are wrong. */
struct options parse_options(int argc, char **argv);

#endif
