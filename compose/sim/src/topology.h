// Upstream's addresses, which endpoint images have built in, and the runner's MAC addresses.
#pragma once

#include <algorithm>

#include "packet.h"

using Mac = std::array<uint8_t, 6>;

struct Side {
  const char* interface;
  const char* capture_name;
  Mac router_mac;
  Mac host_mac;
  std::array<Address, 2> router_addresses;
};

// The side at which packets of each direction leave the simulator.
inline const PerDirection<Side> kSides{{
    {"eth0",
     "trace_node_left",
     {2, 0, 0, 0, 0, 2},
     {2, 0, 0, 0, 0, 100},
     {Address::parse("193.167.0.2"), Address::parse("fd00:cafe:cafe:0::2")}},
    {"eth1",
     "trace_node_right",
     {2, 0, 0, 0, 100, 2},
     {2, 0, 0, 0, 100, 100},
     {Address::parse("193.167.100.2"), Address::parse("fd00:cafe:cafe:100::2")}},
}};

inline bool belongs_to_router(const Address& address) {
  const bool is_link_local = address.is_v6 && address.bytes[0] == 0xfe && address.bytes[1] == 0x80;
  return is_link_local || std::ranges::any_of(kSides, [&](const Side& side) {
           return side.router_addresses[address.is_v6] == address;
         });
}

inline bool lies_towards(Direction direction, const Address& address) {
  return address.shares_subnet_with(kSides[direction].router_addresses[address.is_v6]);
}
