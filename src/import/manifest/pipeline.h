// The parts of a manifest that `hotstep pipeline` writes. Each takes sound JSON.
#pragma once

#include <string_view>

#include "model/recording.h"

namespace hotstep {

[[nodiscard]] std::optional<PipelineRun> read_pipeline_run(std::string_view object);
[[nodiscard]] std::optional<Benchmark> read_benchmark(std::string_view object);

}  // namespace hotstep
