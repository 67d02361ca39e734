/*
 * An ordinary threaded program that embeds a one-worker runtime as an executor.
 *
 * Only the executor's fibers touch the account, and they switch only where they wait, so it needs
 * no lock. The threads post what needs no answer, and call for what does. Both start in the order
 * they were sent, so a thread's withdrawals come after its own deposits.
 */
#include <pthread.h>
#include <stdio.h>

#include <twill.h>

enum { THREADS = 4, DEPOSITS = 1000, WITHDRAWALS = 100 };

struct account {
    int balance;
};

struct customer {
    pthread_t thread;
    twill_runtime *executor;
    struct account *account;
    int result;
};

static int deposit(void *arg)
{
    struct account *account = arg;
    account->balance++;
    return 0;
}

static int withdraw(void *arg)
{
    struct account *account = arg;
    if (account->balance == 0)
        return -EDQUOT;
    account->balance--;
    return 0;
}

static int read_balance(void *arg)
{
    const struct account *account = arg;
    return account->balance;
}

static void *do_business(void *arg)
{
    struct customer *customer = arg;
    int result = 0;
    for (int i = 0; i < DEPOSITS && result == 0; i++)
        result = twill_post(customer->executor, deposit, customer->account, TWILL_FOREVER);
    for (int i = 0; i < WITHDRAWALS && result == 0; i++)
        result = twill_call(customer->executor, withdraw, customer->account);
    customer->result = result;
    return NULL;
}

static int serve_customers(twill_runtime *executor, struct account *account)
{
    struct customer customers[THREADS];
    int started = 0;
    int result = 0;
    for (; started < THREADS; started++) {
        struct customer *customer = &customers[started];
        *customer = (struct customer){.executor = executor, .account = account};
        result = -pthread_create(&customer->thread, NULL, do_business, customer);
        if (result < 0)
            break;
    }
    for (int i = 0; i < started; i++) {
        pthread_join(customers[i].thread, NULL);
        if (result == 0)
            result = customers[i].result;
    }
    return result;
}

int main(void)
{
    struct account account = {0};
    twill_runtime *executor = NULL;

    /* A short queue makes the threads wait when they outrun the executor. */
    int result = twill_runtime_new(&executor, TWILL_OPTIONS(.workers = 1, .queue_capacity = 64));
    if (result == 0) {
        result = serve_customers(executor, &account);
        if (result == 0)
            result = twill_call(executor, read_balance, &account);
        twill_runtime_drain(executor, TWILL_FOREVER);
        twill_runtime_free(executor);
    }
    if (result < 0) {
        fprintf(stderr, "executor: %s\n", twill_strerror(result));
        return 1;
    }
    printf("balance: %d\n", result);
    return 0;
}
