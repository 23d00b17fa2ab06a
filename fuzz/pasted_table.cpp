#include "notes.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) { return check_notes({data, size}); }
