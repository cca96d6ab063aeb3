#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <span>

using namespace std::chrono_literals;

// A duration, or an instant counted from the start of the simulation.
using Nanos = std::chrono::nanoseconds;
constexpr Nanos kNever = Nanos::max() / 2;

using UnixTime = std::chrono::sys_time<Nanos>;
inline UnixTime unix_now() { return std::chrono::system_clock::now(); }

using Bytes = std::span<const uint8_t>;

enum Direction { kToClient, kToServer };
constexpr std::array kDirections{kToClient, kToServer};
constexpr Direction opposite(Direction direction) {
  return direction == kToClient ? kToServer : kToClient;
}

template <typename T>
using PerDirection = std::array<T, 2>;

constexpr size_t kMtu = 1500;
