#pragma once

#include <map>
#include <string>

#include "audit/elf_image.hpp"
#include "model/node.hpp"

namespace tfhpc {

class JsonFields;

/// CPU features, each with the evidence for it.
using Evidence = std::map<std::string, std::string>;

/// The CPU features in one file's code. Containing an instruction is not needing it: a *dispatched*
/// feature is used only after a run-time check of the CPU.
struct IsaFindings {
    Evidence required;
    Evidence undecided;
    Features dispatched;
    bool has_feature_guard = false;   ///< TensorFlow's list of the features it was compiled for
    bool is_large = false;            ///< it has enough vector functions for statistics
    bool is_wholly_avx = false;       ///< nearly all of its vector functions are AVX-encoded
    bool can_dispatch = false;        ///< it has some means to check the CPU's features
    std::set<Address> cpu_reporters;  ///< functions and variables that report them
    std::set<Address> cpu_readers;    ///< short functions that may return what a query stored

    bool operator==(const IsaFindings&) const = default;
};

void list_fields(JsonFields& field, IsaFindings& isa);

/// Classifies the features of an x86-64 file. One that cannot dispatch requires all that it has.
/// Otherwise a small file is judged by its call graph, and a large one mostly by statistics.
IsaFindings find_x86_needs(const ElfImage& image);

}  // namespace tfhpc
