#include "port.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include <cstring>
#include <format>

namespace {

constexpr size_t kLargestFrame = ETH_HLEN + kMtu;
constexpr int kReceiveBufferBytes = 4 << 20;
constexpr int kBatchSize = 16;

struct Slot {
  std::array<uint8_t, kLargestFrame> frame;
  iovec vector;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(timespec))];

  msghdr header() {
    vector = {frame.data(), frame.size()};
    return {nullptr, 0, &vector, 1, control, sizeof control, 0};
  }
};

UnixTime kernel_timestamp(const msghdr& message) {
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (!control) throw std::runtime_error("the kernel gave a frame no timestamp");
  timespec time;
  std::memcpy(&time, CMSG_DATA(control), sizeof time);
  return UnixTime(time.tv_sec * 1s + time.tv_nsec * 1ns);
}

}  // namespace

Port::Port(const std::string& interface, const Mac& router, const Mac& host,
           const std::vector<std::string>& capture_paths)
    : interface_(interface),
      router_(router),
      host_(host),
      socket_(socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
              "open a packet socket (it needs NET_RAW)") {
  socket_.set_option(SOL_SOCKET, SO_TIMESTAMPNS, 1, "ask for timestamps");
  socket_.set_option(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1, "ignore outgoing frames");
  // A rootless engine may not exceed the host's limit. If that loses frames, finish() says so.
  if (setsockopt(socket_, SOL_SOCKET, SO_RCVBUFFORCE, &kReceiveBufferBytes, sizeof(int)) < 0) {
    socket_.set_option(SOL_SOCKET, SO_RCVBUF, kReceiveBufferBytes, "size the receive buffer");
  }
  sockaddr_ll address{};
  address.sll_family = AF_PACKET;
  address.sll_protocol = htons(ETH_P_ALL);
  address.sll_ifindex = if_nametoindex(interface.c_str());
  if (address.sll_ifindex == 0) throw std::runtime_error("there is no interface " + interface);
  check(bind(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address), "open " + interface);
  for (const std::string& path : capture_paths) captures_.emplace_back(path);
}

void Port::receive(UnixTime until, const Receiver& receiver) {
  std::array<Slot, kBatchSize> slots;
  std::array<mmsghdr, kBatchSize> messages;
  for (int count = kBatchSize; count == kBatchSize && last_arrival_ <= until;) {
    for (int i = 0; i < kBatchSize; ++i) messages[i] = {slots[i].header(), 0};
    count = recvmmsg(socket_, messages.data(), kBatchSize, MSG_TRUNC, nullptr);
    if (count < 0 && errno != EAGAIN) check(count, "read from " + interface_);
    for (int i = 0; i < count; ++i) {
      // Frames from two CPUs can be stamped out of order, and the link must not reorder them.
      last_arrival_ =
          std::min(std::max(last_arrival_, kernel_timestamp(messages[i].msg_hdr)), unix_now());
      const size_t wire_size = messages[i].msg_len;
      const auto frame = std::span(slots[i].frame).first(std::min(wire_size, kLargestFrame));
      if (const auto packet = accept(last_arrival_, frame, wire_size)) {
        receiver(last_arrival_, *packet);
      }
    }
  }
  for (Capture& capture : captures_) capture.release_sent(until);
}

std::optional<IpPacket> Port::accept(UnixTime arrival, std::span<uint8_t> frame, size_t wire_size) {
  if (frame.size() < ETH_HLEN || !std::ranges::equal(frame.first(ETH_ALEN), router_)) return {};
  const int type = frame[12] << 8 | frame[13];
  if (type != ETH_P_IP && type != ETH_P_IPV6) return {};
  const auto packet = IpPacket::parse(frame.subspan(ETH_HLEN));
  if (packet && belongs_to_router(packet->destination())) return {};
  oversized_ += wire_size > kLargestFrame;
  for (Capture& capture : captures_) capture.add_received(arrival, frame, wire_size);
  return packet;
}

void Port::send(Bytes ip_packet, const std::optional<Damage>& damage) {
  std::array<uint8_t, kLargestFrame> buffer;
  const int type = ip_packet[0] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP;
  std::ranges::copy(host_, &buffer[0]);
  std::ranges::copy(router_, &buffer[ETH_ALEN]);
  buffer[12] = type >> 8;
  buffer[13] = type & 0xff;
  std::ranges::copy(ip_packet, &buffer[ETH_HLEN]);
  const Bytes frame(buffer.data(), ETH_HLEN + ip_packet.size());
  // Stamped first, because the host's answer can arrive before send() returns.
  const UnixTime time = unix_now();
  if (::send(socket_, frame.data(), frame.size(), 0) < 0) {
    ++unsent_;
    send_error_ = errno;
    return;
  }
  const auto comment = damage ? std::format("damaged at byte {}", damage->payload_offset) : "";
  for (Capture& capture : captures_) {
    capture.add_sent(time, frame, comment);
    if (damage) std::ranges::copy(damage->original, &buffer[ETH_HLEN]);
  }
}

std::vector<std::string> Port::finish() {
  receive(unix_now(), [](UnixTime, const IpPacket&) {});
  tpacket_stats statistics;
  socklen_t size = sizeof statistics;
  check(getsockopt(socket_, SOL_PACKET, PACKET_STATISTICS, &statistics, &size), "count drops");

  std::vector<std::string> faults;
  if (statistics.tp_drops) {
    faults.push_back(
        std::format("the simulator lost {} frames on {} because it could not read them in time: "
                    "lower the sending rate or run fewer cells at once",
                    statistics.tp_drops, interface_));
  }
  if (unsent_) {
    faults.push_back(std::format(
        "the simulator could not send {} frames on {} ({}): check that the endpoint keeps its "
        "interface up, with an MTU of {}",
        unsent_, interface_, std::strerror(send_error_), kMtu));
  }
  if (oversized_) {
    faults.push_back(std::format(
        "{} frames on {} exceeded the MTU of {}: the endpoint needs `ethtool -K eth0 tx off`",
        oversized_, interface_, kMtu));
  }
  if (!captures_.empty() && captures_.front().is_cut_off()) {
    faults.push_back(std::format("the capture of {} was cut off at {} MiB: send less", interface_,
                                 Capture::kLimitBytes >> 20));
  }
  for (Capture& capture : captures_) capture.flush();
  return faults;
}
