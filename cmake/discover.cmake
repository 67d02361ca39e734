# twill_discover(<files variable> <folders variable> <pattern>...)
#
# Finds the files at or below the current folder that match a pattern. A folder with a
# CMakeLists.txt of its own looks after itself: its files are left out, and it is listed in
# <folders variable> for the caller to add. All paths are relative to the current folder.
function(twill_discover files_variable folders_variable)
    set(here ${CMAKE_CURRENT_SOURCE_DIR})
    file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${here} ${ARGN})
    file(GLOB_RECURSE folders CONFIGURE_DEPENDS RELATIVE ${here} CMakeLists.txt)
    list(REMOVE_ITEM folders CMakeLists.txt)
    list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
    foreach(folder IN LISTS folders)
        list(FILTER files EXCLUDE REGEX "^${folder}/")
        list(FILTER folders EXCLUDE REGEX "^${folder}/")
    endforeach()
    set(${files_variable} ${files} PARENT_SCOPE)
    set(${folders_variable} ${folders} PARENT_SCOPE)
endfunction()
