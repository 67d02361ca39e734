# A user's project. It fetches twill if given TWILL_URL, and otherwise finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(TWILL_URL)
    set(BUILD_TESTING ON) # this project's own, which twill must not take as meant for it
    include(FetchContent)
    FetchContent_Declare(twill GIT_REPOSITORY ${TWILL_URL} GIT_TAG main)
    FetchContent_MakeAvailable(twill)
    if(TARGET examples OR TARGET twill_internals OR TARGET twill_bench)
        message(FATAL_ERROR "twill brought more than its libraries")
    endif()
else()
    find_package(twill 0.1 REQUIRED COMPONENTS ${ADDONS})
endif()

get_target_property(flags twill::twill INTERFACE_COMPILE_OPTIONS)
if(NOT flags MATCHES "-fstack-clash-protection")
    message(FATAL_ERROR "twill::twill does not ask for stack probes")
endif()

function(add_programs linkage suffix)
    add_executable(server_${linkage} server.c)
    target_link_libraries(server_${linkage} PRIVATE twill::twill${suffix})
    foreach(addon IN LISTS ADDONS)
        add_executable(${addon}_${linkage} ${addon}.c)
        target_link_libraries(${addon}_${linkage} PRIVATE twill::${addon}${suffix})
    endforeach()
endfunction()

add_programs(shared "")
add_programs(static _static)

add_library(sleeper SHARED sleeper.c)
add_executable(interposed interposed.c)
target_link_libraries(interposed PRIVATE -Wl,--as-needed twill::libc sleeper)
