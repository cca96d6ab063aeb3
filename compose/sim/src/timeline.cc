#include "timeline.h"

#include <ns3/map-scheduler.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/simulator.h>

namespace timeline {
namespace {

// ns3::Simulator does not tell when its next event is due, but its scheduler does.
class VisibleScheduler : public ns3::MapScheduler {
 public:
  static inline const VisibleScheduler* instance = nullptr;

  static ns3::TypeId GetTypeId() {
    static const ns3::TypeId id = ns3::TypeId("quicrig::VisibleScheduler")
                                      .SetParent<ns3::MapScheduler>()
                                      .AddConstructor<VisibleScheduler>();
    return id;
  }

  VisibleScheduler() { instance = this; }
};

ns3::Time delay_until(Nanos time) { return ns3::NanoSeconds(std::max(0ns, time - now()).count()); }

}  // namespace

void start(uint64_t seed) {
  ns3::RngSeedManager::SetRun(seed);
  ns3::ObjectFactory factory;
  factory.SetTypeId(VisibleScheduler::GetTypeId());
  ns3::Simulator::SetScheduler(factory);
}

Nanos now() { return Nanos(ns3::Simulator::Now().GetTimeStep()); }

Nanos next_event() {
  const auto& scheduler = *VisibleScheduler::instance;
  return scheduler.IsEmpty() ? kNever : Nanos(scheduler.PeekNext().key.m_ts);
}

void schedule(Nanos time, std::function<void()> action) {
  ns3::Simulator::Schedule(delay_until(time), std::move(action));
}

void advance_to(Nanos time) {
  ns3::Simulator::Stop(delay_until(time));
  ns3::Simulator::Run();
}

}  // namespace timeline
