#include "base/own_call.h"

#include "base/compiler.h"

_Thread_local volatile unsigned own_call_depth __attribute__((tls_model("initial-exec")));

NOINLINE void own_call_begin(void)
{
    own_call_depth++;
}

NOINLINE void own_call_end(void)
{
    own_call_depth--;
}
