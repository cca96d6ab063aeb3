#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "capture.h"
#include "topology.h"

struct Damage {
  // The IP packet as it was before.
  Bytes original;
  size_t payload_offset;
};

// The router's attachment to one host: IP packets in and out through a packet socket.
class Port {
 public:
  using Receiver = std::function<void(UnixTime arrival, const IpPacket&)>;

  // Opens the interface in the current network namespace. The first capture holds the frames as
  // they crossed it. A second holds the same ones with their damage undone, which a dissector
  // can follow.
  Port(const std::string& interface, const Mac& router, const Mac& host,
       const std::vector<std::string>& capture_paths = {});

  int fd() const { return socket_; }
  // Hands over at least the packets that arrived up to that time, except the kernel's own.
  void receive(UnixTime until, const Receiver& receiver);
  void send(Bytes ip_packet, const std::optional<Damage>& damage);
  // Completes the capture, and returns the ways in which frames were lost here.
  std::vector<std::string> finish();

 private:
  std::optional<IpPacket> accept(UnixTime arrival, std::span<uint8_t> frame, size_t wire_size);

  std::string interface_;
  Mac router_;
  Mac host_;
  Descriptor socket_;
  std::deque<Capture> captures_;
  UnixTime last_arrival_;
  uint64_t oversized_ = 0;
  uint64_t unsent_ = 0;
  int send_error_ = 0;
};
