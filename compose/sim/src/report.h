// link.json, which the runner reads as quicrig.evidence.LinkReport.
#pragma once

#include <string>
#include <vector>

#include "units.h"

struct Report {
  struct Datagrams {
    uint64_t forwarded = 0;
    uint64_t queue_drops = 0;
    uint64_t dropped = 0;
    uint64_t corrupted = 0;
  };
  struct Outage {
    Nanos start;
    Nanos end;
    uint64_t dropped;
  };
  struct TcpReading {
    Nanos time;
    uint64_t received_bytes;
  };

  std::string scenario;
  uint64_t seed = 0;
  UnixTime time_zero;
  Nanos max_lag{};
  std::vector<std::string> faults;
  PerDirection<Datagrams> datagrams;
  std::vector<Outage> outages;
  std::vector<Nanos> rebindings;
  std::vector<TcpReading> tcp_flow;
};

std::string to_json(const Report& report);
