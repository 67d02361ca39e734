/* HTTP/1.1, HTTP/2 and WebSocket, as a server and as a client. Link with -ltwill-http. */
#ifndef TWILL_HTTP_H
#define TWILL_HTTP_H

#include <twill.h>
#include <twill/http_client.h>
#include <twill/http_events.h>
#include <twill/http_fields.h>
#include <twill/http_files.h>
#include <twill/http_form.h>
#include <twill/http_gzip.h>
#include <twill/http_request.h>
#include <twill/http_response.h>
#include <twill/http_server.h>
#include <twill/http_websocket.h>

#endif
