#include "scenario.h"

#include <doctest/doctest.h>

namespace {

const std::string kLink = " --delay=15ms --bandwidth=10Mbps --queue=25 ";

template <typename Spec>
Spec effect_of(const std::string& name, const std::string& options) {
  return std::get<Spec>(parse_scenario(name + kLink + options).effect);
}

}  // namespace

TEST_CASE("quantities take the units of ns-3") {
  const LinkSpec link = parse_scenario("simple-p2p --queue=7 --delay=0.5 --bandwidth=1KiB/s").link;
  CHECK(link.delay == 500ms);
  CHECK(link.rate_bps == 8192);
  CHECK(link.queue_packets == 7);
}

TEST_CASE("each direction has its own options") {
  const auto damage = effect_of<RandomDamageSpec>(
      "corrupt-rate", "--rate_to_server=30% --rate_to_client=0.1 --burst_to_server=3");
  CHECK(damage.corrupts);
  CHECK(damage.percent == PerDirection<double>{0.1, 30});
  CHECK(damage.longest_burst == PerDirection<uint64_t>{UINT64_MAX, 3});
  const auto list = effect_of<DropListSpec>("droplist", "--drops_to_server=7,2");
  CHECK(list.positions[kToServer] == std::set<uint64_t>{2, 7});
  CHECK(list.positions[kToClient].empty());
}

TEST_CASE("a rebinding repeats only at a frequency above zero") {
  CHECK(!effect_of<RebindSpec>("rebind", "--first-rebind=1s --rebind-freq=0s").interval);
  CHECK(effect_of<RebindSpec>("rebind", "--first-rebind=1s --rebind-freq=5s").interval == 5s);
  CHECK(!effect_of<RebindSpec>("rebind", "--first-rebind=1s --rebind-addr=false").moves_address);
}

TEST_CASE("a mistake is refused by its name") {
  const std::pair<std::string, const char*> mistakes[] = {
      {"wormhole" + kLink, "unknown scenario 'wormhole'"},
      {"simple-p2p --delay=15ms --queue=25", "needs --bandwidth"},
      {"simple-p2p --delay=-1ms --bandwidth=1Mbps --queue=25", "--delay=-1ms"},
      {"simple-p2p --delay=1ms --bandwidth=10Mbit --queue=25", "--bandwidth=10Mbit"},
      {"simple-p2p --delay=1ms --bandwidth=1Mbps --queue=0", "--queue=0"},
      {"simple-p2p" + kLink + "--on=1s", "simple-p2p has no option --on"},
      {"simple-p2p" + kLink + "--queue=5", "--queue is given twice"},
      {"drop-rate" + kLink + "--rate_to_client=101 --rate_to_server=1", "from 0 to 100"},
      {"droplist" + kLink + "--drops_to_client=1,x", "--drops_to_client=x"},
      {"blackhole" + kLink + "--on=1s --off=1s --direction=up", "--direction=up"},
      {"rebind" + kLink + "--first-rebind=0s", "--first-rebind must be at least"},
  };
  for (const auto& [text, cause] : mistakes) {
    CHECK_THROWS_WITH_AS(parse_scenario(text), doctest::Contains(cause), UsageError);
  }
}
