#pragma once

#include "units.h"

// Real time since the start, and its relation to the Unix time in which the kernel stamps frames.
class RealClock {
 public:
  Nanos now() const { return std::chrono::steady_clock::now() - started_; }

  // Changes only if the system's clock is set. A value that jittered would reorder packets.
  UnixTime time_zero() {
    const UnixTime before = unix_now();
    const Nanos elapsed = now();
    const UnixTime after = unix_now();
    const UnixTime expected = time_zero_ + elapsed;
    if (expected < before - kTolerance || expected > after + kTolerance) {
      time_zero_ = after - elapsed;
    }
    return time_zero_;
  }

 private:
  static constexpr Nanos kTolerance = 100us;

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  UnixTime time_zero_ = unix_now();
};
