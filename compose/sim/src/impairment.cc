#include "impairment.h"

#include <algorithm>
#include <map>

#include "nat.h"
#include "random.h"

namespace {

bool is_version_negotiation(Bytes payload) {
  return payload.size() >= 5 && (payload[1] | payload[2] | payload[3] | payload[4]) == 0;
}

class RandomDamage : public Impairment {
 public:
  RandomDamage(const RandomDamageSpec& spec, uint64_t seed)
      : spec_(spec), random_{Random(seed, kToClient), Random(seed, kToServer)} {}

  Fate apply(Direction direction, IpPacket& packet, Nanos) override {
    if (!packet.is_udp()) return Fate::kForwarded;
    const Bytes payload = packet.payload();
    Random& random = random_[direction];
    const bool is_chosen = random.percentage() < spec_.percent[direction];
    // Version Negotiation has no integrity protection, so its receiver could not notice damage.
    const bool is_spared = spec_.corrupts && (payload.empty() || is_version_negotiation(payload));
    if (!is_chosen || is_spared || burst_[direction] >= spec_.longest_burst[direction]) {
      burst_[direction] = 0;
      return Fate::kForwarded;
    }
    ++burst_[direction];
    if (!spec_.corrupts) return Fate::kDropped;
    const size_t offset = random.below(std::min(payload.size(), kCorruptiblePrefix));
    packet.flip_payload_bits(offset, 1 + random.below(255));
    // Nor may damage forge one, which would rightly make a client give up (RFC 9000 6.2).
    if (is_version_negotiation(packet.payload())) packet.flip_payload_bits(offset, 0x80);
    return Fate::kCorrupted;
  }

 private:
  static constexpr size_t kCorruptiblePrefix = 51;

  RandomDamageSpec spec_;
  // Separate sequences keep one direction's fates independent of the other's timing.
  PerDirection<Random> random_;
  PerDirection<uint64_t> burst_{};
};

class DropList : public Impairment {
 public:
  explicit DropList(const DropListSpec& spec) : spec_(spec) {}

  Fate apply(Direction direction, IpPacket& packet, Nanos now) override {
    if (!packet.is_udp()) return Fate::kForwarded;
    if (direction == kToClient) first_answer_ = std::min(first_answer_, now);
    const bool continues_flight = spec_.has_whole_first_flight && direction == kToServer &&
                                  seen_[kToServer] == 1 && now <= first_answer_;
    seen_[direction] += !continues_flight;
    const bool is_listed = spec_.positions[direction].contains(seen_[direction]);
    return is_listed ? Fate::kDropped : Fate::kForwarded;
  }

 private:
  DropListSpec spec_;
  PerDirection<uint64_t> seen_{};
  // When the server's first datagram reached the client.
  Nanos first_answer_ = kNever;
};

class Blackhole : public Impairment {
 public:
  explicit Blackhole(const BlackholeSpec& spec) : spec_(spec), cycle_(spec.on + spec.off) {}

  Fate apply(Direction direction, IpPacket& packet, Nanos now) override {
    if (start_ == kNever && packet.is_udp()) start_ = now;
    if (start_ == kNever || !spec_.blocks[direction]) return Fate::kForwarded;
    const int64_t outage = (now - start_) / cycle_;
    if (outage >= spec_.repeat || now < start_of(outage)) return Fate::kForwarded;
    dropped_by_outage_[outage] += packet.is_udp();
    return Fate::kDropped;
  }

  void describe(Report& report, Nanos now) override {
    for (int64_t outage = 0; outage < spec_.repeat && start_of(outage) <= now; ++outage) {
      const Nanos start = start_of(outage);
      report.outages.push_back({start, start + spec_.off, dropped_by_outage_[outage]});
    }
  }

 private:
  Nanos start_of(int64_t outage) const { return start_ + outage * cycle_ + spec_.on; }

  BlackholeSpec spec_;
  Nanos cycle_;
  Nanos start_ = kNever;
  std::map<int64_t, uint64_t> dropped_by_outage_;
};

}  // namespace

std::unique_ptr<Impairment> make_impairment(const Effect& effect, uint64_t seed) {
  using std::get_if, std::make_unique;
  if (auto* spec = get_if<RandomDamageSpec>(&effect)) return make_unique<RandomDamage>(*spec, seed);
  if (auto* spec = get_if<DropListSpec>(&effect)) return make_unique<DropList>(*spec);
  if (auto* spec = get_if<BlackholeSpec>(&effect)) return make_unique<Blackhole>(*spec);
  if (auto* spec = get_if<RebindSpec>(&effect)) return make_unique<RebindingNat>(*spec, seed);
  return make_unique<Impairment>();
}
