#pragma once

#include <string>
#include <vector>

#include "support/error.hpp"

namespace tfhpc {

/// While one exists, it takes all that `print_text` is given, and a copy of each error that is
/// reported. Its owner can then print both as one JSON object.
struct HeldOutput {
    HeldOutput();
    HeldOutput(const HeldOutput&) = delete;
    HeldOutput& operator=(const HeldOutput&) = delete;
    ~HeldOutput();

    std::string text;
    std::vector<Error> errors;
};

}  // namespace tfhpc
