// Whatever the fast reader accepts, the tolerant reader must read the same way, with nothing to mend.
#include <cstdlib>

#include "base/error.h"
#include "import/formats.h"
#include "output/json/json.h"

namespace {

std::string outcome(std::string_view bytes, bool use_fast_path) {
  using namespace hotstep;
  try {
    Report report;
    report.add_run({}, read_trace(std::make_unique<MemorySource>(bytes),
                                  {.max_memory_mib = 64, .chunk_bytes = 512, .use_fast_path = use_fast_path}));
    return to_json(report);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (outcome({data, size}, true) != outcome({data, size}, false)) std::abort();
  return 0;
}
