#include "lib/http/date.h"

#include <string.h>

#include <twill.h>

#include "lib/http/memory.h"

#define LAST_SECOND_OF_9999 ((time_t)253402300799)

static void put_digits(char *text, size_t count, int number)
{
    for (; count > 0; number /= 10)
        text[--count] = (char)('0' + number % 10);
}

void date_format(char *text, time_t when)
{
    /* strftime would name the days and months as the locale does. */
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const time_t clamped = MIN(MAX(when, 0), LAST_SECOND_OF_9999);
    struct tm parts;
    gmtime_r(&clamped, &parts);
    static const char layout[DATE_LENGTH + 1] = "Www, dd Mmm yyyy hh:mm:ss GMT";
    memcpy(text, layout, DATE_LENGTH);
    memcpy(text, &days[3 * (size_t)parts.tm_wday], 3);
    put_digits(text + 5, 2, parts.tm_mday);
    memcpy(text + 8, &months[3 * (size_t)parts.tm_mon], 3);
    put_digits(text + 12, 4, parts.tm_year + 1900);
    put_digits(text + 17, 2, parts.tm_hour);
    put_digits(text + 20, 2, parts.tm_min);
    put_digits(text + 23, 2, parts.tm_sec);
}

/* Not inlined, since a caller that waits may keep the address of another thread's copy. */
__attribute__((noinline)) void date_format_now(char *text)
{
    static _Thread_local struct {
        time_t second;
        char text[DATE_LENGTH];
    } last __attribute__((tls_model("initial-exec"))) = {.second = -1};
    /* time is several times as fast, as it reads only the last tick. */
    const time_t now = twill_host_self() ? twill_wall_time() / TWILL_SEC : time(NULL);
    if (now != last.second) {
        char fresh[DATE_LENGTH];
        date_format(fresh, now);
        memcpy(last.text, fresh, DATE_LENGTH);
        last.second = now;
    }
    memcpy(text, last.text, DATE_LENGTH);
}
