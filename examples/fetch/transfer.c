/* libcurl's multi interface says which sockets and what time to wait for, and twill_poll waits. */
#include "transfer.h"

/* One transfer has a few at most: a lookup's, and one for each family while it connects. */
#define MAX_SOCKETS 8

struct wishes {
    struct pollfd sockets[MAX_SOCKETS];
    nfds_t count;
    twill_time timer;
};

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *unused)
{
    (void)easy, (void)unused;
    struct wishes *const wishes = arg;
    for (nfds_t i = 0; i < wishes->count; i++) {
        if (wishes->sockets[i].fd == fd)
            wishes->sockets[i] = wishes->sockets[--wishes->count];
    }
    if (what == CURL_POLL_REMOVE)
        return 0;
    if (wishes->count == MAX_SOCKETS)
        return -1;
    const int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);
    wishes->sockets[wishes->count++] = (struct pollfd){.fd = fd, .events = (short)events};
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *arg)
{
    (void)multi;
    ((struct wishes *)arg)->timer = ms < 0 ? TWILL_FOREVER : twill_after(ms * TWILL_MS);
    return 0;
}

/* Waits for one event, and lets libcurl handle it. */
static int step(CURLM *multi, struct wishes *wishes, int *running, twill_time deadline)
{
    /* A poll that finds data succeeds however late it is, and some servers never stop sending. */
    if (twill_now() >= deadline)
        return -ETIMEDOUT;
    const int ready = twill_poll(wishes->sockets, wishes->count,
                                 wishes->timer < deadline ? wishes->timer : deadline);
    if (ready < 0 && ready != -ETIMEDOUT)
        return ready;
    curl_socket_t fd = CURL_SOCKET_TIMEOUT;
    for (nfds_t i = 0; ready > 0 && i < wishes->count; i++) {
        if (wishes->sockets[i].revents != 0)
            fd = wishes->sockets[i].fd;
    }
    if (ready < 0)
        wishes->timer = TWILL_FOREVER;
    return curl_multi_socket_action(multi, fd, 0, running) == CURLM_OK ? 0 : -EIO;
}

int transfer(CURL *easy, CURLcode *outcome, twill_time deadline)
{
    struct wishes wishes = {.timer = TWILL_FOREVER};
    CURLM *const multi = curl_multi_init();
    if (!multi)
        return -ENOMEM;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &wishes);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, &wishes);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);

    int result = curl_multi_add_handle(multi, easy) == CURLM_OK ? 0 : -EIO;
    for (int running = 1; result == 0 && running > 0;)
        result = step(multi, &wishes, &running, deadline);
    if (result == 0) {
        int left = 0;
        const CURLMsg *const message = curl_multi_info_read(multi, &left);
        *outcome = message ? message->data.result : CURLE_FAILED_INIT;
    }
    curl_multi_remove_handle(multi, easy);
    curl_multi_cleanup(multi);
    return result;
}
