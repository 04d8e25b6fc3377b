#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "app/command.hpp"
#include "app/terminal.hpp"
#include "app/wording.hpp"
#include "base/run.hpp"
#include "io/hdf5_library.hpp"
#include "pipeline/failure.hpp"

namespace framepipe {
namespace {

std::atomic<bool> stop_requested{false};
std::atomic<int> stop_signal{0};
std::atomic<int> stop_requests{0};

void on_stop_signal(int number) {
  stop_signal = number;
  stop_requested = true;
  // Launchers may send one request twice. A third comes from a person who will not wait for the clean-up.
  if (++stop_requests == 3) std::_Exit(128 + number);
}

/// A file would otherwise get the number of a closed standard stream, and with it our messages or a library's.
/// The stand-ins can be neither read nor written, just like a closed descriptor.
void occupy_standard_descriptors() {
  int number = 0;
  while (number >= 0 && number <= STDERR_FILENO) number = open("/", O_PATH);
  if (number >= 0) close(number);
}

void prepare_process() {
  occupy_standard_descriptors();
  skip_hdf5_teardown();
  struct sigaction stop {};
  stop.sa_handler = on_stop_signal;  // Without SA_RESTART, so that a wait on a pipe ends too.
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &stop, nullptr);
  // A closed terminal stops the run, except under nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &stop, nullptr);
  // These then show as write errors, which are reported and cleaned up after.
  for (const int number : {SIGXFSZ, SIGPIPE}) std::signal(number, SIG_IGN);

  // A virtual dataset or a continuous recording may hold thousands of files open at once.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
#ifdef M_ARENA_MAX
  // Under `ulimit -v`, a heap of 64 MiB for each thread would take the addresses that the buffers need.
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
#endif
}

int run_command_line(const std::vector<std::string>& arguments) {
  const Run run({.cancelled = &stop_requested, .wording = &command_wording});
  try {
    const std::unique_ptr<Command> command = parse_command_line(arguments);
    return command ? command->run() : 0;
  } catch (const std::exception& thrown) {
    const Error error = as_error(thrown);
    print_message(failure_line(error));
    return error.kind() == Error::Kind::config ? 2 : 1;
  }
}

}  // namespace
}  // namespace framepipe

int main(int argc, char** argv) {
  framepipe::prepare_process();
  const int status = framepipe::run_command_line({argv + 1, argv + argc});
  if (const int number = framepipe::stop_signal; number != 0 && status != 0) {
    // Dying by the signal tells a calling shell to stop its loop too.
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
  return status;
}
