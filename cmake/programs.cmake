# For the CMakeLists.txt files under examples/ and tests/.

# twill_add_example(<name> <source>... [LIBRARIES <library>...])
#
# Makes the target example_<name>: the program bin/<name> in the build folder. It is linked as
# a user's program would be, with the shared library.
function(twill_add_example name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES")
    add_executable(example_${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(example_${name} PRIVATE twill::twill ${arg_LIBRARIES})
    set_target_properties(example_${name} PROPERTIES
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/bin)
    add_dependencies(examples example_${name})
endfunction()

# twill_in_share(<variable> <name>): whether TWILL_TEST_SHARE includes this test.
function(twill_in_share variable name)
    set(${variable} ON PARENT_SCOPE)
    if(NOT TWILL_TEST_SHARE)
        return()
    elseif(NOT TWILL_TEST_SHARE MATCHES "^([1-9][0-9]*)/([1-9][0-9]*)$")
        message(FATAL_ERROR "TWILL_TEST_SHARE is ${TWILL_TEST_SHARE}, but should be like 2/6")
    endif()
    get_property(names GLOBAL PROPERTY TWILL_TEST_NAMES)
    list(APPEND names ${name})
    list(REMOVE_DUPLICATES names)
    set_property(GLOBAL PROPERTY TWILL_TEST_NAMES ${names})
    list(FIND names ${name} index)
    math(EXPR share "${index} % ${CMAKE_MATCH_2} + 1")
    if(NOT share EQUAL CMAKE_MATCH_1)
        set(${variable} OFF PARENT_SCOPE)
    endif()
endfunction()

# twill_add_check(<name> COMMAND <argument>... [EACH_BACKEND] [TIMEOUT_FACTOR <n>] [LABELS <label>...])
#
# Registers any command with ctest. It finds the example programs in $TWILL_EXAMPLES, and may exit
# with 77 to be skipped. EACH_BACKEND runs it as <name>:epoll and <name>:uring, with TWILL_BACKEND
# set. The label "native" keeps it from running under an emulator.
function(twill_add_check name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "EACH_BACKEND" "TIMEOUT_FACTOR" "COMMAND;LABELS")
    twill_in_share(wanted ${name})
    if(NOT wanted OR (CMAKE_CROSSCOMPILING AND "native" IN_LIST arg_LABELS))
        return()
    endif()
    set(timeout ${TWILL_TEST_TIMEOUT})
    if(arg_TIMEOUT_FACTOR)
        math(EXPR timeout "${timeout} * ${arg_TIMEOUT_FACTOR}")
    endif()
    set(runs ${name})
    if(arg_EACH_BACKEND)
        set(runs ${name}:epoll)
        # qemu-user has no io_uring.
        if(TWILL_HAVE_URING AND NOT CMAKE_CROSSCOMPILING)
            list(APPEND runs ${name}:uring)
        endif()
    endif()
    foreach(run IN LISTS runs)
        set(environment TWILL_EXAMPLES=${twill_BINARY_DIR}/bin)
        if(run MATCHES ":(epoll|uring)$")
            list(APPEND environment TWILL_BACKEND=${CMAKE_MATCH_1})
        endif()
        if(CMAKE_CROSSCOMPILING)
            list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
            list(APPEND environment "TWILL_EMULATOR=${emulator}")
        endif()
        add_test(NAME ${run} COMMAND ${arg_COMMAND})
        set_tests_properties(${run} PROPERTIES
            TIMEOUT ${timeout} SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}" LABELS "${arg_LABELS}")
        # Older sanitizers misjudge where a loaded library's thread-locals are: see docs/faults.md.
        set_tests_properties(${run} PROPERTIES
            ENVIRONMENT_MODIFICATION ASAN_OPTIONS=path_list_prepend:intercept_tls_get_addr=0)
    endforeach()
endfunction()

# twill_add_test(<folder>/<name> <source>... [PUBLIC_API] [LIBRARIES <library>...] [<check option>...])
#
# Makes the cmocka program <folder>_<name>_test, and registers it as twill_add_check does. It is
# linked with tests/support and the core's objects, so it can reach the internals. With PUBLIC_API it
# is linked with the shared library instead, as the tests of an add-on must be. Tests under
# examples/ get the macros TWILL_EXAMPLES_DIR and TWILL_EMULATOR, to run the programs with.
function(twill_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "PUBLIC_API;EACH_BACKEND" "TIMEOUT_FACTOR" "LIBRARIES;LABELS")
    string(REPLACE "/" "_" target ${name}_test)
    add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/tests)
    twill_in_share(wanted ${name})
    if(NOT wanted)
        set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
    set(core twill_internals)
    if(arg_PUBLIC_API)
        set(core twill::twill)
    endif()
    target_link_libraries(${target} PRIVATE twill_test_support ${arg_LIBRARIES} ${core})
    if(name MATCHES "^examples/" AND TARGET examples)
        add_dependencies(${target} examples)
        list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
        target_compile_definitions(${target} PRIVATE
            TWILL_EXAMPLES_DIR="${twill_BINARY_DIR}/bin" TWILL_EMULATOR="${emulator}")
    endif()
    set(options LABELS ${arg_LABELS})
    if(arg_EACH_BACKEND)
        list(APPEND options EACH_BACKEND)
    endif()
    if(arg_TIMEOUT_FACTOR)
        list(APPEND options TIMEOUT_FACTOR ${arg_TIMEOUT_FACTOR})
    endif()
    twill_add_check(${name} COMMAND ${target} ${options})
endfunction()

# twill_add_skipped(<name> <reason>): stands in for a test that this build cannot make.
function(twill_add_skipped name reason)
    twill_add_check(${name} COMMAND sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()
