#include "link.h"

#include <ns3/flow-id-tag.h>
#include <ns3/node.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/point-to-point-net-device.h>
#include <ns3/string.h>

#include <deque>

#include "timeline.h"

namespace {

// It only selects the value in the 2-byte PPP header, which nothing reads.
constexpr uint16_t kProtocol = 0x0800;

}  // namespace

struct Link::Model {
  LinkSpec spec;
  std::function<void()> on_arrival;
  std::vector<Receiver> receivers{};
  PerDirection<ns3::Ptr<ns3::NetDevice>> senders{};
  PerDirection<std::deque<Nanos>> arrivals{};

  void note_departure(Direction direction, ns3::Ptr<const ns3::Packet> packet) {
    const ns3::Time sending = ns3::DataRate(spec.rate_bps).CalculateBytesTxTime(packet->GetSize());
    arrivals[direction].push_back(timeline::now() + Nanos(sending.GetTimeStep()) + spec.delay);
  }

  bool deliver(Direction direction, ns3::Ptr<ns3::NetDevice>, ns3::Ptr<const ns3::Packet> packet,
               uint16_t, const ns3::Address&) {
    arrivals[direction].pop_front();
    ns3::FlowIdTag tag;
    packet->PeekPacketTag(tag);
    std::array<uint8_t, kMtu> buffer;
    const size_t size = packet->CopyData(buffer.data(), buffer.size());
    receivers[tag.GetFlowId()](direction, {buffer.data(), size});
    on_arrival();
    return true;
  }
};

Link::Link(const LinkSpec& spec, std::function<void()> on_arrival)
    : model_(new Model{spec, std::move(on_arrival)}) {
  ns3::PointToPointHelper helper;
  helper.SetDeviceAttribute("DataRate", ns3::DataRateValue(spec.rate_bps));
  helper.SetChannelAttribute("Delay", ns3::TimeValue(ns3::NanoSeconds(spec.delay.count())));
  // Upstream has a device queue of one packet behind the queue that the scenario sizes.
  helper.SetQueue("ns3::DropTailQueue", "MaxSize",
                  ns3::StringValue(std::to_string(spec.queue_packets + 1) + "p"));
  helper.DisableFlowControl();
  const auto devices = helper.Install(ns3::NodeContainer(2));
  for (const Direction direction : kDirections) {
    model_->senders[direction] = devices.Get(direction);
    devices.Get(direction)->TraceConnectWithoutContext(
        "PhyTxBegin", ns3::MakeCallback(&Model::note_departure, model_.get(), direction));
    devices.Get(opposite(direction))
        ->SetReceiveCallback(ns3::MakeCallback(&Model::deliver, model_.get(), direction));
  }
}

Link::~Link() = default;

Link::Flow Link::add_flow(Receiver receiver) {
  model_->receivers.push_back(std::move(receiver));
  return model_->receivers.size() - 1;
}

bool Link::send(Flow flow, Direction direction, Bytes packet) {
  const auto copy = ns3::Create<ns3::Packet>(packet.data(), packet.size());
  copy->AddPacketTag(ns3::FlowIdTag(flow));
  const auto& device = model_->senders[direction];
  return device->Send(copy, device->GetBroadcast(), kProtocol);
}

Nanos Link::next_arrival() const {
  Nanos next = kNever;
  for (const auto& arrivals : model_->arrivals) {
    if (!arrivals.empty()) next = std::min(next, arrivals.front());
  }
  return next;
}
