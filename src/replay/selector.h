// Finds what the text of an edit selects. A report tries each edit several times, so the answers are kept.
#pragma once

#include <map>
#include <mutex>

#include "analysis/analysis.h"

namespace hotstep::replay {

struct Selection {
  NameSet names;
  HostSpans spans;
  bool names_device_work = false;
  std::optional<WorkClass> work_class;
  const Detour* detour = nullptr;  // Then the device work is just its kernels, whatever else its spans launch.
};

class Selector {
 public:
  explicit Selector(const Analysis& analysis) : analysis_(analysis) {}

  // Several threads may ask at once.
  [[nodiscard]] const Selection& select(const std::string& text) const;

 private:
  [[nodiscard]] HostSpans spans_for(std::string_view text, const NameSet& names) const;

  const Analysis& analysis_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Selection> known_;
};

}  // namespace hotstep::replay
