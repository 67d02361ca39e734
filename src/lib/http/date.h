/* Dates as HTTP writes them: "Sun, 06 Nov 1994 08:49:37 GMT". */
#ifndef TWILL_HTTP_DATE_H
#define TWILL_HTTP_DATE_H

#include <time.h>

enum { DATE_LENGTH = 29 };

/* Each writes DATE_LENGTH bytes, and no NUL. */
void date_format(char *text, time_t when);
void date_format_now(char *text);

#endif
