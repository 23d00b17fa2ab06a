#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace hotstep {
namespace {

class FileSource final : public Source {
 public:
  FileSource(int descriptor, ReadProgress progress) : descriptor_(descriptor), progress_(std::move(progress)) {
    struct stat status{};
    if (fstat(descriptor_, &status) == 0 && S_ISREG(status.st_mode)) size_ = static_cast<std::uint64_t>(status.st_size);
  }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;
  ~FileSource() override {
    if (descriptor_ != STDIN_FILENO) close(descriptor_);
  }

  std::size_t read_some(std::span<char> into) override {
    ssize_t got = -1;
    while ((got = ::read(descriptor_, into.data(), into.size())) < 0) {
      if (errno != EINTR) throw Error("cannot read it: " + std::generic_category().message(errno));
    }
    done_ += static_cast<std::uint64_t>(got);
    if (progress_) progress_(done_, size_);
    return static_cast<std::size_t>(got);
  }

 private:
  int descriptor_;
  ReadProgress progress_;
  std::uint64_t size_ = 0;
  std::uint64_t done_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_file(const std::string& path, ReadProgress progress) {
  if (path == "-" && isatty(STDIN_FILENO) != 0) throw Error("it is a terminal; pipe a trace in, or name a file");
  const int descriptor = path == "-" ? STDIN_FILENO : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw Error("cannot open it: " + std::generic_category().message(errno));
  return std::make_unique<FileSource>(descriptor, std::move(progress));
}

}  // namespace hotstep
