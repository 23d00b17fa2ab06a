// The self-contained page. web/ has its source, and docs/page.md describes it.
#pragma once

#include <string>
#include <string_view>

namespace hotstep {

struct ComparedRun;
struct Diff;
struct Report;

extern const std::string_view kPageTemplate;

[[nodiscard]] std::string to_html(const Report& report);
[[nodiscard]] std::string diff_html(const Diff& diff, const ComparedRun& before, const ComparedRun& after);

}  // namespace hotstep
