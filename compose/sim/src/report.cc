#include "report.h"

#include <format>

namespace {

std::string quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    quoted += is_plain ? std::string(1, c) : std::format("\\u{:04x}", static_cast<uint8_t>(c));
  }
  return quoted + '"';
}

std::string join(const auto& items, const char* separator, auto render) {
  std::string joined;
  for (const auto& item : items) joined += (joined.empty() ? "" : separator) + render(item);
  return joined;
}

}  // namespace

std::string to_json(const Report& report) {
  const auto unix_s = [&](Nanos time) {
    const int64_t us = (report.time_zero + time).time_since_epoch() / 1us;
    return std::format("{}.{:06}", us / 1'000'000, us % 1'000'000);
  };
  const auto datagrams = [](const Report::Datagrams& count) {
    return std::format(R"({{"forwarded": {}, "queue_drops": {}, "dropped": {}, "corrupted": {}}})",
                       count.forwarded, count.queue_drops, count.dropped, count.corrupted);
  };
  const auto outage = [&](const Report::Outage& item) {
    return std::format(R"({{"start_unix_s": {}, "end_unix_s": {}, "dropped": {}}})",
                       unix_s(item.start), unix_s(item.end), item.dropped);
  };
  const auto reading = [&](const Report::TcpReading& item) {
    return std::format("[{}, {}]", unix_s(item.time), item.received_bytes);
  };
  return std::format(R"({{
  "format": 1,
  "scenario": {},
  "seed": {},
  "max_lag_ms": {:.3f},
  "unfaithful": {},
  "to_client": {},
  "to_server": {},
  "outages": [{}],
  "rebindings_unix_s": [{}],
  "tcp_flow": [{}]
}}
)",
                     quote(report.scenario), report.seed, report.max_lag / 1.0ms,
                     quote(join(report.faults, "; ", [](const auto& fault) { return fault; })),
                     datagrams(report.datagrams[kToClient]), datagrams(report.datagrams[kToServer]),
                     join(report.outages, ", ", outage), join(report.rebindings, ", ", unix_s),
                     join(report.tcp_flow, ", ", reading));
}
