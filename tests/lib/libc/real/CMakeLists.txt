# Each library is optional, so that a build for another processor can do without.

# add_library_test(<name> <source> <pkg-config module> [<library>...])
function(add_library_test name source module)
    pkg_check_modules(REAL_${module} QUIET IMPORTED_TARGET ${module})
    if(REAL_${module}_FOUND)
        twill_add_test(lib/libc/real/${name} ${source} PUBLIC_API
            LIBRARIES ${ARGN} PkgConfig::REAL_${module})
    else()
        twill_add_skipped(lib/libc/real/${name} "it needs ${module}")
    endif()
endfunction()

add_library_test(hiredis hiredis_test.c hiredis twill::libc)
add_library_test(libcurl libcurl_test.c libcurl twill::libc)
add_library_test(libpq libpq_test.c libpq twill::libc)
add_library_test(sqlite sqlite_test.c sqlite3 twill::libc)

if(TWILL_SANITIZE OR CMAKE_C_FLAGS MATCHES "-fsanitize")
    foreach(name collector collector_alone)
        twill_add_skipped(lib/libc/real/${name} "a sanitizer hides locals and delays signals")
    endforeach()
    twill_add_skipped(lib/libc/real/allocator "a sanitizer has an allocator of its own")
    return()
endif()

add_library_test(collector collector_test.c bdw-gc twill::libc)
add_library_test(collector_alone collector_test.c bdw-gc)

find_library(TWILL_JEMALLOC libjemalloc.so.2)
if(NOT TWILL_JEMALLOC OR CMAKE_CROSSCOMPILING)
    twill_add_skipped(lib/libc/real/allocator "it needs jemalloc, on the host")
    return()
endif()
twill_add_test(lib/libc/real/allocator allocator_test.c PUBLIC_API
    LIBRARIES twill::libc ${CMAKE_DL_LIBS})
if(TEST lib/libc/real/allocator)
    # With one arena, the threads contend for its locks.
    set_property(TEST lib/libc/real/allocator APPEND PROPERTY ENVIRONMENT
        LD_PRELOAD=${TWILL_JEMALLOC} MALLOC_CONF=narenas:1,background_thread:true)
endif()
