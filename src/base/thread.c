#include "base/thread.h"

_Thread_local rt_thread_state rt_thread;
