#pragma once

#include <deque>
#include <vector>

#include "descriptor.h"
#include "units.h"

// A pcapng file of one interface's frames, in the order in which they crossed it.
class Capture {
 public:
  static constexpr uint64_t kLimitBytes = 1 << 30;

  explicit Capture(const std::string& path);

  void add_received(UnixTime time, Bytes frame, size_t wire_size);
  // A sent frame is held back, since older received ones may still wait in the socket.
  void add_sent(UnixTime time, Bytes frame, const std::string& comment = "");
  // Says that every frame received up to that time has been added.
  void release_sent(UnixTime until);
  void flush();
  bool is_cut_off() const { return written_bytes_ >= kLimitBytes; }

 private:
  struct SentFrame {
    UnixTime time;
    std::vector<uint8_t> bytes;
    std::string comment;
  };

  void append_words(std::initializer_list<uint32_t> words);
  void append_padded(Bytes bytes);
  void append_frame(UnixTime time, Bytes frame, size_t wire_size, const std::string& comment = "");

  std::string path_;
  Descriptor file_;
  std::deque<SentFrame> held_;
  std::vector<uint8_t> buffer_;
  uint64_t written_bytes_ = 0;
};
