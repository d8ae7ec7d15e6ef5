#pragma once

#include <array>
#include <functional>
#include <map>

#include "audit/x86_forms.hpp"

namespace tfhpc {

/// Zydis, asked once for each form. Compilers repeat a few thousand forms millions of times, and a
/// look in a trie of their leading bytes is many times as fast as decoding. The trie leaves out
/// the bits that only choose a register, and so fits the CPU's caches.
class Decoder {
public:
    using Forms = std::span<const std::uint32_t>;
    /// Is given a piece's number, an offset in it, and the instructions from there on.
    using Taker = std::function<void(std::size_t, std::size_t, Forms)>;

    static constexpr std::size_t most_at_once = 512;

    Decoder();

    /// The number of the form that the bytes start with.
    std::uint32_t decode_one(Bytes bytes);

    /// Passes on each piece's instructions in order, up to `most_at_once` at a time.
    void decode(std::span<const Bytes> pieces, const Taker& take);

    /// Valid until more is decoded.
    [[nodiscard]] const InstructionForm& form(std::uint32_t number) const { return forms_[number]; }

private:
    struct Lane;
    bool refill(Lane& lane, std::span<const Bytes> pieces, std::size_t& next, const Taker& take);
    std::uint32_t learn(Bytes bytes);

    /// By the next byte: a node if positive, the complement of a form if negative. Node 0 leads
    /// nowhere, and node 1 is the root.
    std::vector<std::array<std::int16_t, 256>> trie_;
    std::vector<InstructionForm> forms_;
    std::map<std::tuple<const char*, std::uint64_t, int, int>, std::uint32_t> numbers_;
};

}  // namespace tfhpc
