# Merges a library's objects into one in which only twill_ symbols are global.
#
# An archive of ordinary objects would show every internal name to the program that links it. The
# merge is also where link-time optimization runs, so users get cross-file inlining as plain machine
# code, whichever compiler they use.

set(TWILL_PARTIAL_LINK ${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1} -r -nostdlib)
if(CMAKE_C_COMPILER_TARGET)
    list(APPEND TWILL_PARTIAL_LINK --target=${CMAKE_C_COMPILER_TARGET})
endif()

# Adds the flags to TWILL_PARTIAL_LINK if a trial merge with them gives machine code.
function(twill_try_partial_link result)
    set(probe ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/twill_partial_link)
    file(WRITE ${probe}.c "int probe(void) { return 0; }\n")
    execute_process(COMMAND ${TWILL_PARTIAL_LINK} ${ARGN} ${probe}.c -o ${probe}.o
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    set(${result} OFF PARENT_SCOPE)
    if(NOT failed)
        file(READ ${probe}.o magic LIMIT 4 HEX)
        if(magic STREQUAL "7f454c46")
            set(${result} ON PARENT_SCOPE)
            set(TWILL_PARTIAL_LINK ${TWILL_PARTIAL_LINK} ${ARGN} PARENT_SCOPE)
        endif()
    endif()
endfunction()

set(TWILL_USE_LTO OFF)
set(instrumented OFF)
if(TWILL_SANITIZE OR CMAKE_C_FLAGS MATCHES "-fsanitize|--coverage|-fprofile")
    set(instrumented ON)
endif()
if(TWILL_LTO STREQUAL "AUTO" AND (instrumented OR CMAKE_BUILD_TYPE STREQUAL "Debug"))
    # These builds are for finding faults, which inlining only obscures.
elseif(TWILL_LTO)
    # Code is generated during the merge, so that step needs the compiler's flags too.
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
    list(APPEND flags -O2 -fPIC -flto ${TWILL_PUBLIC_FLAGS})
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        twill_try_partial_link(TWILL_USE_LTO
            ${flags} -fno-plt -flto-partition=one -flinker-output=nolto-rel)
    else()
        twill_try_partial_link(TWILL_USE_LTO ${flags})
        if(NOT TWILL_USE_LTO)
            twill_try_partial_link(TWILL_USE_LTO ${flags} -fuse-ld=lld)
        endif()
    endif()
    if(NOT TWILL_USE_LTO AND NOT TWILL_LTO STREQUAL "AUTO")
        message(FATAL_ERROR "TWILL_LTO is on, but this toolchain cannot optimize a partial link")
    endif()
endif()

# Intel's cores from Skylake to Comet Lake decode a jump anew each time if it touches a 32-byte
# boundary, which makes the shortest paths up to a third slower. Other targets refuse these flags.
if(TWILL_USE_LTO AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    twill_try_partial_link(jumps_padded -Wa,-mbranches-within-32B-boundaries)
elseif(TWILL_USE_LTO AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    twill_try_partial_link(jumps_padded -Wl,-plugin-opt=-x86-branches-within-32B-boundaries)
endif()
message(STATUS "twill: inline across files: ${TWILL_USE_LTO}")

# A section group whose symbol has been made local could be dropped in favour of the program's own.
twill_try_partial_link(groups_dissolved -Wl,--force-group-allocation)

# twill_compile_for_merge(<object library>)
#
# The compiler's output has to suit the merge, whatever the enclosing project asks for.
function(twill_compile_for_merge objects)
    set_target_properties(${objects} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    target_compile_options(${objects} PRIVATE
        $<$<COMPILE_LANGUAGE:C>:$<IF:$<BOOL:${TWILL_USE_LTO}>,-flto,-fno-lto>>)
endfunction()

# twill_partial_link(<target> <output> <object library>)
function(twill_partial_link target output objects)
    add_custom_command(OUTPUT ${output}
        COMMAND ${TWILL_PARTIAL_LINK} -Wl,-z,noexecstack $<TARGET_OBJECTS:${objects}> -o ${output}.all
        COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=twill_* ${output}.all ${output}
        BYPRODUCTS ${output}.all
        DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
        COMMENT "Merging ${objects}"
        COMMAND_EXPAND_LISTS VERBATIM)
    # Both libraries use the output; without a target of its own, make would write it twice at once.
    add_custom_target(${target} DEPENDS ${output})
endfunction()
