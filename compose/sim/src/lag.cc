#include "lag.h"

#include <algorithm>
#include <format>

void LagMeter::record(Nanos due, Nanos delivered) {
  worst_ = std::max(worst_, delivered - due);
  const Nanos start = due + kTolerance;
  if (delivered <= start) return;

  if (spells_.empty() || start > spells_.back().end) spells_.push_back({start, start});
  total_ += delivered - spells_.back().end;
  spells_.back().end = delivered;

  const Nanos window_start = delivered - kWindow;
  while (spells_.front().end <= window_start) {
    total_ -= spells_.front().end - spells_.front().start;
    spells_.pop_front();
  }
  const Nanos before_window = std::max(0ns, window_start - spells_.front().start);
  most_in_a_window_ = std::max(most_in_a_window_, total_ - before_window);
}

std::optional<std::string> LagMeter::fault() const {
  if (most_in_a_window_ <= kAllowance) return {};
  return std::format(
      "the simulator was behind real time for {} ms of one second, by up to {} ms: "
      "lower the bandwidth or run fewer cells at once",
      most_in_a_window_ / 1ms, worst_ / 1ms);
}
