# The core is every source below this folder, less those for another processor or an absent backend.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(foreign_arch aarch64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(foreign_arch x86_64)
else()
    message(FATAL_ERROR "twill runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

twill_discover(sources addons *.c *.S)
list(FILTER sources EXCLUDE REGEX "^arch/${foreign_arch}")

twill_find_optional(URING "liburing >= 2.3")
set(uses "")
if(TWILL_HAVE_URING)
    set(uses USES URING)
    list(REMOVE_ITEM sources io/reactor/uring/absent.c)
else()
    list(REMOVE_ITEM sources io/reactor/uring/uring.c)
endif()

twill_add_library(twill twill DESCRIPTION "${PROJECT_DESCRIPTION}" SOURCES ${sources} ${uses})

# The same code with its internal names still in reach, for the tests.
if(TWILL_BUILD_TESTS)
    twill_add_objects(twill_internals ${sources})
    set_target_properties(twill_internals PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    if(TWILL_HAVE_URING)
        target_link_libraries(twill_internals PUBLIC PkgConfig::TWILL_URING)
    endif()
endif()

# An add-on comes after those that it uses.
list(REMOVE_ITEM addons lib/http)
foreach(addon IN LISTS addons ITEMS lib/http)
    add_subdirectory(${addon})
endforeach()
