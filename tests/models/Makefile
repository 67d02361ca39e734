# Builds the models, for ./dev models and ./dev mutate. Run it from the root of the tree:
#
#     make -f tests/models/Makefile [OUT=build/models] [build/models/NAME_model]
#
# The checked code needs gcc and flags of its own, which is why this is not part of the CMake build.

OUT ?= build/models
HERE := tests/models
CACHE := $(shell command -v ccache)

# The checker's stand-ins take the place of the files that deal with the host.
REPLACED := $(addprefix src/, os/backoff.c os/cgroup.c os/clock.c os/cpus.c os/exceptions.c os/namespaces.c \
    os/pages.c os/thread.c os/thread_attrs.c os/thread_state.c runtime/debug.c runtime/own_thread.c \
    core/sched/inherit.c core/sched/overflow.c)
CORE := $(filter-out $(REPLACED), $(wildcard $(patsubst %, src/%/*.c, os fiber core/sched core/wait sync sync/chan runtime))) \
    src/base/errors.c src/base/own_call.c src/bridge/table.c src/bridge/ties.c src/bridge/wakes.c
IO := $(filter-out %/uring.c %/adopt.c %/poll.c %/select.c %/signal.c %/transfer.c, \
    $(wildcard $(patsubst %, src/%/*.c, io io/reactor io/reactor/*)))
CHECKER := $(wildcard $(HERE)/checker/*.c $(HERE)/checker/*.cpp $(HERE)/stand_ins/*.c) \
    src/arch/$(shell uname -m).S
MODELS := $(patsubst $(HERE)/%.c, $(OUT)/%, $(wildcard $(HERE)/*_model.c))

FLAGS := -g1 -MMD -MP -fno-pie -D_GNU_SOURCE -U_FORTIFY_SOURCE -Wall -Wextra -Iinclude -Isrc \
    -fdebug-prefix-map=$(CURDIR)=.
# A function that keeps its frame is checked for uses of that frame after it has returned.
CHECKED := -std=c11 -O1 -fno-inline-functions-called-once -fsanitize=thread \
    -I$(HERE)/stand_ins -include base/atomic.h -Wno-maybe-uninitialized
WRAPPED := context_switch context_start wait_thread_self getsockopt poll

all: $(MODELS)

$(OUT)/%_model: $(OUT)/checked/$(HERE)/%_model.c.o $(CHECKER:%=$(OUT)/plain/%.o) $(OUT)/core.a
	g++ -no-pie $(WRAPPED:%=-Wl,--wrap=%) -o $@ $(filter %.o, $^) $(OUT)/core.a

# Only these two have the I/O layer.
$(OUT)/readiness_model $(OUT)/sockets_model: $(IO:%=$(OUT)/checked/%.o)

# In these each fiber has a thread in place of a worker.
LONE := $(OUT)/readiness_model $(OUT)/timeout_model
$(LONE): $(OUT)/plain/$(HERE)/stand_ins/lone_fibers/lone_fibers.c.o
$(LONE): WRAPPED += switch_to_slow fiber_wake_slow

$(OUT)/core.a: $(CORE:%=$(OUT)/checked/%.o)
	rm -f $@ && ar rc $@ $^

$(OUT)/checked/%.c.o: %.c $(HERE)/Makefile
	mkdir -p $(@D) && $(CACHE) gcc $(CHECKED) $(FLAGS) -c -o $@ $<

$(OUT)/plain/%.c.o: %.c $(HERE)/Makefile
	mkdir -p $(@D) && $(CACHE) gcc -std=c11 -O2 $(FLAGS) -c -o $@ $<

$(OUT)/plain/%.cpp.o: %.cpp $(HERE)/Makefile
	mkdir -p $(@D) && $(CACHE) g++ -std=c++14 -O2 $(FLAGS) -c -o $@ $<

$(OUT)/plain/%.S.o: %.S $(HERE)/Makefile
	mkdir -p $(@D) && gcc $(FLAGS) -c -o $@ $<

.PHONY: all
.SECONDARY:
.SILENT:
.DELETE_ON_ERROR:
-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
