#pragma once

#include <functional>
#include <memory>

#include "scenario.h"

// The bottleneck: an ns-3 point-to-point link with a tail-drop queue in each direction.
class Link {
 public:
  using Receiver = std::function<void(Direction, std::span<uint8_t> packet)>;
  using Flow = uint32_t;

  // `on_arrival` is called after each packet of any flow has left the link.
  Link(const LinkSpec& spec, std::function<void()> on_arrival);
  ~Link();

  // Flows share the link, and each gets only its own packets back at the far end.
  Flow add_flow(Receiver receiver);
  // False if the queue was full. The packet must fit the MTU.
  bool send(Flow flow, Direction direction, Bytes packet);
  // When the first packet that is on the wire will arrive, or kNever.
  Nanos next_arrival() const;

 private:
  struct Model;
  std::unique_ptr<Model> model_;
};
