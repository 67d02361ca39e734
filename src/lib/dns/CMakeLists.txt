twill_add_addon(dns NEEDS "libcares >= 1.16" DESCRIPTION "Name lookups for twill, on c-ares")
if(NOT TWILL_HAVE_DNS)
    return()
endif()

# Later versions of c-ares cut every timeout to 5 s, unless an option that the earlier ones lack
# says otherwise. They also deprecate the only calls for a single query that all versions have.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${TWILL_DNS_INCLUDE_DIRS})
set(CMAKE_REQUIRED_QUIET ON)
check_symbol_exists(ARES_OPT_MAXTIMEOUTMS "sys/select.h;ares.h" TWILL_CARES_CAPS_TIMEOUTS)
if(TWILL_CARES_CAPS_TIMEOUTS)
    set(cap TIMEOUT_CAP_OPTION=ARES_OPT_MAXTIMEOUTMS TIMEOUT_CAP_FIELD=.maxtimeout=MAX_TIMEOUT_MS)
else()
    set(cap TIMEOUT_CAP_OPTION=0 TIMEOUT_CAP_FIELD=)
endif()
target_compile_definitions(twill-dns_objects PRIVATE ${cap} CARES_NO_DEPRECATED)
