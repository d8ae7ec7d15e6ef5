#pragma once

#include <map>
#include <string>

#include "audit/elf_image.hpp"
#include "model/node.hpp"

namespace tfhpc {

/// CPU features, each with the evidence for it.
using Evidence = std::map<std::string, std::string>;

/// Containing an instruction is not needing it: many libraries ask the CPU first.
struct IsaFindings {
    Evidence required;
    Evidence undecided;
    Features dispatched;
    bool lists_its_flags = false;  ///< has TensorFlow's own list of what it was compiled for
    bool is_large = false;
    bool is_wholly_avx = false;
    bool can_choose = false;
    std::set<Address> tellers;  ///< functions and variables that can tell other files of the CPU
};

/// Sorts the features in an x86-64 file's code. docs/checks.md gives the rules.
IsaFindings find_x86_needs(const ElfImage& image);

}  // namespace tfhpc
