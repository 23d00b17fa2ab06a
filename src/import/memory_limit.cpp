#include "import/memory_limit.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "import/compile/readers.h"
#include "io/unwrap.h"

namespace hotstep {
namespace {

// In bytes. A growing vector can hold three times its items for a moment, and these allow for that.
constexpr std::uint64_t kPerTextByte = 3;
constexpr std::uint64_t kPerJsonByte = 6;
constexpr std::uint64_t kPerProfileByte = 64;
constexpr std::uint64_t kPerLine = 64;
constexpr std::uint64_t kPerLineWithDigits = 512;  // It may be a table's row, a record, or a new process's.
constexpr std::uint64_t kPerWord = 96;
constexpr std::uint64_t kPerJsonValue = 168;

bool opens_json_value(char c) { return c == ',' || c == '[' || c == '{'; }

std::uint64_t memory_for_json(std::string_view json) {
  return kPerJsonByte * json.size() +
         kPerJsonValue * static_cast<std::uint64_t>(std::ranges::count_if(json, opens_json_value));
}

// Lines are all kept. Words and JSON are held for one record at a time: a line, and those under it that start with a
// tab.
std::uint64_t memory_for_lines(std::string_view text) {
  const bool is_markup = trim(text).starts_with('<');
  std::uint64_t lines = 0;
  std::uint64_t record = 0;
  std::uint64_t largest_record = 0;
  bool has_digits = false;
  char previous = '\n';
  for (const char c : text) {
    if (previous == '\n' && c != '\t') record = 0;
    has_digits = has_digits || is_digit(c);
    if (opens_json_value(c)) record += kPerJsonValue;
    if (is_space(previous) && !is_space(c)) record += kPerWord;
    largest_record = std::max(largest_record, record);
    // Any of these can be a line break in the plain text.
    if (c == '\n' || c == '\r' || (c == 'n' && previous == '\\') || (is_markup && (c == '<' || c == '&')))
      lines += std::exchange(has_digits, false) ? kPerLineWithDigits : kPerLine;
    previous = c;
  }
  return kPerTextByte * text.size() + lines + largest_record;
}

std::uint64_t memory_for_logs(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, PeekableSource::kHeadBytes);
  if (compile::is_cprofile(head)) return kPerProfileByte * bytes.size();
  return memory_for_lines(bytes) + (text::is_notebook(head) ? memory_for_json(bytes) : 0);
}

[[noreturn]] void refuse_size() { throw Error("it is past the memory limit; raise that with --max-memory MIB"); }

std::string read_within(Source& source, std::uint64_t limit_mib, std::uint64_t (*memory_for)(std::string_view)) {
  const std::uint64_t limit = limit_mib << 20U;
  const std::size_t most = limit / kPerTextByte;
  std::string bytes = source.read_all(most);
  if (bytes.size() == most || memory_for(bytes) > limit) refuse_size();
  return bytes;
}

}  // namespace

std::string read_logs_within(Source& source, std::uint64_t limit_mib) {
  return read_within(source, limit_mib, memory_for_logs);
}

std::string read_json_within(Source& source, std::uint64_t limit_mib) {
  return read_within(source, limit_mib, memory_for_json);
}

void require_json_within(std::string_view json, std::uint64_t limit_mib) {
  if (memory_for_json(json) > limit_mib << 20U) refuse_size();
}

}  // namespace hotstep
