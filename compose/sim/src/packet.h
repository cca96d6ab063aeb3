// IPv4 and IPv6 packets, and the UDP datagrams in them.
#pragma once

#include <compare>
#include <optional>

#include "units.h"

struct Address {
  bool is_v6 = false;
  std::array<uint8_t, 16> bytes{};

  static Address parse(const char* text);
  size_t size() const { return is_v6 ? 16 : 4; }
  // The testbed's subnets are all /24 or /64.
  bool shares_subnet_with(const Address& other) const;
  Address with_host(uint8_t host) const;
  auto operator<=>(const Address&) const = default;
};

struct SocketAddress {
  Address address;
  uint16_t port = 0;
  auto operator<=>(const SocketAddress&) const = default;
};

// A view of a packet in someone else's buffer. Every change keeps the checksums valid.
class IpPacket {
 public:
  // Empty unless the buffer starts with a whole IP packet.
  static std::optional<IpPacket> parse(std::span<uint8_t> buffer);

  Bytes bytes() const { return bytes_; }
  Address destination() const { return address_at(destination_offset()); }
  bool is_fragment() const { return is_fragment_; }
  bool is_udp() const { return udp_offset_ != 0; }

  // The rest is for UDP only.
  Bytes payload() const;
  SocketAddress sender() const;
  SocketAddress receiver() const;
  void set_sender(const SocketAddress& sender);
  void set_receiver(const SocketAddress& receiver);
  void flip_payload_bits(size_t offset, uint8_t mask);

 private:
  bool is_v6() const { return bytes_[0] >> 4 == 6; }
  size_t source_offset() const { return is_v6() ? 8 : 12; }
  size_t destination_offset() const { return is_v6() ? 24 : 16; }
  Address address_at(size_t offset) const;
  void rewrite(size_t address_offset, size_t port_offset, const SocketAddress& value);
  void update_checksums();

  std::span<uint8_t> bytes_;
  size_t udp_offset_ = 0;
  bool is_fragment_ = false;
};
