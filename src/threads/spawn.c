#include "threads/spawn.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/compiler.h"

/* The main thread's CPUs count too, since the caller may be a thread that was pinned to one. */
static bool allowed_cpus(cpu_set_t *cpus) {
    cpu_set_t of_main;
    if (sched_getaffinity(0, sizeof *cpus, cpus) != 0) {
        return false;
    }
    if (sched_getaffinity(getpid(), sizeof of_main, &of_main) == 0) {
        CPU_OR(cpus, cpus, &of_main);
    }
    return true;
}

unsigned rt_allowed_cpu_count(void) {
    cpu_set_t cpus;
    long count = allowed_cpus(&cpus) ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)RT_MAX(count, 1);
}

int rt_thread_start(void *(*run)(void *), void *argument) {
    /* A fault in a kernel must still reach the program's handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < RT_COUNT(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!error) {
        pthread_detach(thread);
    }
    return error;
}

void rt_thread_settle(const char *name) {
    prctl(PR_SET_NAME, name);
    cpu_set_t cpus;
    if (allowed_cpus(&cpus)) {
        sched_setaffinity(0, sizeof cpus, &cpus);
    }
}

bool rt_thread_ban(pid_t thread, int cpu, cpu_set_t *previous) {
    if (cpu < 0 || sched_getaffinity(thread, sizeof *previous, previous) != 0) {
        return false;
    }
    cpu_set_t others = *previous;
    CPU_CLR(cpu, &others);
    return CPU_COUNT(&others) && sched_setaffinity(thread, sizeof others, &others) == 0;
}

void rt_thread_readmit(const cpu_set_t *previous) {
    sched_setaffinity(0, sizeof *previous, previous);
}
