#include "kernel_tcp.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstring>

namespace {

// By the direction that leads to the host.
constexpr PerDirection<const char*> kAddresses{"193.167.0.90", "193.167.100.110"};
constexpr uint16_t kPort = 5001;
constexpr Nanos kReadingInterval = 100ms;
constexpr size_t kChunkBytes = 64 << 10;

// No interface has the router's address, so only the packet socket takes frames sent to it.
constexpr Mac kRouterMac{2, 0, 0, 0, 1, 2};
constexpr Mac kHostMac{2, 0, 0, 0, 1, 1};
constexpr char kRouterMacText[] = "02:00:00:00:01:02";
constexpr char kHostMacText[] = "02:00:00:00:01:01";

void run(std::vector<const char*> command) {
  std::string text;
  for (const char* word : command) text += (text.empty() ? "" : " ") + std::string(word);
  command.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child;
  const int error = posix_spawnp(&child, command[0], &actions, nullptr,
                                 const_cast<char* const*>(command.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) throw std::system_error(error, std::generic_category(), "cannot run " + text);
  int status;
  check(waitpid(child, &status, 0), "wait for " + text);
  if (status != 0) throw std::runtime_error("`" + text + "` failed");
}

// Binds or connects a socket to the receiver's address.
int aim_at_receiver(decltype(::connect) call, int socket) {
  const sockaddr_in address{AF_INET, htons(kPort), {inet_addr(kAddresses[kToClient])}, {}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace

KernelTcp::KernelTcp() {
  const Descriptor home(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC), "open /proc/self/ns/net");
  for (const Direction direction : kDirections) create_host(direction);
  check(setns(home, CLONE_NEWNET), "return to the container's network namespace");
  check(aim_at_receiver(bind, *hosts_[kToClient].socket), "bind the TCP receiver");
  check(listen(*hosts_[kToClient].socket, 1), "listen for the TCP flow");
}

void KernelTcp::create_host(Direction direction) {
  check(unshare(CLONE_NEWNET), "create a network namespace (--kernel-tcp needs SYS_ADMIN)");
  const char* peer = kAddresses[opposite(direction)];
  const char* wire = direction == kToClient ? "tcp-left" : "tcp-right";
  run({"ip", "link", "add", "host", "address", kHostMacText, "type", "veth", "peer", "name", wire});
  run({"ethtool", "-K", "host", "tx", "off"});
  run({"ip", "link", "set", wire, "up"});
  run({"ip", "link", "set", "host", "up"});
  run({"ip", "address", "add", kAddresses[direction], "peer", peer, "dev", "host"});
  run({"ip", "neighbour", "add", peer, "lladdr", kRouterMacText, "dev", "host"});

  Host& host = hosts_[direction];
  host.port.emplace(wire, kRouterMac, kHostMac);
  host.socket.emplace(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                      "open a TCP socket");
  host.socket->set_option(IPPROTO_TCP, TCP_CONGESTION, "cubic", "select TCP's cubic");
  // A connection that closes in order would retransmit for minutes and keep its namespace alive.
  host.socket->set_option(SOL_SOCKET, SO_LINGER, linger{1, 0}, "switch lingering off");
}

void KernelTcp::start(Nanos now) {
  const int result = aim_at_receiver(connect, *hosts_[kToServer].socket);
  if (result < 0 && errno != EINPROGRESS) check(result, "start the TCP flow");
  next_reading_ = now;
}

void KernelTcp::serve(Nanos now) {
  if (next_reading_ == kNever) return;
  exchange_data();
  if (now >= next_reading_) {
    readings_.push_back({now, received_bytes_});
    next_reading_ = now + kReadingInterval;
  }
}

void KernelTcp::finish(Report& report, Nanos now) {
  if (!readings_.empty()) readings_.push_back({now, received_bytes_});
  report.tcp_flow = readings_;
  if (error_) {
    report.faults.push_back(std::string("the competing TCP flow broke off (") +
                            std::strerror(error_) + "): check that the scenario lets TCP pass");
  }
}

void KernelTcp::exchange_data() {
  static std::array<uint8_t, kChunkBytes> chunk;
  while (made_progress(send(*hosts_[kToServer].socket, chunk.data(), kChunkBytes, MSG_NOSIGNAL))) {
  }
  if (!receiver_) {
    const int fd = accept4(*hosts_[kToClient].socket, nullptr, nullptr, SOCK_NONBLOCK);
    if (fd < 0 && errno == EAGAIN) return;
    receiver_.emplace(fd, "accept the TCP flow");
  }
  ssize_t size;
  while (made_progress(size = recv(*receiver_, chunk.data(), kChunkBytes, MSG_TRUNC))) {
    received_bytes_ += size;
  }
}

bool KernelTcp::made_progress(ssize_t result) {
  if (result < 0 && errno != EAGAIN && !error_) error_ = errno;
  return result > 0;
}
