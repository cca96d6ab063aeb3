#pragma once

#include <deque>
#include <optional>
#include <string>

#include "units.h"

// Tells a simulation that cannot keep up from one that the scheduler holds up now and then.
// The link is "behind" while some packet is more than kTolerance overdue, and may be so for
// kAllowance within any kWindow.
class LagMeter {
 public:
  void record(Nanos due, Nanos delivered);
  Nanos worst() const { return worst_; }
  std::optional<std::string> fault() const;

 private:
  static constexpr Nanos kTolerance = 10ms;
  static constexpr Nanos kAllowance = 500ms;
  static constexpr Nanos kWindow = 1s;

  struct Spell {
    Nanos start;
    Nanos end;
  };

  Nanos worst_{};
  // The disjoint spells of being behind that end within the window, and their total length.
  std::deque<Spell> spells_;
  Nanos total_{};
  Nanos most_in_a_window_{};
};
