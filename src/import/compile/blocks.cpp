#include "import/compile/blocks.h"

#include "base/text.h"
#include "import/text/lines.h"

namespace hotstep::compile {

void BlockCounter::add(std::string_view source, std::string_view dimensions) {
  if (!contains_any(source, {"_parameters", ".weight", ".bias"}) ||
      !seen_.insert(std::hash<std::string_view>{}(source)).second)
    return;
  std::string_view list;
  while (!source.empty()) {
    const std::string_view word = source.substr(0, source.find_first_of("[]'.(), "));
    source.remove_prefix(std::min(source.size(), word.size() + 1));
    if (const std::optional<std::uint64_t> index = text::count_in(word)) {
      auto& [weights, hash] = weights_by_block_[std::string(list)][*index];
      ++weights;
      hash += std::hash<std::string>{}(std::string(source).append(dimensions));
      return;
    }
    if (!is_any(word, {"", "_modules", "getattr", "__dict__"})) list = word;
  }
}

void BlockCounter::finish(Compile& compile) const {
  constexpr std::size_t kFewestWeights = 4;  // With fewer it is a layer, and not worth a graph of its own.
  compile.weights = seen_.size();
  for (const auto& [name, blocks] : weights_by_block_) {
    std::map<Layout, std::size_t> blocks_by_layout;
    for (const auto& [index, layout] : blocks) ++blocks_by_layout[layout];
    const auto [layout, alike] =
        *std::ranges::max_element(blocks_by_layout, {}, [](const auto& entry) { return entry.second; });
    const std::size_t weights = layout.first;
    if (alike >= 2 && weights >= kFewestWeights) compile.repeated.push_back({name, alike, alike * weights});
  }
}

}  // namespace hotstep::compile
