#pragma once

#include <string>

#include "audit/x86_decoder.hpp"

namespace tfhpc {

/// All of a file's code. It must not be copied, since `functions` point into `targets`.
struct DecodedCode {
    std::vector<Function> functions;  ///< sorted by address
    std::vector<std::vector<Address>> targets;
};

/// Uses several CPUs.
DecodedCode decode_functions(const ElfImage& image);

/// Describes the first instruction that needs a feature: "vfmadd231ps at 0x4a10 in multiply".
std::string first_use(const ElfImage& image, const Function& function, std::string_view feature);

}  // namespace tfhpc
