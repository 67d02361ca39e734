# ./dev fuzz builds and runs these with clang's libFuzzer. Here they are only compiled, so that they
# keep up with the code that they test.

add_library(twill_fuzz_targets OBJECT address.c form.c http1.c http_support.c kv.c websocket.c)
target_include_directories(twill_fuzz_targets PRIVATE ../../include ../../src ../../examples)
