#include "cross_traffic.h"

#include <ns3/config.h>
#include <ns3/inet-socket-address.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-l3-protocol.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/string.h>
#include <ns3/tcp-socket-factory.h>
#include <ns3/uinteger.h>

#include "timeline.h"

namespace {

using SocketPtr = ns3::Ptr<ns3::Socket>;

constexpr size_t kUdpPayloadBytes = 512;
constexpr std::array<uint8_t, 20 + 8 + kUdpPayloadBytes> kUdpPacket{};
constexpr uint32_t kTcpSegmentBytes = 1448;
constexpr Nanos kAccessDelay = 1ms;
constexpr uint16_t kTcpPort = 5001;
// By the direction that leads to the host. These packets never leave ns-3.
constexpr PerDirection<const char*> kTcpHosts{"193.167.50.3", "193.167.50.4"};

void send_udp_forever(Link& link, Link::Flow flow, Nanos interval) {
  link.send(flow, kToClient, kUdpPacket);
  timeline::schedule(timeline::now() + interval,
                     [&link, flow, interval] { send_udp_forever(link, flow, interval); });
}

std::function<void()> prepare_udp(const UdpCrossTrafficSpec& spec, Link& link) {
  const Link::Flow flow = link.add_flow([](Direction, Bytes) {});
  const Nanos interval(kUdpPayloadBytes * 8 * 1'000'000'000 / spec.payload_rate_bps);
  return [&link, flow, interval, start = spec.start] {
    timeline::schedule(timeline::now() + start,
                       [&link, flow, interval] { send_udp_forever(link, flow, interval); });
  };
}

// A host with ns-3's TCP stack, and the router's end of its access link.
struct TcpHost {
  SocketPtr socket;
  ns3::Ptr<ns3::NetDevice> router_device;
};

TcpHost make_tcp_host(const char* address) {
  const ns3::NodeContainer nodes(2);
  const auto host = nodes.Get(0);
  ns3::PointToPointHelper access;
  access.SetDeviceAttribute("DataRate", ns3::StringValue("100Mbps"));
  access.SetChannelAttribute("Delay", ns3::TimeValue(ns3::NanoSeconds(kAccessDelay.count())));
  access.DisableFlowControl();
  const auto devices = access.Install(nodes);

  ns3::InternetStackHelper stack;
  stack.SetIpv6StackInstall(false);
  stack.Install(host);
  const auto ip = host->GetObject<ns3::Ipv4>();
  const uint32_t interface = ip->AddInterface(devices.Get(0));
  ip->AddAddress(interface, {ns3::Ipv4Address(address), ns3::Ipv4Mask("/24")});
  ip->SetUp(interface);
  return {ns3::Socket::CreateSocket(host, ns3::TcpSocketFactory::GetTypeId()), devices.Get(1)};
}

bool enter_link(Link* link, Link::Flow flow, Direction direction, ns3::Ptr<ns3::NetDevice>,
                ns3::Ptr<const ns3::Packet> packet, uint16_t, const ns3::Address&) {
  std::array<uint8_t, kMtu> buffer;
  const size_t size = packet->CopyData(buffer.data(), buffer.size());
  return link->send(flow, direction, {buffer.data(), size});
}

void fill(SocketPtr socket, uint32_t free_bytes) {
  if (free_bytes >= kTcpSegmentBytes) socket->Send(ns3::Create<ns3::Packet>(free_bytes));
}

void drain(SocketPtr socket) {
  while (socket->GetRxAvailable()) socket->Recv();
}

void accept(SocketPtr socket, const ns3::Address&) {
  socket->SetRecvCallback(ns3::MakeCallback(drain));
}

// Twice what the path holds, so that congestion limits the flow. With much more, ns-3's loss
// recovery gets so slow that it stalls the link.
uint32_t tcp_buffer_bytes(const LinkSpec& spec) {
  const double round_trip_s = 2 * (spec.delay + 2 * kAccessDelay) / 1.0s;
  const double path_bytes = spec.rate_bps / 8 * round_trip_s + (spec.queue_packets + 2) * kMtu;
  return std::clamp<double>(2 * path_bytes, 64 << 10, 64 << 20);
}

std::function<void()> prepare_tcp(const LinkSpec& spec, Link& link) {
  using ns3::Config::SetDefault;
  SetDefault("ns3::TcpL4Protocol::SocketType", ns3::StringValue("ns3::TcpCubic"));
  // Linux's timers. With ns-3's, one timeout leaves the link without competition for a second.
  SetDefault("ns3::TcpSocketBase::MinRto", ns3::StringValue("200ms"));
  SetDefault("ns3::TcpSocket::DelAckTimeout", ns3::StringValue("40ms"));
  SetDefault("ns3::TcpSocket::SegmentSize", ns3::UintegerValue(kTcpSegmentBytes));
  SetDefault("ns3::TcpSocket::SndBufSize", ns3::UintegerValue(tcp_buffer_bytes(spec)));
  SetDefault("ns3::TcpSocket::RcvBufSize", ns3::UintegerValue(tcp_buffer_bytes(spec)));

  const PerDirection<TcpHost> hosts{make_tcp_host(kTcpHosts[0]), make_tcp_host(kTcpHosts[1])};
  const Link::Flow flow = link.add_flow([hosts](Direction direction, Bytes packet) {
    const auto& device = hosts[direction].router_device;
    device->Send(ns3::Create<ns3::Packet>(packet.data(), packet.size()), device->GetBroadcast(),
                 ns3::Ipv4L3Protocol::PROT_NUMBER);
  });
  for (const Direction direction : kDirections) {
    hosts[opposite(direction)].router_device->SetReceiveCallback(
        ns3::MakeBoundCallback(enter_link, &link, flow, direction));
  }

  const ns3::InetSocketAddress sink(kTcpHosts[kToClient], kTcpPort);
  const SocketPtr listener = hosts[kToClient].socket;
  const SocketPtr sender = hosts[kToServer].socket;
  if (listener->Bind(sink) < 0 || listener->Listen() < 0) {
    throw std::runtime_error("cannot open the simulated TCP receiver");
  }
  listener->SetAcceptCallback({}, ns3::MakeCallback(accept));
  sender->SetSendCallback(ns3::MakeCallback(fill));
  return [sender, sink] {
    if (sender->Connect(sink) < 0) throw std::runtime_error("cannot start the simulated TCP flow");
  };
}

}  // namespace

std::function<void()> prepare_cross_traffic(const Scenario& scenario, Link& link) {
  const Effect& effect = scenario.effect;
  if (auto* spec = std::get_if<UdpCrossTrafficSpec>(&effect)) return prepare_udp(*spec, link);
  if (std::holds_alternative<TcpCrossTrafficSpec>(effect)) return prepare_tcp(scenario.link, link);
  return [] {};
}
