#include "scenario.h"

#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

namespace {

using std::string;
using Units = std::map<string, double>;

[[noreturn]] void reject(const string& option, const string& value, const string& expected) {
  throw UsageError("--" + option + "=" + value + ": expected " + expected);
}

// NaN, which fails every range check, if the text is not a number and a known unit.
double quantity(const string& text, const Units& units) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [unit_start, error] = std::from_chars(text.data(), end, number);
  const auto unit = units.find(string(unit_start, end));
  return error == std::errc() && unit != units.end() ? number * unit->second : NAN;
}

Units rate_units() {
  Units units;
  for (const auto& [prefix, factor] : Units{{"", 1},
                                            {"k", 1e3},
                                            {"K", 1e3},
                                            {"M", 1e6},
                                            {"G", 1e9},
                                            {"Ki", 1 << 10},
                                            {"Mi", 1 << 20},
                                            {"Gi", 1 << 30}}) {
    units[prefix + "bps"] = units[prefix + "b/s"] = factor;
    units[prefix + "Bps"] = units[prefix + "B/s"] = factor * 8;
  }
  units[""] = 1;
  return units;
}

// The `--name=value` words. Reading one removes it, so what remains at the end is unknown.
class Options {
 public:
  explicit Options(std::istream& words) {
    for (string word; words >> word;) {
      if (!word.starts_with("--")) throw UsageError("expected --option=value, not " + word);
      const size_t equals = std::min(word.find('='), word.size());
      const string name = word.substr(2, equals - 2);
      if (!values_.emplace(name, word.substr(std::min(equals + 1, word.size()))).second) {
        throw UsageError("--" + name + " is given twice");
      }
    }
  }

  bool has(const string& name) const { return values_.contains(name); }

  string text(const string& name) {
    auto entry = values_.extract(name);
    if (!entry) throw UsageError("the scenario needs --" + name);
    return entry.mapped();
  }

  uint64_t integer(const string& name, uint64_t lowest, uint64_t highest) {
    return parse_integer(name, text(name), lowest, highest);
  }

  Nanos duration(const string& name) {
    const string value = text(name);
    const double ns = quantity(
        value,
        {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"", 1e9}, {"min", 60e9}, {"h", 3600e9}});
    if (!(ns >= 0 && ns <= Nanos(24h).count())) {
      reject(name, value, "a duration such as 15ms, of at most 24h");
    }
    return Nanos(std::llround(ns));
  }

  Nanos period(const string& name) {
    const Nanos value = duration(name);
    if (value < 1ms) throw UsageError("--" + name + " must be at least 1ms");
    return value;
  }

  uint64_t rate_bps(const string& name) {
    const string value = text(name);
    const double bps = quantity(value, rate_units());
    if (!(bps >= 1 && bps <= 100e9)) reject(name, value, "a rate such as 10Mbps, up to 100Gbps");
    return std::llround(bps);
  }

  double percentage(const string& name) {
    const string value = text(name);
    const double percent = quantity(value, {{"", 1}, {"%", 1}});
    if (!(percent >= 0 && percent <= 100)) reject(name, value, "a percentage from 0 to 100");
    return percent;
  }

  bool flag(const string& name) {
    if (!has(name)) return false;
    const string value = text(name);
    if (value.empty() || value == "true" || value == "1") return true;
    if (value == "false" || value == "0") return false;
    reject(name, value, "true or false");
  }

  void reject_unread(const string& scenario) const {
    if (!values_.empty()) throw UsageError(scenario + " has no option --" + values_.begin()->first);
  }

 private:
  std::map<string, string> values_;
};

string towards(const string& stem, Direction direction) {
  return stem + (direction == kToClient ? "_to_client" : "_to_server");
}

RandomDamageSpec read_random_damage(Options& options, bool corrupts) {
  RandomDamageSpec spec{corrupts, {}, {UINT64_MAX, UINT64_MAX}};
  for (const Direction direction : kDirections) {
    spec.percent[direction] = options.percentage(towards("rate", direction));
    if (const string burst = towards("burst", direction); options.has(burst)) {
      spec.longest_burst[direction] = options.integer(burst, 0, UINT32_MAX);
    }
  }
  return spec;
}

DropListSpec read_drop_list(Options& options) {
  DropListSpec spec{{}, options.flag("whole_first_flight")};
  for (const Direction direction : kDirections) {
    const string name = towards("drops", direction);
    std::istringstream items(options.has(name) ? options.text(name) : "");
    for (string item; std::getline(items, item, ',');) {
      spec.positions[direction].insert(parse_integer(name, item, 1, UINT32_MAX));
    }
  }
  return spec;
}

BlackholeSpec read_blackhole(Options& options) {
  BlackholeSpec spec{options.duration("on"), options.period("off"), 1, {}};
  if (options.has("repeat")) spec.repeat = options.integer("repeat", 1, 1'000'000);
  const string direction = options.has("direction") ? options.text("direction") : "both";
  spec.blocks[kToClient] = direction == "both" || direction == "toclient";
  spec.blocks[kToServer] = direction == "both" || direction == "toserver";
  if (!spec.blocks[kToClient] && !spec.blocks[kToServer]) {
    reject("direction", direction, "both, toclient or toserver");
  }
  return spec;
}

RebindSpec read_rebind(Options& options) {
  RebindSpec spec{options.period("first-rebind"), {}, options.flag("rebind-addr")};
  const Nanos interval = options.has("rebind-freq") ? options.duration("rebind-freq") : 0s;
  if (interval == 0s) return spec;
  if (interval < 1ms) throw UsageError("--rebind-freq must be 0 or at least 1ms");
  spec.interval = interval;
  return spec;
}

Effect read_effect(const string& name, Options& options) {
  if (name == "simple-p2p") return {};
  if (name == "drop-rate") return read_random_damage(options, false);
  if (name == "corrupt-rate") return read_random_damage(options, true);
  if (name == "droplist") return read_drop_list(options);
  if (name == "blackhole") return read_blackhole(options);
  if (name == "rebind") return read_rebind(options);
  if (name == "tcp-cross-traffic") return TcpCrossTrafficSpec{};
  if (name == "udp-cross-traffic") {
    return UdpCrossTrafficSpec{options.rate_bps("crossdatarate"),
                               options.has("crossstart") ? options.duration("crossstart") : 20s};
  }
  throw UsageError("unknown scenario '" + name +
                   "'; choose simple-p2p, drop-rate, corrupt-rate, droplist, blackhole, rebind, "
                   "udp-cross-traffic or tcp-cross-traffic");
}

}  // namespace

uint64_t parse_integer(const string& option, const string& value, uint64_t lowest,
                       uint64_t highest) {
  uint64_t number = 0;
  const char* end = value.data() + value.size();
  const auto [rest, error] = std::from_chars(value.data(), end, number);
  if (error != std::errc() || rest != end || number < lowest || number > highest) {
    reject(option, value,
           "a whole number from " + std::to_string(lowest) + " to " + std::to_string(highest));
  }
  return number;
}

Scenario parse_scenario(const string& text) {
  std::istringstream words(text);
  string name;
  words >> name;
  Options options(words);
  const Effect effect = read_effect(name, options);
  const LinkSpec link{options.duration("delay"), options.rate_bps("bandwidth"),
                      static_cast<uint32_t>(options.integer("queue", 1, 1'000'000))};
  options.reject_unread(name);
  return {text, link, effect};
}
