# The same C++ code, reaching the process in each way that it can.

twill_add_test(fiber/exceptions exceptions_test.c handlers.cpp)

# A sanitizer brings a C++ runtime of its own.
if(TWILL_SANITIZE)
    return()
endif()

twill_add_test(fiber/static_exceptions exceptions_test.c handlers.cpp PUBLIC_API)
target_link_options(fiber_static_exceptions_test PRIVATE -static-libstdc++)

add_library(fiber_plugin MODULE handlers.cpp)
add_library(fiber_plugin_with_runtime MODULE handlers.cpp)
target_link_options(fiber_plugin_with_runtime PRIVATE -static-libstdc++)

twill_add_test(fiber/loaded_exceptions loaded_test.c PUBLIC_API)
add_dependencies(fiber_loaded_exceptions_test fiber_plugin fiber_plugin_with_runtime)
target_compile_definitions(fiber_loaded_exceptions_test PRIVATE
    PLUGIN="$<TARGET_FILE:fiber_plugin>"
    PLUGIN_WITH_RUNTIME="$<TARGET_FILE:fiber_plugin_with_runtime>")
