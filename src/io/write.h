// Results are written whole or not at all.
#pragma once

#include <string>
#include <string_view>

namespace hotstep {

// Throws if `output` (empty for standard output) is the same file as `input`, under any name.
void refuse_to_overwrite(const std::string& input, const std::string& output);

// Throws if two outputs are one file, under any names. It need not exist yet.
void refuse_shared_output(const std::string& first, const std::string& second);

// Writes to the file `output`, or to standard output if that is empty. A reader that closed its pipe is no error.
void write_result(const std::string& output, std::string_view text);

void write_to_stderr(std::string_view text);

}  // namespace hotstep
