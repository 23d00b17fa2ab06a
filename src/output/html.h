// The self-contained page. web/ has its source, and docs/page.md describes it.
#pragma once

#include <functional>
#include <string>

namespace hotstep {

struct Dossier;
class JsonWriter;

extern const std::string_view kPageTemplate;

// `write_fields` gives the page its data.
[[nodiscard]] std::string page_with(std::string_view title, const std::function<void(JsonWriter&)>& write_fields);
[[nodiscard]] std::string dossier_html(const Dossier& dossier);

}  // namespace hotstep
