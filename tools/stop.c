#include "tools/stop.h"

#include <signal.h>
#include <stdatomic.h>

#include "core/sync.h"

#define GRACE_SECONDS 10.0

static atomic_bool asked;
static _Atomic double noticed_at;

static void on_signal(int number) {
    asked = true;
}

void stop_on_signals(void) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction before,
            action = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        /* nohup means it. */
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

bool stop_is_asked(void) {
    return asked;
}

static bool is_asked(void *unused) {
    return asked;
}

static bool is_overdue(void *unused) {
    if (asked && noticed_at == 0)
        noticed_at = clock_now();
    return asked && clock_now() > noticed_at + GRACE_SECONDS;
}

const GiveUp stop_at_once = {is_asked}, stop_soon = {is_overdue};

bool stop_or_sleep_until(double time) {
    GiveUp before = future_swap_give_up(stop_at_once);
    future_sleep(time - clock_now(), NULL);
    future_swap_give_up(before);
    return !asked;
}
