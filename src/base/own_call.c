#include "base/own_call.h"

#include "base/compiler.h"

/* Out of line, since a caller could keep its address across a switch. */
static _Thread_local volatile unsigned depth __attribute__((tls_model("initial-exec")));

NOINLINE void own_call_begin(void)
{
    depth++;
}

NOINLINE void own_call_end(void)
{
    depth--;
}

NOINLINE bool own_call_is_under_way(void)
{
    return depth > 0;
}
