#include "threads/spawn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fork.h"

/* The margin is for thread-local data, a process's arguments, and the frames that lead to a task.
 */
enum { STACK_BYTES = 8 << 20, STACK_MARGIN = 512 << 10, MOST_RUNTIMES = 4 };

static cpu_set_t openmp_first_place, openmp_cpus;

typedef struct {
    const char *paths[MOST_RUNTIMES];
    size_t count;
} runtime_list;

/* Python loads libraries privately, and wheels rename them, so they are known by their files. */
static int list_openmp(struct dl_phdr_info *library, size_t size, void *argument) {
    (void)size;
    runtime_list *list = argument;
    const char *path = library->dlpi_name;
    if (strstr(path, "libgomp") || strstr(path, "libomp") || strstr(path, "libiomp")) {
        list->paths[list->count++] = path;
    }
    return list->count == MOST_RUNTIMES;
}

/* A runtime makes its places from the mask that the process started with, so they obey taskset. */
static void read_places(void *runtime) {
    int (*place_count)(void) = (int (*)(void))dlsym(runtime, "omp_get_num_places");
    int (*cpu_count)(int) = (int (*)(int))dlsym(runtime, "omp_get_place_num_procs");
    void (*list_cpus)(int, int *) = (void (*)(int, int *))dlsym(runtime, "omp_get_place_proc_ids");
    for (int place = place_count && cpu_count && list_cpus ? place_count() : 0; place-- > 0;) {
        int cpus[CPU_SETSIZE];
        const int count = cpu_count(place);
        if (count > 0 && count <= CPU_SETSIZE) {
            list_cpus(place, cpus);
            CPU_ZERO(&openmp_first_place);
            for (int i = 0; i < count; i++) {
                CPU_SET(cpus[i], &openmp_first_place);
                CPU_SET(cpus[i], &openmp_cpus);
            }
        }
    }
}

static void ask_openmp(void) {
    if (!getenv("OMP_PROC_BIND") && !getenv("OMP_PLACES") && !getenv("GOMP_CPU_AFFINITY") &&
        !getenv("KMP_AFFINITY")) {
        return;
    }
    runtime_list list = {0};
    dl_iterate_phdr(list_openmp, &list);
    for (size_t i = 0; i < list.count; i++) {
        void *runtime = dlopen(list.paths[i], RTLD_LAZY | RTLD_NOLOAD);
        if (runtime) {
            read_places(runtime);
            dlclose(runtime);
        }
    }
}

void rt_find_openmp_cpus(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_openmp);
}

/* The main thread's CPUs count too, since the caller may be a thread that was pinned to one. */
static bool allowed_cpus(cpu_set_t *cpus) {
    cpu_set_t of_main;
    if (sched_getaffinity(0, sizeof *cpus, cpus) != 0) {
        return false;
    }
    if (sched_getaffinity(getpid(), sizeof of_main, &of_main) == 0) {
        CPU_OR(cpus, cpus, CPU_EQUAL(&of_main, &openmp_first_place) ? &openmp_cpus : &of_main);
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
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    pthread_attr_setstacksize(&attributes, RT_MAX(stack_bytes, STACK_BYTES) + STACK_MARGIN);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

RT_IN_FORKED_CHILD(forget_thread_id) { rt_thread.id = 0; }

/* For the main thread, libc would read /proc/self/maps, which takes longer than all of start-up. */
static void find_stack(uintptr_t *top, size_t *size) {
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    struct rlimit limit;
    pthread_attr_t attributes;
    *top = getauxval(AT_EXECFN);
    if (*top - here < STACK_MARGIN && rt_thread.id == getpid() &&
        getrlimit(RLIMIT_STACK, &limit) == 0) {
        *size = RT_MIN(limit.rlim_cur, 16 * STACK_BYTES);
    } else if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *bottom = NULL;
        pthread_attr_getstack(&attributes, &bottom, size);
        pthread_attr_destroy(&attributes);
        *top = (uintptr_t)bottom + *size;
    }
}

void rt_thread_introduce(void) {
    rt_thread.id = (pid_t)syscall(SYS_gettid);
    uintptr_t top = 0;
    size_t size = 0;
    find_stack(&top, &size);
    rt_thread.deep_stack_size = size - RT_MIN(size, STACK_BYTES - STACK_MARGIN);
    rt_thread.deep_stack_begin = top - rt_thread.deep_stack_size;
}

bool rt_thread_is_blocked(pid_t thread) {
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return true;
    }
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[RT_MAX(length, 0)] = '\0';
    const char *after_name = strrchr(text, ')');
    return !after_name || strncmp(after_name, ") R", 3) != 0;
}

void rt_thread_settle(const char *name) {
    rt_thread.id = (pid_t)syscall(SYS_gettid);
    rt_thread.deep_stack_size = UINTPTR_MAX;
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
