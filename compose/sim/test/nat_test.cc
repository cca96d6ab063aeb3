#include "nat.h"

#include <doctest/doctest.h>

namespace {

const SocketAddress kClient{Address::parse("193.167.0.100"), 50000};
const SocketAddress kServer{Address::parse("193.167.100.100"), 443};
constexpr uint8_t kLongHeader = 0xc1, kShortHeader = 0x41;

// Passes IPv4 datagrams of one byte through a NAT, at whatever time a test says.
class Path {
 public:
  explicit Path(const RebindSpec& spec) : nat_(spec, 1) {}

  // The address that the server sees.
  SocketAddress from_client(Nanos now, uint8_t first_byte = kShortHeader) {
    return pass(kToServer, kClient, kServer, first_byte, now).value().sender();
  }

  bool reaches_client(const SocketAddress& to, Nanos now) {
    const auto packet = pass(kToClient, kServer, to, kShortHeader, now);
    return packet && packet->receiver() == kClient;
  }

  void shake_hands(Nanos now) {
    from_client(now);
    reaches_client(kClient, now);
  }

  std::vector<Nanos> rebindings() {
    Report report;
    nat_.describe(report, kNever);
    return report.rebindings;
  }

 private:
  std::optional<IpPacket> pass(Direction direction, const SocketAddress& from,
                               const SocketAddress& to, uint8_t first_byte, Nanos now) {
    bytes_ = {0x45, 0, 0, 29, 0, 0, 0, 0, 64, 17};
    bytes_.back() = first_byte;
    IpPacket packet = IpPacket::parse(bytes_).value();
    packet.set_sender(from);
    packet.set_receiver(to);
    nat_.observe(direction, packet, now);
    if (nat_.apply(direction, packet, now) == Fate::kDropped) return {};
    return packet;
  }

  RebindingNat nat_;
  std::array<uint8_t, 29> bytes_{};
};

}  // namespace

TEST_CASE("the schedule counts from the end of the handshake") {
  Path path({.first = 1s, .interval = 5s, .moves_address = false});
  path.from_client(0s, kLongHeader);
  CHECK(path.reaches_client(kClient, 1s));
  CHECK(path.from_client(10s) == kClient);
  CHECK(path.reaches_client(kClient, 11s));
  CHECK(path.from_client(12s - 1ns) == kClient);

  const SocketAddress moved = path.from_client(12s);
  CHECK(moved.address == kClient.address);
  CHECK(moved.port != kClient.port);
  CHECK(path.from_client(17s - 1ns) == moved);
  CHECK(path.from_client(17s) != moved);
  CHECK(path.rebindings() == std::vector<Nanos>{12s, 17s});
}

TEST_CASE("only the newest binding leads to the client") {
  Path path({.first = 1s, .interval = 1s, .moves_address = true});
  path.shake_hands(0s);
  const SocketAddress first = path.from_client(1s);
  CHECK(path.reaches_client(first, 1s));
  CHECK(!path.reaches_client(kClient, 1s));
  CHECK(path.reaches_client(path.from_client(2s), 2s));
  CHECK(!path.reaches_client(first, 2s));
}

TEST_CASE("a rebinding waits for a silent client, and happens once") {
  Path path({.first = 1s, .interval = 1s, .moves_address = false});
  path.shake_hands(0s);
  CHECK(path.reaches_client(kClient, 8s));
  const SocketAddress moved = path.from_client(9500ms);
  CHECK(moved != kClient);
  CHECK(path.from_client(9600ms) == moved);
  CHECK(path.rebindings() == std::vector<Nanos>{9500ms});
}

TEST_CASE("no port returns, and no reserved port or address is taken") {
  Path path({.first = 1s, .interval = 1s, .moves_address = true});
  path.shake_hands(0s);
  std::set<int> hosts, ports{kClient.port};
  for (int second = 1; second < 16384; ++second) {
    const SocketAddress seen = path.from_client(second * 1s);
    REQUIRE(seen.address.shares_subnet_with(kClient.address));
    hosts.insert(seen.address.bytes[3]);
    ports.insert(seen.port);
  }
  CHECK(ports.size() == 16384);
  CHECK(*ports.begin() == 49152);
  CHECK(hosts.size() == 250);
  for (const int reserved : {0, 2, 90, 100, 255}) CHECK(!hosts.contains(reserved));
}
