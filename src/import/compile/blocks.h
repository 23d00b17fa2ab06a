// Sees from the names of a graph's weights whether it holds one block many times.
#pragma once

#include <set>
#include <string_view>

#include "model/compile_log.h"

namespace hotstep::compile {

class BlockCounter {
 public:
  // `source` is where a tensor came from, such as L['self']._modules['blocks']._modules['3']._parameters['bias'].
  void add(std::string_view source, std::string_view dimensions);
  void finish(Compile& compile) const;

 private:
  using Layout = std::pair<std::size_t, std::size_t>;  // The number of weights, and a hash of their names and ranks.

  std::map<std::string, std::map<std::uint64_t, Layout>> weights_by_block_;
  std::set<std::size_t> seen_;  // A restart describes its tensors again.
};

}  // namespace hotstep::compile
