foreach(name classic_bugs datagram disk disk_crash explore hosts jobs network simulate tcp)
    twill_add_test(sim/${name} ${name}_test.c)
endforeach()
# The reports are checked for file names and lines, whatever the kind of build.
target_compile_options(sim_simulate_test PRIVATE -g)

if(TARGET examples)
    twill_add_test(sim/kv kv_test.c LIBRARIES kv_server)
endif()

twill_add_test(sim/disk_no_memory disk_no_memory_test.c)
target_link_options(sim_disk_no_memory_test PRIVATE LINKER:--wrap=memory_alloc)
