# Debian's modules are for its own Python, which need not be the first on PATH.
find_program(TWILL_SYSTEM_PYTHON python3 HINTS /usr/bin)
if(NOT TARGET example_web OR NOT TWILL_SYSTEM_PYTHON)
    twill_add_skipped(examples/web "it needs libtwill-http, jansson and Python")
    return()
endif()
# browser_test.py is for ./dev browser.
twill_add_check(examples/web LABELS native EACH_BACKEND
    COMMAND ${TWILL_SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/web_test.py)
