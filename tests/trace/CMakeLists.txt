twill_add_test(trace/stats stats_test.c)
twill_add_check(trace/trace LABELS native
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/trace_check.py $<TARGET_FILE:inspect_subject>)
