// Results are written whole or not at all.
#pragma once

#include <string>
#include <string_view>

namespace hotstep {

// Throws if `output` (empty for standard output) is the same file as `input`, under any name.
void refuse_to_overwrite(const std::string& input, const std::string& output);

// Writes to the file `output`, or to standard output if that is empty. A reader that closed its pipe is no error.
void write_result(const std::string& output, std::string_view text);

void write_to_stderr(std::string_view text);

}  // namespace hotstep
