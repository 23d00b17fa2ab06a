// The results of `hotstep diff` and `hotstep check`.
#pragma once

#include "compare/diff.h"
#include "compare/limits.h"
#include "output/page.h"

namespace hotstep {

[[nodiscard]] std::string diff_text(const Diff& diff, const TextOptions& options);
[[nodiscard]] std::string diff_markdown(const Diff& diff);
[[nodiscard]] std::string diff_json(const Diff& diff, const Side& before, const Side& after);
[[nodiscard]] std::string diff_html(const Diff& diff, const Side& before, const Side& after);

[[nodiscard]] std::string check_text(const std::vector<Checked>& checked, const TextOptions& options);
[[nodiscard]] std::string check_json(const std::vector<Checked>& checked, const std::vector<Warning>& warnings);

}  // namespace hotstep
