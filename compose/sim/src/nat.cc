#include "nat.h"

namespace {

// The dynamic range of RFC 6335. No service lives there, so no stack blocks it as a reflector.
constexpr int kLowestPort = 49152;
// The client's subnet has the router (2), the TCP receiver (90, or ::90) and the client (100).
const std::set<int> kTakenHosts{2, 90, 0x90, 100};

// Only the first packet of a datagram is looked at: padding after a long-header packet cannot be
// told from a short header without keys.
bool starts_with_short_header(const IpPacket& packet) {
  return packet.is_udp() && !packet.payload().empty() && !(packet.payload()[0] & 0x80);
}

void shuffle(auto& items, Random& random) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random.below(i)]);
}

}  // namespace

RebindingNat::RebindingNat(const RebindSpec& spec, uint64_t seed) : spec_(spec) {
  for (int host = 1; host < 255; ++host) {
    if (!kTakenHosts.contains(host)) hosts_.push_back(host);
  }
  for (int port = kLowestPort; port <= UINT16_MAX; ++port) ports_.push_back(port);
  Random random(seed, 0);
  shuffle(hosts_, random);
  shuffle(ports_, random);
}

void RebindingNat::observe(Direction direction, const IpPacket& packet, Nanos now) {
  // A server may send 1-RTT packets early, so only one that follows the client's counts.
  if (handshake_ == Handshake::kClientFinished && direction == kToClient &&
      starts_with_short_header(packet)) {
    handshake_ = Handshake::kDone;
    next_rebinding_ = now + spec_.first;
  }
}

Fate RebindingNat::apply(Direction direction, IpPacket& packet, Nanos now) {
  // Untranslated fragments would reveal the old binding to the server.
  if (packet.is_fragment()) return rebindings_.empty() ? Fate::kForwarded : Fate::kDropped;
  if (!packet.is_udp()) return Fate::kForwarded;
  if (direction == kToServer) {
    // A client that happens to be silent would otherwise be cut off, through nobody's fault.
    if (next_rebinding_ <= now) rebind(now);
    client_ports_.insert(packet.sender().port);
    if (handshake_ == Handshake::kRunning && starts_with_short_header(packet)) {
      handshake_ = Handshake::kClientFinished;
    }
  }
  if (rebindings_.empty()) return Fate::kForwarded;
  const bool is_bound =
      direction == kToServer ? translate_outbound(packet) : translate_inbound(packet);
  return is_bound ? Fate::kForwarded : Fate::kDropped;
}

void RebindingNat::describe(Report& report, Nanos) { report.rebindings = rebindings_; }

void RebindingNat::rebind(Nanos now) {
  rebindings_.push_back(now);
  outside_by_inside_.clear();
  inside_by_outside_.clear();
  while (next_rebinding_ <= now) {
    next_rebinding_ = spec_.interval ? next_rebinding_ + *spec_.interval : kNever;
  }
}

bool RebindingNat::translate_outbound(IpPacket& packet) {
  const SocketAddress inside = packet.sender();
  if (!outside_by_inside_.contains(inside)) {
    const auto port = take_port();
    if (!port) return false;
    const uint8_t host = hosts_[rebindings_.size() % hosts_.size()];
    const SocketAddress outside{
        spec_.moves_address ? inside.address.with_host(host) : inside.address, *port};
    if (!inside_by_outside_.emplace(outside, inside).second) return false;
    outside_by_inside_[inside] = outside;
  }
  packet.set_sender(outside_by_inside_[inside]);
  return true;
}

bool RebindingNat::translate_inbound(IpPacket& packet) const {
  const auto binding = inside_by_outside_.find(packet.receiver());
  if (binding == inside_by_outside_.end()) return false;
  packet.set_receiver(binding->second);
  return true;
}

std::optional<uint16_t> RebindingNat::take_port() {
  for (size_t tries = 0; tries < ports_.size(); ++tries) {
    const uint16_t port = ports_[ports_taken_++ % ports_.size()];
    // The server knows the client's own ports from before the first rebinding.
    if (!client_ports_.contains(port)) return port;
  }
  return {};
}
