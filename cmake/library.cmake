# The libraries that users link: the core and its add-ons, each shared and static.

# twill_add_objects(<target> <source>...): library code, compiled as it is shipped.
function(twill_add_objects target)
    add_library(${target} OBJECT ${ARGN})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_include_directories(${target} PUBLIC ${twill_SOURCE_DIR}/include ${twill_SOURCE_DIR}/src)
    target_compile_options(${target}
        PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:${TWILL_PUBLIC_FLAGS}>"
        PRIVATE "$<$<COMPILE_LANGUAGE:C>:-fno-semantic-interposition;-fno-plt>"
        "$<$<COMPILE_LANGUAGE:C>:${TWILL_STRICT_WARNINGS}>")
    target_link_libraries(${target} PUBLIC Threads::Threads)
endfunction()

# twill_add_library(<file name> <export name> DESCRIPTION <text> SOURCES <source>... [USES <name>])
#
# Makes lib<file name>.so and .a as the targets twill::<export name> and twill::<export name>_static,
# and the pkg-config module <file name>. USES names what twill_find_optional found.
function(twill_add_library name export_name)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "DESCRIPTION;USES" "SOURCES")
    set(merged ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    twill_add_objects(${name}_objects ${arg_SOURCES})
    if(TWILL_CHECKS)
        target_compile_definitions(${name}_objects PRIVATE TWILL_CHECKS)
    endif()
    twill_compile_for_merge(${name}_objects)

    # In the debug and sanitizer builds, the tests' objects are the same code, so it is compiled once.
    set(objects ${name}_objects)
    if(name STREQUAL "twill" AND TWILL_BUILD_TESTS AND TWILL_CHECKS
            AND NOT TWILL_USE_LTO AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
        set_target_properties(${objects} PROPERTIES EXCLUDE_FROM_ALL ON)
        set(objects twill_internals)
    endif()
    twill_partial_link(${name}_objects_merged ${merged} ${objects})

    add_library(${name} SHARED ${merged})
    add_library(${name}_static STATIC ${merged})
    foreach(suffix "" _static)
        set(target ${name}${suffix})
        add_library(twill::${export_name}${suffix} ALIAS ${target})
        add_dependencies(${target} ${name}_objects_merged)
        set_target_properties(${target} PROPERTIES
            OUTPUT_NAME ${name} EXPORT_NAME ${export_name}${suffix} LINKER_LANGUAGE C
            ARCHIVE_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/lib
            LIBRARY_OUTPUT_DIRECTORY ${twill_BINARY_DIR}/lib)
        target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${twill_SOURCE_DIR}/include>)
        target_compile_options(${target} INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${TWILL_PUBLIC_FLAGS}>")
        target_link_libraries(${target} PUBLIC Threads::Threads)
    endforeach()
    if(arg_USES)
        foreach(target ${name}_objects ${name} ${name}_static)
            target_link_libraries(${target} PRIVATE PkgConfig::TWILL_${arg_USES})
        endforeach()
        set_property(GLOBAL APPEND PROPERTY TWILL_DEPENDENCIES ${arg_USES})
    endif()

    # Binding at load keeps the dynamic linker, with its large frames, off the fibers' stacks.
    # It is never unloaded, since its signal handler and its threads may still run its code.
    set(version_script ${twill_SOURCE_DIR}/cmake/twill.map)
    target_link_options(${name} PRIVATE
        LINKER:--version-script=${version_script} LINKER:-Bsymbolic-functions
        LINKER:-z,relro,-z,now,-z,nodelete)
    set_target_properties(${name} PROPERTIES
        VERSION ${twill_VERSION} SOVERSION ${twill_VERSION_MAJOR} LINK_DEPENDS ${version_script}
        TWILL_DESCRIPTION "${arg_DESCRIPTION}" TWILL_USES "${arg_USES}")
    set_property(GLOBAL APPEND PROPERTY TWILL_LIBRARIES ${name})
endfunction()

# twill_add_addon(<name> NEEDS <pkg-config module>... [ADDONS <name>...] DESCRIPTION <text>)
#
# Makes libtwill-<name> from the sources below the current folder if the modules and the other add-ons
# are there, and nothing if not. Other folders can ask with if(TARGET twill::<name>). Its headers are
# <twill/<name>*.h>.
function(twill_add_addon name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION" "NEEDS;ADDONS")
    string(TOUPPER ${name} key)
    foreach(addon IN LISTS arg_ADDONS)
        if(TARGET twill::${addon})
            continue()
        elseif(TWILL_WITH_${key} AND NOT TWILL_WITH_${key} STREQUAL "AUTO")
            message(FATAL_ERROR "TWILL_WITH_${key} is on, but libtwill-${addon} is not built")
        endif()
        set(TWILL_WITH_${key} OFF)
    endforeach()
    twill_find_optional(${key} "${arg_NEEDS}")
    if(NOT TWILL_HAVE_${key})
        set_property(GLOBAL APPEND PROPERTY TWILL_ABSENT_ADDONS ${name})
        return()
    endif()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    twill_add_library(twill-${name} ${name}
        DESCRIPTION "${arg_DESCRIPTION}" SOURCES ${sources} USES ${key})
    target_link_libraries(twill-${name} PUBLIC twill)
    target_link_libraries(twill-${name}_static PUBLIC twill_static)
    foreach(addon IN LISTS arg_ADDONS)
        target_link_libraries(twill-${name} PUBLIC twill-${addon})
        target_link_libraries(twill-${name}_static PUBLIC twill-${addon}_static)
    endforeach()
    set_target_properties(twill-${name} PROPERTIES TWILL_ADDONS "${arg_ADDONS}")
    # A program's own run path does not serve its libraries' needs.
    set_property(TARGET twill-${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endfunction()
