/* The names of status codes. */
#ifndef TWILL_HTTP_STATUS_H
#define TWILL_HTTP_STATUS_H

/* Such as "Not Found", or "". */
const char *status_reason(int status);

#endif
