/* The command line. */
#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include <twill.h>

static const char usage[] =
    "usage: web ADDRESS [--workers N] [--root DIR] [--cert FILE --key FILE]\n"
    "Serves HTTP/1.1, HTTP/2 and WebSocket on ADDRESS, such as 127.0.0.1:8080, until SIGTERM or\n"
    "SIGINT. Requests under way then have 30 s to finish, or until a second signal.\n"
    "  --workers N              threads to run on; default: one for each CPU\n"
    "  --root DIR               serve the files in DIR\n"
    "  --cert FILE --key FILE   speak TLS, with this certificate and key in PEM\n"
    "Routes:\n"
    "  GET /hello                     a greeting\n"
    "  POST /echo                     the request's body\n"
    "  GET /ws                        a WebSocket that echoes messages\n"
    "  GET /events                    server-sent events\n"
    "  GET /metrics                   the server's counters\n"
    "  GET, POST /api/notes           list the notes, or add one, in JSON\n"
    "  GET, DELETE /api/notes/{id}    show or delete a note\n"
    "  GET /{path...}                 a file, with --root\n";

static _Noreturn void refuse(const char *why)
{
    if (why)
        fprintf(stderr, "web: %s\n", why);
    fputs(usage, stderr);
    exit(2);
}

static unsigned parse_workers(const char *text)
{
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (*end != '\0' || count < 1 || count > TWILL_MAX_WORKERS)
        refuse("--workers takes a number from 1 to 1024");
    return (unsigned)count;
}

struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"workers", required_argument, NULL, 'w'}, {"root", required_argument, NULL, 'r'},
        {"cert", required_argument, NULL, 'c'},    {"key", required_argument, NULL, 'k'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    struct options options = {0};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'w':
            options.workers = parse_workers(optarg);
            break;
        case 'r':
            options.root = optarg;
            break;
        case 'c':
            options.certificate = optarg;
            break;
        case 'k':
            options.key = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            refuse(NULL); /* getopt_long has said why */
        }
    }
    if (optind != argc - 1)
        refuse("give one address");
    if (!options.certificate != !options.key)
        refuse("--cert and --key go together");
    options.address = argv[optind];
    return options;
}
