#include "io/write.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "base/error.h"

namespace hotstep {
namespace {

// Holds Ctrl-C back until the file is whole or gone.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t deferred;
    sigemptyset(&deferred);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&deferred, signal);
    pthread_sigmask(SIG_BLOCK, &deferred, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// Each of these returns 0 or an errno value.
int write_all(int descriptor, std::string_view text) {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
  while (!text.empty()) {
    const ssize_t written = write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return errno == EPIPE ? 0 : errno;
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  return 0;
}

int write_to_stdout(std::string_view text) {
  struct stat before{};
  if (fstat(STDOUT_FILENO, &before) != 0 || !S_ISREG(before.st_mode)) return write_all(STDOUT_FILENO, text);
  const DeferredSignals deferred;
  const int failure = write_all(STDOUT_FILENO, text);
  if (failure != 0 && ftruncate(STDOUT_FILENO, before.st_size) == 0) lseek(STDOUT_FILENO, before.st_size, SEEK_SET);
  return failure;
}

int write_and_close(int descriptor, std::string_view text) {
  if (descriptor < 0) return errno;
  const int failure = write_all(descriptor, text);
  return close(descriptor) != 0 && failure == 0 ? errno : failure;
}

int replace_file(const std::string& path, std::string_view text) {
  struct stat before{};
  const bool exists = stat(path.c_str(), &before) == 0;
  if (exists && !S_ISREG(before.st_mode)) return write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), text);

  std::error_code unresolved;
  const std::string resolved = std::filesystem::canonical(path, unresolved).string();
  const std::string& target = unresolved ? path : resolved;
  const std::string draft = target + ".tmp" + std::to_string(getpid());
  const DeferredSignals deferred;
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? before.st_mode : 0666);
  if (descriptor < 0) return errno;
  int failure = write_and_close(descriptor, text);
  if (failure == 0 && std::rename(draft.c_str(), target.c_str()) != 0) failure = errno;
  if (failure != 0) unlink(draft.c_str());
  return failure;
}

// Where a write would land, also through a link whose target does not exist yet.
std::filesystem::path destination_of(const std::string& output) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(output, ignored);
  for (int links = 0; links < kMostLinks && std::filesystem::is_symlink(path, ignored); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path, ignored);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, ignored);
  return resolved.empty() ? path : resolved;
}

bool look_up_output(const std::string& output, struct stat& status) {
  return (output.empty() ? fstat(STDOUT_FILENO, &status) : stat(output.c_str(), &status)) == 0;
}

bool is_one_regular_file(const struct stat& one, const struct stat& other) {
  return S_ISREG(one.st_mode) && one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace

void refuse_shared_output(const std::string& first, const std::string& second) {
  struct stat one{};
  struct stat other{};
  const bool both_exist = look_up_output(first, one) && look_up_output(second, other);
  if (both_exist ? is_one_regular_file(one, other) : !first.empty() && destination_of(first) == destination_of(second))
    throw Error("two outputs would both be written to " + second + "; give each its own file");
}

void refuse_to_overwrite(const std::string& input, const std::string& output) {
  struct stat in{};
  struct stat out{};
  const bool both_exist =
      (input == "-" ? fstat(STDIN_FILENO, &in) : stat(input.c_str(), &in)) == 0 && look_up_output(output, out);
  if (both_exist && is_one_regular_file(in, out)) {
    throw Error("the output would overwrite this input; choose another file");
  }
}

void write_result(const std::string& output, std::string_view text) {
  if (const int failure = output.empty() ? write_to_stdout(text) : replace_file(output, text); failure != 0) {
    throw Error("cannot write " + (output.empty() ? "to standard output" : output) + ": " +
                std::generic_category().message(failure));
  }
}

void write_to_stderr(std::string_view text) { write_all(STDERR_FILENO, text); }

}  // namespace hotstep
