#include "packet.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace {

constexpr size_t kIpv4HeaderSize = 20;
constexpr size_t kIpv6HeaderSize = 40;
constexpr size_t kUdpHeaderSize = 8;

uint16_t read16(Bytes bytes, size_t offset) { return bytes[offset] << 8 | bytes[offset + 1]; }

void write16(std::span<uint8_t> bytes, size_t offset, uint16_t value) {
  bytes[offset] = value >> 8;
  bytes[offset + 1] = value & 0xff;
}

uint16_t checksum(Bytes bytes, uint32_t sum = 0) {
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 ? bytes[i] : bytes[i] << 8;
  while (sum >> 16) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

}  // namespace

Address Address::parse(const char* text) {
  Address address{.is_v6 = std::strchr(text, ':') != nullptr};
  if (inet_pton(address.is_v6 ? AF_INET6 : AF_INET, text, address.bytes.data()) != 1) {
    throw std::invalid_argument(std::string("not an address: ") + text);
  }
  return address;
}

bool Address::shares_subnet_with(const Address& other) const {
  return is_v6 == other.is_v6 && std::memcmp(bytes.data(), other.bytes.data(), is_v6 ? 8 : 3) == 0;
}

Address Address::with_host(uint8_t host) const {
  Address result = *this;
  std::fill(result.bytes.begin() + 8, result.bytes.end(), 0);
  result.bytes[size() - 1] = host;
  return result;
}

std::optional<IpPacket> IpPacket::parse(std::span<uint8_t> buffer) {
  if (buffer.size() < kIpv4HeaderSize) return {};
  IpPacket packet;
  size_t header_size, total_size;
  uint8_t protocol;
  if (buffer[0] >> 4 == 4) {
    header_size = (buffer[0] & 0x0f) * 4;
    total_size = read16(buffer, 2);
    protocol = buffer[9];
    packet.is_fragment_ = read16(buffer, 6) & 0x3fff;
  } else if (buffer[0] >> 4 == 6) {
    header_size = kIpv6HeaderSize;
    total_size = header_size + read16(buffer, 4);
    protocol = buffer[6];
    packet.is_fragment_ = protocol == IPPROTO_FRAGMENT;
  } else {
    return {};
  }
  if (header_size < kIpv4HeaderSize || total_size < header_size || total_size > buffer.size()) {
    return {};
  }
  packet.bytes_ = buffer.first(total_size);
  if (protocol == IPPROTO_UDP && !packet.is_fragment_ &&
      total_size >= header_size + kUdpHeaderSize) {
    packet.udp_offset_ = header_size;
  }
  return packet;
}

Bytes IpPacket::payload() const { return bytes_.subspan(udp_offset_ + kUdpHeaderSize); }

SocketAddress IpPacket::sender() const {
  return {address_at(source_offset()), read16(bytes_, udp_offset_)};
}

SocketAddress IpPacket::receiver() const {
  return {destination(), read16(bytes_, udp_offset_ + 2)};
}

void IpPacket::set_sender(const SocketAddress& sender) {
  rewrite(source_offset(), udp_offset_, sender);
}

void IpPacket::set_receiver(const SocketAddress& receiver) {
  rewrite(destination_offset(), udp_offset_ + 2, receiver);
}

void IpPacket::flip_payload_bits(size_t offset, uint8_t mask) {
  bytes_[udp_offset_ + kUdpHeaderSize + offset] ^= mask;
  update_checksums();
}

Address IpPacket::address_at(size_t offset) const {
  Address address{.is_v6 = is_v6()};
  std::copy_n(&bytes_[offset], address.size(), address.bytes.begin());
  return address;
}

void IpPacket::rewrite(size_t address_offset, size_t port_offset, const SocketAddress& value) {
  std::copy_n(value.address.bytes.begin(), value.address.size(), &bytes_[address_offset]);
  write16(bytes_, port_offset, value.port);
  update_checksums();
}

void IpPacket::update_checksums() {
  if (!is_v6()) {
    write16(bytes_, 10, 0);
    write16(bytes_, 10, checksum(bytes_.first(udp_offset_)));
  }
  const auto udp = bytes_.subspan(udp_offset_);
  const uint16_t addresses = ~checksum(bytes_.subspan(source_offset(), is_v6() ? 32 : 8));
  write16(udp, 6, 0);
  const uint16_t sum = checksum(udp, addresses + IPPROTO_UDP + udp.size());
  // Zero would mean "no checksum" (RFC 768).
  write16(udp, 6, sum == 0 ? 0xffff : sum);
}
