/* Calls on pipes and sockets differ from their system calls only as way_reference.c says. */
#include <fcntl.h>

#include "compare.h"
#include "support/test.h"

#define ON_ANY_LINK                                                                              \
    [CALL_READ] = 14, [CALL_READV] = 8, [CALL_WRITE] = 18, [CALL_WRITEV] = 10, [CALL_PREAD] = 1, \
    [CALL_PWRITE] = 1, [CALL_FSYNC] = 1, [CALL_TOGGLE_FLAG] = 2, [CALL_ADOPT_DUP] = 2,           \
    [CALL_CLOSE] = 3
#define ON_BYTES                                                                     \
    [CALL_TRANSFER] = 10, [CALL_LSEEK] = 2, [CALL_DROP_CACHE] = 1, [CALL_RELAY] = 1, \
    [CALL_FLOOD] = 1
#define ON_SOCKETS [CALL_RECVMSG] = 10, [CALL_SENDMSG] = 10

static const unsigned on_pipes[CALL_COUNT] = {
    ON_ANY_LINK, ON_BYTES, [CALL_RECVMSG] = 1, [CALL_SENDMSG] = 1, [CALL_SHUTDOWN] = 1};
static const unsigned on_fifos[CALL_COUNT] = {ON_ANY_LINK,
                                              ON_BYTES, [CALL_OPEN] = 4, [CALL_ADOPT] = 4};
static const unsigned on_streams[CALL_COUNT] = {ON_ANY_LINK, ON_BYTES,
                                                ON_SOCKETS, [CALL_SHUTDOWN] = 1};
static const unsigned on_messages[CALL_COUNT] = {
    ON_ANY_LINK, ON_SOCKETS, [CALL_SHUTDOWN] = 2, [CALL_TRANSFER] = 1};

/* Most of these plans go on with one end, or with ends that have been shut down. */
static const unsigned endings[CALL_COUNT] = {
    [CALL_READ] = 6,     [CALL_READV] = 2,         [CALL_RECVMSG] = 2,  [CALL_WRITE] = 5,
    [CALL_WRITEV] = 2,   [CALL_SENDMSG] = 2,       [CALL_TRANSFER] = 2, [CALL_CLOSE] = 2,
    [CALL_SHUTDOWN] = 1, [CALL_RESET_ON_CLOSE] = 1};
static const unsigned fifo_endings[CALL_COUNT] = {
    [CALL_READ] = 6, [CALL_WRITE] = 4, [CALL_CLOSE] = 4, [CALL_OPEN] = 2, [CALL_ADOPT] = 2};

static const char *const file[] = {"data", NULL};
static const char *const fifo[] = {"fifo", NULL};
static const char *const file_or_fifo[] = {"data", "fifo", NULL};

enum { FLAGS = O_NONBLOCK | O_DIRECT };

static const struct setting settings[] = {
    {"pipes", 10, on_pipes, file, .rare_flags = FLAGS, .link = LINK_PIPE},
    {"fifos", 10, on_fifos, file_or_fifo, .rare_flags = FLAGS, .link = LINK_FIFO},
    {"fifo_endings", 6, fifo_endings, fifo, .rare_flags = FLAGS, .link = LINK_FIFO},
    {"unix_streams", 10, on_streams, file, .rare_flags = FLAGS, .link = LINK_UNIX_STREAM},
    {"unix_endings", 6, endings, file, .link = LINK_UNIX_STREAM},
    {"unix_seqpackets", 8, on_messages, file, .link = LINK_UNIX_SEQPACKET},
    {"unix_datagrams", 8, on_messages, file, .link = LINK_UNIX_DATAGRAM},
    {"tcp", 6, on_streams, file, .rare_flags = FLAGS, .link = LINK_TCP},
    {"tcp_endings", 8, endings, file, .link = LINK_TCP},
    {"udp", 8, on_messages, file, .link = LINK_UDP},
};

int main(void)
{
    return compare_all(__FILE__, settings, COUNT_OF(settings));
}
