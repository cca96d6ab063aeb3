// The parts of MsQuic's worker thread that an application which runs it must supply.
#include "platform_internal.h"
#include "seam.h"

// The original makes a system call to wake the worker. Here that is the calling thread, which
// polls before it next sleeps.
void __wrap_CxPlatWakeExecutionContext(CXPLAT_EXECUTION_CONTEXT *context) {
    (void)context;
}

void quicrig_handle_events(int queue, int timeout_ms) {
    // Not CxPlatEventQDequeue, which sleeps on after a signal.
    CXPLAT_CQE events[16];
    int count = epoll_wait(queue, events, ARRAYSIZE(events), timeout_ms);
    for (int i = 0; i < count; i++) {
        CxPlatCqeGetSqe(&events[i])->Completion(&events[i]);
    }
}
