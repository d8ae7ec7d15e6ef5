#pragma once

#include <bitset>

#include "audit/elf_image.hpp"
#include "model/node.hpp"

struct ZydisDecodedInstruction_;

namespace tfhpc {

/// A set of the CPU features, beyond SSE2, that the decoder tells apart.
using FeatureMask = std::bitset<64>;

Features features_in(FeatureMask mask);
FeatureMask mask_of(std::string_view feature);

/// What the audit needs to know of an instruction. Many instructions share one form, since it
/// leaves out registers, displacements and immediates.
struct InstructionForm {
    enum class Kind : std::uint8_t { plain, branch, reference, cpuid, xgetbv };

    FeatureMask needs;
    const char* mnemonic = "";
    std::uint8_t length = 0;
    std::uint8_t offset_at = 0;  ///< where the displacement of a branch or a reference starts
    std::uint8_t offset_size = 0;
    Kind kind = Kind::plain;
    bool is_vector = false;
};

InstructionForm form_of(const ZydisDecodedInstruction_& instruction);

}  // namespace tfhpc
