#include "lib/http/date.h"

#include <stdio.h>
#include <string.h>

#include "lib/http/memory.h"

#define LAST_SECOND_OF_9999 ((time_t)253402300799)

void date_format(char *text, time_t when)
{
    /* strftime would name the days and months as the locale does. */
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    const time_t clamped = MIN(MAX(when, 0), LAST_SECOND_OF_9999);
    struct tm parts;
    gmtime_r(&clamped, &parts);
    char whole[80];
    (void)snprintf(whole, sizeof whole, "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT",
                   &days[3 * (size_t)parts.tm_wday], parts.tm_mday,
                   &months[3 * (size_t)parts.tm_mon], parts.tm_year + 1900, parts.tm_hour,
                   parts.tm_min, parts.tm_sec);
    memcpy(text, whole, DATE_LENGTH);
}

/* Not inlined, since a caller that waits may keep the address of another thread's copy. */
__attribute__((noinline)) void date_format_now(char *text)
{
    static _Thread_local struct {
        time_t second;
        char text[DATE_LENGTH];
    } last = {.second = -1};
    const time_t now = time(NULL);
    if (now != last.second) {
        char fresh[DATE_LENGTH];
        date_format(fresh, now);
        memcpy(last.text, fresh, DATE_LENGTH);
        last.second = now;
    }
    memcpy(text, last.text, DATE_LENGTH);
}
