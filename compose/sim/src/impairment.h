// What a scenario does to packets. Impairments read no clock and touch no socket.
#pragma once

#include <memory>

#include "packet.h"
#include "report.h"
#include "scenario.h"

enum class Fate { kForwarded, kCorrupted, kDropped };

// The base class leaves every packet alone.
class Impairment {
 public:
  virtual ~Impairment() = default;
  // Sees a packet as it enters the link.
  virtual void observe(Direction, const IpPacket&, Nanos /*now*/) {}
  // Decides on a packet, and may change it, as it leaves the link's far end.
  virtual Fate apply(Direction, IpPacket&, Nanos /*now*/) { return Fate::kForwarded; }
  // Adds the events that have begun by now.
  virtual void describe(Report&, Nanos /*now*/) {}
};

std::unique_ptr<Impairment> make_impairment(const Effect& effect, uint64_t seed);
