/* What a head's target and headers say about the message: its host, its body, its connection. */
#ifndef TWILL_HTTP_H1_MEANING_H
#define TWILL_HTTP_H1_MEANING_H

#include "lib/http/h1/parser.h"

/*
 * Given the start line and the fields, these fill in the rest of a head. They return 0, or -EBADMSG
 * with a refusal. An absolute target is taken apart in place.
 */
int h1_interpret_request(struct h1_head *head, char *target);
int h1_interpret_response(struct h1_head *head, bool answers_head);

#endif
