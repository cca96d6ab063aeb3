#pragma once

#include <map>

#include "impairment.h"
#include "random.h"

// A NAT for the client's UDP traffic that starts as the identity and forgets its bindings on a
// schedule, which counts from the end of the first QUIC handshake. Each rebinding waits for the
// client's next datagram.
class RebindingNat : public Impairment {
 public:
  RebindingNat(const RebindSpec& spec, uint64_t seed);

  void observe(Direction direction, const IpPacket& packet, Nanos now) override;
  Fate apply(Direction direction, IpPacket& packet, Nanos now) override;
  void describe(Report& report, Nanos now) override;

 private:
  enum class Handshake { kRunning, kClientFinished, kDone };

  void rebind(Nanos now);
  bool translate_outbound(IpPacket& packet);
  bool translate_inbound(IpPacket& packet) const;
  std::optional<uint16_t> take_port();

  RebindSpec spec_;
  Handshake handshake_ = Handshake::kRunning;
  Nanos next_rebinding_ = kNever;
  std::vector<Nanos> rebindings_;
  // Both are shuffled once and then used in turn, so a value returns as late as possible.
  std::vector<uint8_t> hosts_;
  std::vector<uint16_t> ports_;
  size_t ports_taken_ = 0;
  std::set<uint16_t> client_ports_;
  std::map<SocketAddress, SocketAddress> outside_by_inside_;
  std::map<SocketAddress, SocketAddress> inside_by_outside_;
};
