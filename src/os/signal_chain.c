#include "os/signal_chain.h"

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void signal_chain_install(struct signal_chain *chain, int signal_number,
                          void (*handler)(int, siginfo_t *, void *))
{
    (void)sigaction(signal_number, NULL, &chain->earlier);
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (has_handler(&chain->earlier)) {
        /* The kernel applies these for us. SA_RESETHAND would remove our handler too. */
        action.sa_flags |= chain->earlier.sa_flags & (SA_NODEFER | SA_RESTART);
        action.sa_mask = chain->earlier.sa_mask;
    } else {
        action.sa_flags |= SA_RESTART;
        sigemptyset(&action.sa_mask);
    }
    (void)sigaction(signal_number, &action, NULL);
}

/* The process ends when the handler has returned, so that a core file shows the real place. */
static void take_default_action(int signal_number, const siginfo_t *info)
{
    (void)signal(signal_number, SIG_DFL);
    /* A bad access happens again by itself, and then the core file has its address too. */
    if (signal_number == SIGSEGV && (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR))
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    (void)pthread_sigmask(SIG_BLOCK, &only, NULL);
    (void)raise(signal_number);
}

void signal_chain_pass_on(struct signal_chain *chain, int signal_number, siginfo_t *info,
                          void *context)
{
    const struct sigaction *const earlier = &chain->earlier;
    /* A signal that was sent can be ignored, but a fault cannot. */
    if (earlier->sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    const bool is_one_shot = (unsigned)earlier->sa_flags & SA_RESETHAND;
    if (!has_handler(earlier) || (is_one_shot && exchange(&chain->used, true, RELAXED)))
        take_default_action(signal_number, info);
    else if (earlier->sa_flags & SA_SIGINFO)
        earlier->sa_sigaction(signal_number, info, context);
    else
        earlier->sa_handler(signal_number);
}
