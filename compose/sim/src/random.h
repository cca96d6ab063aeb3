#pragma once

#include <cstdint>
#include <random>

// One of a seed's independent sequences. The standard fixes the output of this engine but not
// that of its distributions, so none is used.
class Random {
 public:
  Random(uint64_t seed, uint64_t stream) {
    std::seed_seq words{seed & UINT32_MAX, seed >> 32, stream};
    engine_.seed(words);
  }

  uint64_t below(uint64_t limit) { return engine_() % limit; }

  // From 0 up to 100. Its whole part is `below(100)`, so a seed keeps its losses at whole rates.
  double percentage() {
    const uint64_t drawn = engine_();
    return drawn % 100 + drawn / 100 % 1'000'000'000 / 1e9;
  }

 private:
  std::mt19937_64 engine_;
};
