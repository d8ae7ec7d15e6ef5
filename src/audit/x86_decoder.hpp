#pragma once

#include <array>
#include <map>

#include "audit/x86_forms.hpp"

namespace tfhpc {

/// One function, or a stretch of code that the unwind tables do not cover.
struct Function {
    Address start = 0;
    std::uint64_t size = 0;
    FeatureMask features;
    bool uses_vectors = false;
    bool reads_cpuid = false;
    bool reads_xcr0 = false;
    bool undecodable = false;             ///< has bytes that are not instructions: probably data
    std::span<const Address> calls;       ///< the targets of direct calls and jumps that leave it
    std::span<const Address> references;  ///< the targets of its RIP-relative operands

    [[nodiscard]] bool queries_cpu() const { return reads_cpuid || reads_xcr0; }
};

/// A cache in front of the Zydis disassembler. Compilers repeat a few thousand instruction forms
/// millions of times, so what Zydis has said of each is built into an automaton that takes one
/// lookup for each byte. Bytes that differ only in register numbers share a state.
///
/// The automaton first runs over a block without regard to functions, and records its states. Each
/// function then corrects the record from its start until the two agree, which in x86 code takes a
/// few bytes, and looks only at the instructions that have an effect.
class Decoder {
public:
    Decoder() { forget(); }

    /// Fills in what each function does. They are sorted, and `code` begins with the first. Their
    /// calls and references point into the result.
    [[nodiscard]] std::vector<Address> decode(Bytes code, std::span<Function> functions);

    /// The offset and the mnemonic of the first instruction that needs one of `features`.
    std::optional<std::pair<std::size_t, const char*>> find(Bytes code, FeatureMask features);

private:
    using State = std::uint16_t;
    using Row = std::array<State, 256>;

    /// What an instruction adds to its function. It is known at the instruction's *last telling
    /// byte*, which only a displacement or an immediate follows.
    struct Effect {
        std::uint64_t needs = 0;
        std::uint8_t marks = 0;
        std::uint8_t rest = 0;   ///< the bytes after the last telling one
        std::int8_t field = 0;   ///< from that byte to the four that end with the target's distance
        std::uint8_t shift = 0;  ///< 24 if the distance has only one byte
        bool is_branch = false;
        bool is_reference = false;

        // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 sees a 0 in the code that it generates.
        auto operator<=>(const Effect&) const = default;
    };
    struct Tally;

    // State 0 follows bytes that have not been seen. The others below `root` are effects.
    static constexpr State root = 512;
    static constexpr std::size_t lanes = 8;
    static constexpr std::size_t lane_size = 2112;  // not a power of 2, or lanes share cache sets
    static constexpr std::size_t margin = 64;

    void forget();
    static void run_lanes(const State* table, const std::uint8_t* bytes, State* record,
                          std::size_t steps);
    void load(Bytes code, std::size_t from);
    void correct(std::size_t from, State state, std::size_t at_least_to);
    [[nodiscard]] bool ends_instruction(State state) const;
    std::size_t add_effects(std::size_t from, std::size_t to, Tally& tally) const;
    std::size_t add_by_zydis(Bytes bytes, std::size_t offset, Tally& tally);
    void add_function(Bytes code, std::size_t at, std::size_t end, Tally& tally);
    std::optional<State> state_for(const Effect& effect);
    void learn(const ZydisDecodedInstruction_& instruction, Bytes telling, State last);

    std::vector<Row> table_;
    std::vector<Effect> effects_;  ///< by their states
    std::map<Effect, State> states_of_effects_;

    std::size_t block_start_ = 0;  ///< in the code that is being decoded
    std::size_t block_size_ = 0;
    std::array<std::uint8_t, margin + lanes * lane_size + margin> block_{};
    std::array<State, lanes * lane_size + margin> states_{};  ///< after each byte of the block
    std::vector<Address> calls_, references_;
};

}  // namespace tfhpc
