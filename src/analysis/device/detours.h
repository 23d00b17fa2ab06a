// Device work that takes a known long way round. It is found by names alone, so it needs no shapes and no known GPU.
#pragma once

#include "analysis/loop/phases.h"

namespace hotstep {

struct Detour {
  HostSpans spans;                  // Where the host takes it.
  std::vector<DeviceOpId> kernels;  // Those that its fix would remove or speed up.
  Nanos device_time = 0;            // Of those.
};

struct Detours {
  Detour math_attention;  // For these two, the kernels are all but the matrix products.
  Detour written_out_attention;
  Detour unfolded_convolutions;  // Likewise.
  Detour naive_convolutions;
  Detour layout_conversions;
  Detour kernel_search;
  Detour attention_plans;
  Detour lora_adapters;
  Detour vae_in_steps;
  Detour float32_phases;

  // By the text that selects it in an edit, such as "@kernel-search". Null for any other.
  [[nodiscard]] const Detour* named(std::string_view text) const;
  [[nodiscard]] std::string text_of(const Detour& detour) const;
};

struct Analysis;
[[nodiscard]] Detours find_detours(const Analysis& analysis);

}  // namespace hotstep
