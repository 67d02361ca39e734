/* Every lookup here names the test's own server, so the system's are never asked. */
#include <arpa/inet.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <twill/dns.h>

#include "name_server.h"

#define PATIENT TWILL_DNS_OPTIONS(.servers = server.address, .timeout = 600 * TWILL_SEC)

static struct name_server server;

/* Returns the addresses between spaces, or the error's text. */
static const char *look_up(const char *name, size_t room, const twill_dns_options *options)
{
    static char text[4096];
    struct sockaddr_storage found[128];
    errno = EDOM;
    const int count = twill_dns_lookup(name, found, room, options, TWILL_FOREVER);
    CHECK_EQ(errno, EDOM);
    text[0] = '\0';
    for (int i = 0; i < count; i++) {
        const void *address = found[i].ss_family == AF_INET
                                  ? (void *)&((struct sockaddr_in *)&found[i])->sin_addr
                                  : (void *)&((struct sockaddr_in6 *)&found[i])->sin6_addr;
        char one[INET6_ADDRSTRLEN];
        CHECK(inet_ntop(found[i].ss_family, address, one, sizeof one));
        sprintf(strchr(text, 0), "%s%s", i ? " " : "", one);
    }
    return count < 0 ? twill_strerror(count) : text;
}

static void each_kind_of_answer_gives_its_result(void)
{
    name_server_start(&server);
    CHECK_TEXT(look_up("both.test", 8, PATIENT), "::1 127.0.0.1");
    CHECK_TEXT(look_up("both.test.", 1, PATIENT), "::1");
    CHECK_TEXT(look_up("four.test", 8, PATIENT), "127.0.0.1");
    CHECK_TEXT(look_up("half.test", 8, PATIENT), "127.0.0.1");
    CHECK_TEXT(look_up("missing.test", 8, PATIENT), twill_strerror(ENXIO));
    CHECK_TEXT(look_up("broken.test", 8, PATIENT), twill_strerror(EAGAIN));
    name_server_stop(&server);
}

static void both_families_come_from_one_name_of_the_search_list(void)
{
    const char *const other = "::2 127.0.0.2";
    const char *const failure = twill_strerror(EAGAIN);
    const char *const cases[][2] = {
        {"host.x-ae", "127.0.0.1"}, {"host.x-an", "127.0.0.1"}, {"host.x-af", "127.0.0.1"},
        {"host.x-as", "127.0.0.1"}, {"host.x-ea", "::1"},       {"host.x-na", "::1"},
        {"host.x-fa", "::1"},       {"host.x-sa", "::1"},       {"host.x-ee", other},
        {"host.x-en", other},       {"host.x-nn", other},       {"host.x-nf", other},
        {"host.x-ns", other},       {"host.x-fe", failure},     {"host.x-fn", failure},
        {"host.x-ef", failure},     {"host.x-ff", failure},
    };
    CHECK_OK(setenv("LOCALDOMAIN", "other.test", 1));
    name_server_start(&server);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i][0]);
        CHECK_TEXT(look_up(cases[i][0], 8, PATIENT), cases[i][1]);
    }
    const twill_dns_options *const hasty =
        TWILL_DNS_OPTIONS(.servers = server.address, .timeout = 20 * TWILL_MS, .tries = 1);
    CHECK_TEXT(look_up("host.x-se", 8, hasty), failure);
    name_server_stop(&server);
    CHECK_OK(setenv("LOCALDOMAIN", "", 1));
}

static void the_dots_in_a_name_decide_the_order_of_the_search(void)
{
    CHECK_OK(setenv("LOCALDOMAIN", ". not..valid x-nn other.test", 1));
    name_server_start(&server);
    CHECK_TEXT(look_up("four.test", 8, PATIENT), "127.0.0.1");
    CHECK_TEXT(look_up("four", 8, PATIENT), "::2 127.0.0.2");
    CHECK_TEXT(look_up("missing.", 8, PATIENT), twill_strerror(ENXIO));
    CHECK_OK(setenv("RES_OPTIONS", "ndots:0", 1));
    CHECK_TEXT(look_up("four", 8, PATIENT), "127.0.0.1");
    CHECK_TEXT(look_up("broken", 8, PATIENT), "::2 127.0.0.2");
    CHECK_OK(setenv("RES_OPTIONS", "ndots:1", 1));
    name_server_stop(&server);
    CHECK_OK(setenv("LOCALDOMAIN", "", 1));
}

static void write_file(const char *path, const char *text)
{
    FILE *const file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0);
    CHECK_OK(fclose(file));
}

static void look_up_by_the_files(void)
{
    name_server_start(&server);
    CHECK_TEXT(look_up("both.test", 8, PATIENT), "127.0.0.7 127.0.0.8");
    CHECK_TEXT(look_up("four.test", 8, PATIENT), "::7");
    CHECK_TEXT(look_up("many", 8, PATIENT), "::7 127.0.0.7 ::8 127.0.0.8 127.0.0.9");
    CHECK_TEXT(look_up("many", 3, PATIENT), "::7 127.0.0.7 ::8");
    CHECK_TEXT(look_up("app.localhost", 8, PATIENT), "::1 127.0.0.1");
    CHECK_TEXT(look_up("hidden.onion", 8, PATIENT), twill_strerror(ENXIO));
    CHECK_EQ(atomic_load(&server.queries), 0);
    CHECK_TEXT(look_up("large.test", 8, PATIENT), "::2 127.0.0.2");
    CHECK_TEXT(look_up("both.far.test", 8, PATIENT), "::1 127.0.0.1");
    name_server_stop(&server);
}

enum { NO_NAMESPACE = 77 };

static bool map_to_root(const char *path, unsigned id)
{
    FILE *const file = fopen(path, "we");
    return file && fprintf(file, "0 %u 1", id) > 0 && fclose(file) == 0;
}

static void look_up_with_a_private_etc(void)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || !map_to_root("/proc/self/uid_map", user) ||
        mount("none", "/etc", "tmpfs", 0, NULL) != 0)
        _exit(NO_NAMESPACE);
    write_file("/proc/self/setgroups", "deny");
    CHECK(map_to_root("/proc/self/gid_map", group));
    write_file("/etc/hosts", "127.0.0.7 many Both.Test # large.test\n\n127.0.0.8\tboth.test many\n"
                             "nonsense many\n127.0.0.9 many\n::7 four.test many\n::8 many");
    write_file("/etc/resolv.conf", "nameserver 127.0.0.1\ndomain x-aa\nsearch other.test\n"
                                   "; search x-aa\noptions attempts:2 ndots:2\n");
    CHECK_OK(unsetenv("LOCALDOMAIN"));
    CHECK_OK(unsetenv("RES_OPTIONS"));
    run_in_runtime(look_up_by_the_files, TWILL_OPTIONS(.workers = 1));
}

static void the_hosts_file_ends_the_search_and_resolv_conf_steers_it(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer's thread rules out a user namespace");
    /* So would the watchdog of test_fork. */
    const pid_t child = fork();
    if (child == 0) {
        CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
        look_up_with_a_private_etc();
        _exit(0);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    SKIP_IF(WIFEXITED(status) && WEXITSTATUS(status) == NO_NAMESPACE, "it needs a user namespace");
    CHECK_EQ(status, 0);
}

static void a_numeric_name_needs_no_server(void)
{
    name_server_start(&server);
    CHECK_TEXT(look_up("127.0.0.9", 8, PATIENT), "127.0.0.9");
    CHECK_TEXT(look_up("::1", 8, PATIENT), "::1");
    CHECK_EQ(atomic_load(&server.queries), 0);
    name_server_stop(&server);
}

static void a_truncated_answer_is_fetched_again_over_tcp(void)
{
    name_server_start(&server);
    const char *found = look_up("large.test", 128, PATIENT);
    CHECK_CONTAINS(found, "127.0.0.1 127.0.0.2 ");
    CHECK_CONTAINS(found, " 127.0.0.99 127.0.0.100");
    CHECK_GE(atomic_load(&server.tcp_queries), 1);
    name_server_stop(&server);
}

static void a_lost_query_is_repeated_and_no_usable_answer_is_a_passing_failure(void)
{
    name_server_start(&server);
    twill_dns_options *hasty =
        TWILL_DNS_OPTIONS(.servers = server.address, .timeout = 20 * TWILL_MS, .tries = 12);
    CHECK_TEXT(look_up("lossy.test", 8, hasty), "127.0.0.1");
    hasty->tries = 2;
    CHECK_TEXT(look_up("silent.test", 8, hasty), twill_strerror(EAGAIN));
    CHECK_TEXT(look_up("cut.test", 8, hasty), twill_strerror(EAGAIN));
    name_server_stop(&server);
}

static int look_up_by(const char *name, twill_time deadline)
{
    struct sockaddr_storage found[2];
    return twill_dns_lookup(name, found, 2, PATIENT, deadline);
}

static int look_up_forever(void *name)
{
    return look_up_by(name, TWILL_FOREVER);
}

static void stop_lookups_every_way(void)
{
    name_server_start(&server);
    twill_fiber *fibers[20];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(look_up_forever, "silent.test");
    POLL_UNTIL(atomic_load(&server.queries) == 2 * COUNT_OF(fibers));
    CHECK_EQ(look_up_by("both.test", TWILL_FOREVER), 2);
    CHECK_EQ(look_up_by("silent.test", twill_after(10 * TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(look_up_by("silent.test", TWILL_NOWAIT), -ETIMEDOUT);
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        (i % 2 ? twill_cancel : twill_interrupt)(fibers[i]);
        CHECK_EQ(must_join(fibers[i]), i % 2 ? -ECANCELED : -EINTR);
    }
    name_server_stop(&server);
}

static void a_lookup_stops_for_its_deadline_or_cancellation_and_leaves_nothing(void)
{
    const int64_t descriptors = test_open_descriptors();
    run_in_runtime(stop_lookups_every_way, TWILL_OPTIONS(.workers = 1));
    run_in_runtime(stop_lookups_every_way, TWILL_OPTIONS(.workers = 4));
    CHECK_EQ(test_open_descriptors(), descriptors);
}

static void bad_names_and_options_are_refused(void)
{
    name_server_start(&server);
    char name[300] = "";
    CHECK_EQ(look_up_forever(name), -EINVAL);
    CHECK_EQ(look_up_forever(NULL), -EINVAL);
    CHECK_EQ(look_up_forever("a..test."), -EINVAL);
    CHECK_EQ(look_up_forever(memset(name, 'x', sizeof name - 1)), -EINVAL);
    CHECK_EQ(atomic_load(&server.queries), 0);
    CHECK_EQ(twill_dns_install(TWILL_DNS_OPTIONS(.servers = "")), -EINVAL);
    CHECK_EQ(twill_dns_install(TWILL_DNS_OPTIONS(.servers = "not an address")), -EINVAL);
    CHECK_EQ(twill_dns_install(TWILL_DNS_OPTIONS(.servers = name)), -EINVAL);
    CHECK_EQ(twill_dns_install(TWILL_DNS_OPTIONS(.servers = server.address, .tries = 17)), -EINVAL);
    name_server_stop(&server);
}

/* Returns the address that the connection reached. */
static const char *connect_to_both(const char *port)
{
    static char address[TWILL_ADDRESS_SIZE];
    sprintf(address, "both.test:%s", port);
    twill_io *io = dial(address);
    CHECK_OK(twill_io_peer_address(io, address, sizeof address));
    CHECK_OK(twill_close(io));
    return address;
}

static void connect_races_ipv6_and_ipv4(void)
{
    twill_io *v6 = NULL;
    SKIP_IF(twill_listen(&v6, "[::1]:0") < 0, "there is no IPv6 loopback");
    char v4_address[TWILL_ADDRESS_SIZE];
    char v6_address[TWILL_ADDRESS_SIZE];
    twill_io *v4 = NULL;
    do {
        CHECK_OK(twill_close(v6));
        CHECK_OK(twill_close(v4));
        v6 = NULL;
        v4 = listen_on_loopback(v4_address);
        sprintf(v6_address, "[::1]:%s", port_in(v4_address));
    } while (twill_listen(&v6, v6_address) < 0);
    const char *port = port_in(v4_address);
    name_server_start(&server);
    CHECK_OK(twill_dns_install(PATIENT));

    /* With no backlog, the connection that nobody accepts makes the listener ignore later ones. */
    CHECK_OK(listen(twill_io_fd(v6), 0));
    CHECK_TEXT(connect_to_both(port), v6_address);
    CHECK_OK(twill_select(&(twill_case){.io = v6, .op = TWILL_READABLE}, 1, TWILL_FOREVER));
    const twill_time start = twill_now();
    CHECK_TEXT(connect_to_both(port), v4_address);
    CHECK_GE(twill_now() - start, 250 * TWILL_MS);
    CHECK_OK(twill_close(v6));
    CHECK_TEXT(connect_to_both(port), v4_address);

    twill_io *io = NULL;
    CHECK_EQ(twill_connect(&io, "missing.test:1", TWILL_FOREVER), -ENXIO);
    CHECK_EQ(twill_connect(&io, "silent.test:1", twill_after(10 * TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(v4));
    name_server_stop(&server);
}

int main(void)
{
    /* The machine's search list must not count. */
    CHECK_OK(setenv("LOCALDOMAIN", "", 1));
    CHECK_OK(setenv("RES_OPTIONS", "ndots:1", 1));
    const struct test tests[] = {
        FIBER_TEST(each_kind_of_answer_gives_its_result, 1),
        FIBER_TEST(both_families_come_from_one_name_of_the_search_list, 1),
        FIBER_TEST(the_dots_in_a_name_decide_the_order_of_the_search, 1),
        TEST(the_hosts_file_ends_the_search_and_resolv_conf_steers_it),
        FIBER_TEST(a_numeric_name_needs_no_server, 1),
        FIBER_TEST(a_truncated_answer_is_fetched_again_over_tcp, 2),
        FIBER_TEST(a_lost_query_is_repeated_and_no_usable_answer_is_a_passing_failure, 1),
        TEST(a_lookup_stops_for_its_deadline_or_cancellation_and_leaves_nothing),
        FIBER_TEST(bad_names_and_options_are_refused, 1),
        FIBER_TEST(connect_races_ipv6_and_ipv4, 1),
    };
    return RUN_TESTS(tests);
}
