#include "capture.h"

#include <fcntl.h>

namespace {

constexpr uint32_t kSectionHeaderBlock = 0x0a0d0d0a;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kEnhancedPacketBlock = 6;
constexpr uint32_t kCommentOption = 1;
constexpr uint32_t kEndOfOptions = 0;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr uint32_t kVersion1 = 1;
constexpr uint32_t kEthernet = 1;
constexpr uint32_t kSnapLength = 262144;
constexpr size_t kBufferBytes = 64 << 10;

uint32_t padded(size_t size) { return size + -size % 4; }

}  // namespace

Capture::Capture(const std::string& path)
    : path_(path),
      file_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "create " + path) {
  // The section's length, all ones, is "unknown". Timestamps default to microseconds.
  append_words({kSectionHeaderBlock, 28, kByteOrderMagic, kVersion1, UINT32_MAX, UINT32_MAX, 28});
  append_words({kInterfaceBlock, 20, kEthernet, kSnapLength, 20});
  flush();
}

void Capture::add_received(UnixTime time, Bytes frame, size_t wire_size) {
  release_sent(time);
  append_frame(time, frame, wire_size);
}

void Capture::add_sent(UnixTime time, Bytes frame, const std::string& comment) {
  held_.push_back({time, {frame.begin(), frame.end()}, comment});
}

void Capture::release_sent(UnixTime until) {
  for (; !held_.empty() && held_.front().time <= until; held_.pop_front()) {
    const auto& [time, bytes, comment] = held_.front();
    append_frame(time, bytes, bytes.size(), comment);
  }
}

void Capture::flush() {
  for (Bytes rest = buffer_; !rest.empty();) {
    rest = rest.subspan(check(write(file_, rest.data(), rest.size()), "write " + path_));
  }
  written_bytes_ += buffer_.size();
  buffer_.clear();
}

void Capture::append_words(std::initializer_list<uint32_t> words) {
  for (const uint32_t word : words) {
    for (int shift = 0; shift < 32; shift += 8) buffer_.push_back(word >> shift);
  }
}

void Capture::append_padded(Bytes bytes) {
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  buffer_.resize(buffer_.size() + padded(bytes.size()) - bytes.size());
}

void Capture::append_frame(UnixTime time, Bytes frame, size_t wire_size,
                           const std::string& comment) {
  if (is_cut_off()) return;
  const uint64_t us = time.time_since_epoch() / 1us;
  const uint32_t size = frame.size();
  const uint32_t block_size =
      32 + padded(size) + (comment.empty() ? 0 : 8 + padded(comment.size()));
  append_words({kEnhancedPacketBlock, block_size, 0, static_cast<uint32_t>(us >> 32),
                static_cast<uint32_t>(us), size, static_cast<uint32_t>(wire_size)});
  append_padded(frame);
  if (!comment.empty()) {
    append_words({kCommentOption | static_cast<uint32_t>(comment.size()) << 16});
    append_padded({reinterpret_cast<const uint8_t*>(comment.data()), comment.size()});
    append_words({kEndOfOptions});
  }
  append_words({block_size});
  if (buffer_.size() >= kBufferBytes) flush();
}
