#include "import/names/names.h"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>

namespace hotstep {
namespace {

constexpr std::size_t kShortestTellingName = 9;  // A bare `Kernel` or `kernel` says nothing without its namespace.

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Of the words in the template arguments, the one most likely to say what the kernel computes.
std::string_view telling_argument(std::string_view arguments) {
  while (!arguments.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(arguments, is_word_character) - arguments.begin());
    const std::string_view word = arguments.substr(0, length);
    arguments.remove_prefix(std::min(arguments.size(), length + 1));
    const bool generic = starts_with_any(word, {"gpu_kernel", "gpu_index", "BinaryFunctor", "AUnaryFunctor",
                                                "BUnaryFunctor", "func_wrapper", "launch_", "ReduceOp"});
    if (generic || word.ends_with("traits") ||
        !contains_any(word, {"Functor", "functor", "_kernel", "Kernel", "Ops", "cutlass_", "Epilogue", "FlashAttn",
                             "GemmUniversal", "ConvUniversal", "Fmha"}))
      continue;
    return word;
  }
  return {};
}

}  // namespace

std::string demangled(std::string_view name) {
  constexpr std::size_t kLongestMangled = 1024;
  std::string text(name);
  if (name.size() < 2 || name.size() > kLongestMangled) return text;
  const std::unique_ptr<char, decltype(&std::free)> plain(abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr),
                                                          &std::free);
  return plain ? plain.get() : text;
}

std::string short_kernel_name(std::string_view name) {
  if (starts_with_any(name, {"Memcpy ", "Memset "})) return std::string(name);
  // ROCm leaves some names mangled.
  std::string full = name.starts_with("_Z") ? demangled(name) : std::string(name);
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (int left = 16; left > 0 && contains(full, kAnonymous); --left)
    full.erase(full.find(kAnonymous), kAnonymous.size());
  constexpr std::string_view kEndOfReturnType = ">::type ";
  const std::size_t returned = full.starts_with("std::enable_if<") ? full.find(kEndOfReturnType) : kNotFound;
  if (returned != kNotFound) full.erase(0, returned + kEndOfReturnType.size());
  const std::string_view text = std::string_view(full).substr(full.starts_with("void ") ? 5 : 0);

  const std::size_t open = text.find_first_of("<(", 1);
  std::string_view function = text.substr(0, open);
  const std::size_t scope = function.rfind("::");
  if (scope != kNotFound && function.size() - scope - 2 >= kShortestTellingName) function.remove_prefix(scope + 2);
  std::string brief(function);
  if (open != kNotFound && text[open] == '<') {
    if (const std::string_view word = telling_argument(text.substr(open)); !word.empty())
      brief += "<" + std::string(word) + ">";
  }
  return brief;
}

}  // namespace hotstep
