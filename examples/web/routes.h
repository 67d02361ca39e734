#ifndef WEB_ROUTES_H
#define WEB_ROUTES_H

#include <twill/http.h>

/* routes.c */
int add_routes(twill_http_server *server);

/* echo.c */
enum { ECHO_MOST_HELD = 32 << 20 };
int echo_body(twill_http_request *request, void *unused);
int echo_messages(twill_http_request *request, void *unused);

/* metrics.c */
void count_request(twill_http_request *request, const twill_http_outcome *outcome, void *unused);
int show_metrics(twill_http_request *request, void *unused);
int send_events(twill_http_request *request, void *unused);

/* notes.c */
int list_notes(twill_http_request *request, void *unused);
int add_note(twill_http_request *request, void *unused);
int show_note(twill_http_request *request, void *unused);
int delete_note(twill_http_request *request, void *unused);

#endif
