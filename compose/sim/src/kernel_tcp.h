#pragma once

#include "port.h"
#include "report.h"

// An endless TCP flow towards the client's side, between two hosts that are network namespaces.
// Only this process's sockets refer to them, so they vanish with it however it ends.
class KernelTcp {
 public:
  KernelTcp();

  // The port of the host to which that direction leads.
  Port& port(Direction direction) { return *hosts_[direction].port; }
  void start(Nanos now);
  // Keeps the sender busy and the receiver empty. Call it after packets have been delivered.
  void serve(Nanos now);
  Nanos next_reading() const { return next_reading_; }
  void finish(Report& report, Nanos now);

 private:
  struct Host {
    std::optional<Port> port;
    std::optional<Descriptor> socket;
  };

  void create_host(Direction direction);
  void exchange_data();
  bool made_progress(ssize_t result);

  PerDirection<Host> hosts_;
  std::optional<Descriptor> receiver_;
  uint64_t received_bytes_ = 0;
  int error_ = 0;
  Nanos next_reading_ = kNever;
  std::vector<Report::TcpReading> readings_;
};
