// The parts of MsQuic's worker thread that an application which runs it must supply.
#include "platform_internal.h"
#include "seam.h"

// The original makes a system call to wake the worker. Here that is the calling thread, which
// polls before it next sleeps.
void __wrap_CxPlatWakeExecutionContext(CXPLAT_EXECUTION_CONTEXT *context) {
    (void)context;
}

// The original makes a system call too, and MsQuic asks at every call on a stream.
CXPLAT_THREAD_ID __real_CxPlatCurThreadID(void);
CXPLAT_THREAD_ID __wrap_CxPlatCurThreadID(void) {
    static _Thread_local CXPLAT_THREAD_ID id;
    if (id == 0) {
        id = __real_CxPlatCurThreadID();
    }
    return id;
}

void quicrig_handle_events(int queue, int timeout_ms) {
    // Not CxPlatEventQDequeue, which sleeps on after a signal.
    CXPLAT_CQE events[16];
    int count = epoll_wait(queue, events, ARRAYSIZE(events), timeout_ms);
    for (int i = 0; i < count; i++) {
        CxPlatCqeGetSqe(&events[i])->Completion(&events[i]);
    }
}
