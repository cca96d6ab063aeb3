#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

// Passes on a system call's result, or throws "cannot <action>: <cause>".
template <typename Result>
Result check(Result result, const std::string& action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot " + action);
  return result;
}

class Descriptor {
 public:
  Descriptor(int fd, const std::string& action) : fd_(check(fd, action)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  operator int() const { return fd_; }

  void set_option(int level, int name, const auto& value, const std::string& action) const {
    check(setsockopt(fd_, level, name, &value, sizeof value), action);
  }

 private:
  int fd_;
};
