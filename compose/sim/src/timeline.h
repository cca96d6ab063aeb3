// ns-3's event queue, advanced in steps by our own loop. ns-3's real-time mode needs a thread per
// socket and dates a packet by when it was read; this way the kernel's timestamp counts.
#pragma once

#include <functional>

#include "units.h"

namespace timeline {

void start(uint64_t seed);
Nanos now();
// kNever if nothing is scheduled.
Nanos next_event();
// A time in the past means now.
void schedule(Nanos time, std::function<void()> action);
void advance_to(Nanos time);

}  // namespace timeline
