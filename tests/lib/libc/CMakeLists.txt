# Each program here is linked as a user's would be. Those in `real` drive other people's libraries.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c *_test.cpp)
foreach(program IN LISTS programs)
    string(REGEX REPLACE "_test\\.[a-z]+$" "" name ${program})
    twill_add_test(lib/libc/${name} ${program} PUBLIC_API LIBRARIES twill::libc)
endforeach()

add_subdirectory(real)
