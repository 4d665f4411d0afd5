/* Built on the Itanium C++ ABI's base and C++ levels, which GCC and Clang follow on Linux. */
#include "base/unwind.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unwind.h>

#include "base/log.h"

typedef struct _Unwind_Exception exception;

/* It leaves the frame's program counter alone, so the frame goes on after its call. */
__attribute__((used)) _Unwind_Reason_Code rt_personality(int version, _Unwind_Action actions,
                                                         uint64_t kind, exception *thrown,
                                                         struct _Unwind_Context *context) {
    (void)version, (void)kind, (void)context;
    if (actions & _UA_SEARCH_PHASE) {
        return _URC_HANDLER_FOUND;
    }
    if (actions & _UA_FORCE_UNWIND) {
        rt_thread.exit = thrown;
        rt_thread.is_exiting = true;
    }
    rt_thread.caught = thrown;
    rt_thread.error_serial++;
    return _URC_INSTALL_CONTEXT;
}

#define FUNCTION(type, library, name) ((__typeof__(type) *)dlsym(library, name))

/* what() of the std::exception that libstdc++ has thrown; NULL for anything else. */
static const char *text_of(exception *thrown, const void *type, void *runtime) {
    typedef bool match_fn(const void *wanted, const void *type, void **object, unsigned outer);
    match_fn *matches = FUNCTION(
        match_fn, runtime, "_ZNK10__cxxabiv117__class_type_info10__do_catchEPKSt9type_infoPPvj");
    const void *wanted = dlsym(runtime, "_ZTISt9exception");
    const bool is_rethrown = thrown->exception_class & 0xff; /* and its object is elsewhere */
    void *object = thrown + 1;
    if (is_rethrown || !matches || !wanted || !matches(wanted, type, &object, 1)) {
        return NULL;
    }
    const char *(*const *virtuals)(const void *) = *(void **)object;
    return virtuals[2](object); /* after the two destructors */
}

/* Catches it through the C++ runtime that threw it, which counts the exceptions in flight. */
static void end_exception(exception *thrown, const char *culprit) {
    Dl_info thrower;
    void *runtime = dladdr((void *)thrown->exception_cleanup, &thrower)
                        ? dlopen(thrower.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    void *(*begin)(void *) = FUNCTION(void *(void *), runtime, "__cxa_begin_catch");
    void *(*type)(void) = FUNCTION(void *(void), runtime, "__cxa_current_exception_type");
    void (*end)(void) = FUNCTION(void(void), runtime, "__cxa_end_catch");
    const bool is_cxx = runtime && begin && type && end;
    const char *text = is_cxx ? (begin(thrown), text_of(thrown, type(), runtime)) : NULL;
    rt_error_set("%s threw an exception%s%s", culprit, text ? ": " : "", text ? text : "");
    if (is_cxx) {
        end();
    } else if (thrown->exception_cleanup) {
        thrown->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, thrown);
    }
    if (runtime) {
        dlclose(runtime);
    }
}

infiniStatus_t rt_take_caught(const char *culprit) {
    exception *thrown = rt_thread.caught;
    rt_thread.caught = NULL;
    rt_thread.entered = NULL;
    if (thrown == rt_thread.exit) {
        rt_error_set("%s ended its thread", culprit);
    } else {
        end_exception(thrown, culprit);
    }
    return INFINI_STATUS_INTERNAL_ERROR;
}

/* glibc has loaded this unwinder to begin the exit. */
void rt_resume_exit(void) {
    exception *begun = rt_thread.exit;
    rt_thread.exit = NULL;
    rt_thread.is_exiting = false;
    void *unwinder = dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void (*resume)(exception *) = FUNCTION(void(exception *), unwinder, "_Unwind_Resume");
    if (resume) {
        resume(begun);
    }
    pthread_exit(PTHREAD_CANCELED);
}

__attribute__((noinline)) infiniStatus_t rt_call_host_func(void (*fn)(void *), void *user) {
    rt_thread.in_callback = true;
    fn(user);
    RT_STOP_UNWINDING();
    rt_thread.in_callback = false;
    return RT_UNLIKELY(rt_thread.caught) ? rt_take_caught("a host function") : RT_OK;
}

RT_COLD static void log_caught(void) {
    rt_saved_error saved;
    rt_error_save(&saved);
    rt_take_caught("an operation's `release`");
    rt_log(INFINIRT_LOG_ERROR, "%s", rt_error_text());
    rt_error_restore(&saved);
}

__attribute__((noinline)) void rt_call_release(void (*release)(void *), void *args) {
    release(args);
    RT_STOP_UNWINDING();
    if (RT_UNLIKELY(rt_thread.caught)) {
        log_caught();
    }
}
