# Every NAME.c, NAME.cpp and NAME/ here is a program. A folder that needs other libraries has its own
# CMakeLists.txt: see cmake/programs.cmake.

add_custom_target(examples)

twill_discover(sources folders *.c *.cpp)
list(TRANSFORM sources REPLACE "[./].*" "" OUTPUT_VARIABLE names)
list(REMOVE_DUPLICATES names)

foreach(name IN LISTS names)
    set(own_sources ${sources})
    list(FILTER own_sources INCLUDE REGEX "^${name}[./]")
    twill_add_example(${name} ${own_sources})
endforeach()

foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
endforeach()
