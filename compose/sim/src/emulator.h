#pragma once

#include <poll.h>

#include "impairment.h"
#include "kernel_tcp.h"
#include "lag.h"
#include "link.h"
#include "real_clock.h"

struct Settings {
  Scenario scenario;
  uint64_t seed;
  std::string log_directory;
  bool has_kernel_tcp;
};

// Joins the real interfaces through the simulated link, and keeps it in step with real time.
class Emulator {
 public:
  explicit Emulator(const Settings& settings);

  // Forwards packets until the descriptor becomes readable.
  Report run(int stop_fd);

 private:
  struct Inlet {
    Port* port;
    Direction direction;
    Link::Flow flow;
  };

  void add_inlets(Port& client_side, Port& server_side);
  bool wait(std::vector<pollfd>& watched) const;
  void step();
  void enter(const Inlet& inlet, const IpPacket& packet);
  void leave(Direction direction, std::span<uint8_t> bytes, Port& port);
  Report finish();

  RealClock clock_;
  // How long work on a packet or an event can be put off without making any packet late.
  Nanos slack_;
  Report report_;
  LagMeter lag_;
  Link link_;
  std::unique_ptr<Impairment> impairment_;
  std::function<void()> start_cross_traffic_;
  bool has_seen_udp_ = false;
  // By the direction of the packets that leave through them.
  PerDirection<Port> ports_;
  std::optional<KernelTcp> kernel_tcp_;
  std::vector<Inlet> inlets_;
};
