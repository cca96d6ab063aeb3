#include "emulator.h"

#include <utility>

#include "cross_traffic.h"
#include "timeline.h"

namespace {

constexpr Nanos kMostSlack = 2ms;
// An overloaded simulation catches up in steps, so that it still notices the signal to stop.
constexpr Nanos kLongestStep = 5ms;

Port open_port(Direction direction, const Settings& settings) {
  const Side& side = kSides[direction];
  const std::string stem = settings.log_directory + "/" + side.capture_name;
  std::vector paths{stem + ".pcap"};
  const auto* spec = std::get_if<RandomDamageSpec>(&settings.scenario.effect);
  if (spec && spec->corrupts) paths.push_back(stem + "_undamaged.pcap");
  return {side.interface, side.router_mac, side.host_mac, paths};
}

Damage damage_between(const IpPacket& original, const IpPacket& damaged) {
  const Bytes payload = original.payload();
  const auto changed = std::ranges::mismatch(payload, damaged.payload()).in1;
  return {original.bytes(), static_cast<size_t>(changed - payload.begin())};
}

}  // namespace

Emulator::Emulator(const Settings& settings)
    : slack_(std::min(settings.scenario.link.delay, kMostSlack)),
      link_(settings.scenario.link, [this] { lag_.record(timeline::now(), clock_.now()); }),
      impairment_(make_impairment(settings.scenario.effect, settings.seed)),
      start_cross_traffic_(prepare_cross_traffic(settings.scenario, link_)),
      ports_{open_port(kToClient, settings), open_port(kToServer, settings)} {
  report_.scenario = settings.scenario.text;
  report_.seed = settings.seed;
  add_inlets(ports_[kToClient], ports_[kToServer]);
  if (settings.has_kernel_tcp) {
    kernel_tcp_.emplace();
    add_inlets(kernel_tcp_->port(kToClient), kernel_tcp_->port(kToServer));
  }
}

void Emulator::add_inlets(Port& client_side, Port& server_side) {
  const Link::Flow flow = link_.add_flow(
      [this, &client_side, &server_side](Direction direction, std::span<uint8_t> bytes) {
        leave(direction, bytes, direction == kToClient ? client_side : server_side);
      });
  inlets_.push_back({&client_side, kToServer, flow});
  inlets_.push_back({&server_side, kToClient, flow});
}

Report Emulator::run(int stop_fd) {
  std::vector<pollfd> watched{{stop_fd, POLLIN, 0}};
  for (const Inlet& inlet : inlets_) watched.push_back({inlet.port->fd(), POLLIN, 0});
  for (bool is_running = true; is_running;) {
    is_running = wait(watched);
    step();
  }
  return finish();
}

// Sleeps until there is work. False if it is time to stop.
bool Emulator::wait(std::vector<pollfd>& watched) const {
  // Only an arrival shows outside at once. Anything else must first cross the link, so it can
  // wait and share a wake-up, which is most of what a packet costs.
  Nanos deadline = std::min(link_.next_arrival(), timeline::next_event() + slack_);
  if (kernel_tcp_) deadline = std::min(deadline, kernel_tcp_->next_reading());
  const bool can_ports_wait = deadline <= timeline::now() + slack_;
  const Nanos left = std::max(0ns, deadline - clock_.now());
  const timespec timeout{left / 1s, (left % 1s).count()};
  check(ppoll(watched.data(), can_ports_wait ? 1 : watched.size(), &timeout, nullptr), "poll");
  return watched[0].revents == 0;
}

void Emulator::step() {
  const UnixTime time_zero = clock_.time_zero();
  const Nanos horizon = std::min(clock_.now(), timeline::next_event() + kLongestStep);
  for (const Inlet& inlet : inlets_) {
    inlet.port->receive(time_zero + horizon, [&](UnixTime arrival, const IpPacket& packet) {
      if (!lies_towards(inlet.direction, packet.destination())) return;
      std::vector copy(packet.bytes().begin(), packet.bytes().end());
      timeline::schedule(arrival - time_zero, [this, &inlet, copy = std::move(copy)]() mutable {
        enter(inlet, IpPacket::parse(copy).value());
      });
    });
  }
  timeline::advance_to(horizon);
  if (kernel_tcp_) kernel_tcp_->serve(clock_.now());
}

void Emulator::enter(const Inlet& inlet, const IpPacket& packet) {
  impairment_->observe(inlet.direction, packet, timeline::now());
  const bool is_queued = link_.send(inlet.flow, inlet.direction, packet.bytes());
  if (!packet.is_udp()) return;
  report_.datagrams[inlet.direction].queue_drops += !is_queued;
  if (!std::exchange(has_seen_udp_, true)) {
    start_cross_traffic_();
    if (kernel_tcp_) kernel_tcp_->start(timeline::now());
  }
}

void Emulator::leave(Direction direction, std::span<uint8_t> bytes, Port& port) {
  std::vector original(bytes.begin(), bytes.end());
  IpPacket packet = IpPacket::parse(bytes).value();
  const Fate fate = impairment_->apply(direction, packet, timeline::now());
  std::optional<Damage> damage;
  if (fate == Fate::kCorrupted) damage = damage_between(IpPacket::parse(original).value(), packet);
  if (fate != Fate::kDropped) port.send(packet.bytes(), damage);
  if (!packet.is_udp()) return;
  Report::Datagrams& count = report_.datagrams[direction];
  ++(fate == Fate::kDropped ? count.dropped : count.forwarded);
  count.corrupted += fate == Fate::kCorrupted;
}

Report Emulator::finish() {
  // Packets that a stall kept on the link count as late too.
  lag_.record(link_.next_arrival(), clock_.now());
  report_.time_zero = clock_.time_zero();
  report_.max_lag = lag_.worst();
  if (const auto fault = lag_.fault()) report_.faults.push_back(*fault);
  for (const Inlet& inlet : inlets_) {
    for (const std::string& fault : inlet.port->finish()) report_.faults.push_back(fault);
  }
  impairment_->describe(report_, timeline::now());
  if (kernel_tcp_) kernel_tcp_->finish(report_, clock_.now());
  return report_;
}
