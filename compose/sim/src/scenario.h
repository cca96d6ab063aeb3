// Upstream's scenario strings, validated into plain values.
#pragma once

#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <variant>

#include "units.h"

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct LinkSpec {
  Nanos delay;
  uint64_t rate_bps;
  uint32_t queue_packets;
};

struct RandomDamageSpec {
  bool corrupts;
  PerDirection<double> percent;
  PerDirection<uint64_t> longest_burst;
};

struct DropListSpec {
  PerDirection<std::set<uint64_t>> positions;
  // All that reaches the server before its first answer has reached the client is position 1.
  bool has_whole_first_flight;
};

struct BlackholeSpec {
  Nanos on;
  Nanos off;
  int64_t repeat;
  PerDirection<bool> blocks;
};

struct RebindSpec {
  Nanos first;
  std::optional<Nanos> interval;
  bool moves_address;
};

struct UdpCrossTrafficSpec {
  uint64_t payload_rate_bps;
  Nanos start;
};

struct TcpCrossTrafficSpec {};

using Effect = std::variant<std::monostate, RandomDamageSpec, DropListSpec, BlackholeSpec,
                            RebindSpec, UdpCrossTrafficSpec, TcpCrossTrafficSpec>;

struct Scenario {
  std::string text;
  LinkSpec link;
  Effect effect;
};

// Both throw UsageError. `option` names the value's origin in the message.
Scenario parse_scenario(const std::string& text);
uint64_t parse_integer(const std::string& option, const std::string& value, uint64_t lowest,
                       uint64_t highest);
