// quicrig-sim: the emulated link between a client and a server. See docs/simulator.md.
#include <signal.h>
#include <sys/signalfd.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "emulator.h"
#include "timeline.h"

namespace {

const std::string kUsage = "usage: quicrig-sim --scenario=TEXT --seed=N --logs=DIR [--kernel-tcp]";

Settings parse_arguments(std::span<char*> arguments) {
  std::optional<std::string> scenario, seed, logs;
  bool has_kernel_tcp = false;
  for (const std::string argument : arguments) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--scenario=")) {
      scenario = value;
    } else if (argument.starts_with("--seed=")) {
      seed = value;
    } else if (argument.starts_with("--logs=") && !value.empty()) {
      logs = value;
    } else if (argument == "--kernel-tcp") {
      has_kernel_tcp = true;
    } else {
      throw UsageError("unexpected argument " + argument + "; " + kUsage);
    }
  }
  if (!scenario || !seed || !logs) throw UsageError(kUsage);
  return {parse_scenario(*scenario), parse_integer("seed", *seed, 0, UINT64_MAX), *logs,
          has_kernel_tcp};
}

Descriptor watch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  check(sigprocmask(SIG_BLOCK, &signals, nullptr), "block signals");
  return {signalfd(-1, &signals, SFD_CLOEXEC), "watch signals"};
}

// The file appears whole or not at all.
void write_file(const std::string& path, const std::string& text) {
  const std::string partial = path + ".partial";
  std::ofstream file(partial);
  file << text;
  file.close();
  check(file ? 0 : -1, "write " + path);
  std::filesystem::rename(partial, path);
}

void simulate(const Settings& settings) {
  const Descriptor stop = watch_stop_signals();
  const std::string report_path = settings.log_directory + "/link.json";
  // An earlier run's report must not pass for this one's if this one is killed.
  std::filesystem::remove(report_path);
  timeline::start(settings.seed);
  Emulator emulator(settings);
  std::cout << "ready" << std::endl;
  write_file(report_path, to_json(emulator.run(stop)));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    simulate(parse_arguments({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "quicrig-sim: " << error.what() << '\n';
    return dynamic_cast<const UsageError*>(&error) ? 2 : 1;
  }
}
