#include "audit/x86_decoder.hpp"

#include <Zydis/Zydis.h>

#include <bit>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tfhpc {
namespace {

enum Mark : std::uint8_t { vector_mark = 1, cpuid_mark = 2, xgetbv_mark = 4, invalid_mark = 8 };

/// How many leading bytes determine the form. A SIB byte counts only if it can add a displacement.
std::size_t telling_bytes(const ZydisDecodedInstruction& instruction) {
    const auto& raw = instruction.raw;
    if (instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) return instruction.length;
    if ((instruction.attributes & ZYDIS_ATTRIB_HAS_SIB) != 0 && raw.modrm.mod != 0)
        return raw.sib.offset;
    if (raw.disp.size != 0) return raw.disp.offset;
    return raw.imm[0].size != 0 ? raw.imm[0].offset : instruction.length;
}

/// The `bits` of an instruction byte that only select registers, and so do not change the form. The
/// exception is whether `byte & field` equals `special`, which does.
struct RegisterBits {
    unsigned bits = 0;
    unsigned field = 0;
    unsigned special = 0;
};

RegisterBits register_bits(const ZydisDecodedInstruction& instruction, std::size_t at) {
    const auto& raw = instruction.raw;
    const auto has = [&](ZydisInstructionAttributes part) {
        return (instruction.attributes & part) != 0;
    };
    if (has(ZYDIS_ATTRIB_HAS_REX) && at == raw.rex.offset) return {0x07};
    if (has(ZYDIS_ATTRIB_HAS_SIB) && at == raw.sib.offset) return {0xFF, 0x07, 0x05};
    if (!has(ZYDIS_ATTRIB_HAS_VEX) || at <= raw.vex.offset || at >= raw.vex.offset + raw.vex.size)
        return {};
    if (raw.vex.size == 3 && at == raw.vex.offset + 1U) return {0xE0};
    // VEX.vvvv must be all ones in an instruction that does not use it.
    return {raw.vex.size == 2 ? 0xF8U : 0x78U, 0x78, 0x78};
}

/// Sets the edge for `byte`, and for each byte that differs from it only in register numbers.
void link_alike(std::span<std::uint16_t> row, unsigned byte, RegisterBits free, std::uint16_t to) {
    const bool is_special = (byte & free.field) == free.special;
    for (unsigned choice = free.bits;; choice = (choice - 1) & free.bits) {
        const auto other = (byte & ~free.bits) | choice;
        if (((other & free.field) == free.special) == is_special) row[other] = to;
        if (choice == 0) return;
    }
}

/// A bit for each of 64 numbers that is below `limit`, which is at most 32,767.
std::uint64_t bits_below(const std::uint16_t* numbers, std::uint16_t limit) {
    std::uint64_t bits = 0;
#ifdef __SSE2__
    const auto test = [&](std::size_t at) {
        const auto eight = _mm_loadu_si128(reinterpret_cast<const __m128i*>(numbers + at));
        const auto excess = _mm_subs_epu16(eight, _mm_set1_epi16(static_cast<short>(limit - 1)));
        return _mm_cmpeq_epi16(excess, _mm_setzero_si128());
    };
#pragma GCC unroll 4
    for (std::size_t at = 0; at < 64; at += 16) {
        const auto sixteen = _mm_movemask_epi8(_mm_packs_epi16(test(at), test(at + 8)));
        bits |= static_cast<std::uint64_t>(sixteen) << at;
    }
#else
    for (std::size_t at = 0; at < 64; ++at) bits |= std::uint64_t{numbers[at] < limit} << at;
#endif
    return bits;
}

}  // namespace

/// The sum of the effects in one function.
struct Decoder::Tally {
    Address origin = 0;  ///< of the code
    Address start = 0;
    std::uint64_t size = 0;
    std::uint64_t wanted = 0;  ///< features at whose first use to stop
    std::optional<std::pair<std::size_t, const char*>> found{};
    std::uint64_t needs = 0;
    unsigned marks = 0;
    Address* call = nullptr;  ///< where the next one goes
    Address* reference = nullptr;

    /// `byte` is the last telling one, at `offset` in the code. Kinds of instruction come in no
    /// order that a CPU could predict, so this has no branches.
    void add(const Effect& effect, const std::uint8_t* byte, std::size_t offset) {
        needs |= effect.needs;
        marks |= effect.marks;
        const auto distance = *number_at<std::int32_t>({byte + effect.field, 4}, 0) >> effect.shift;
        const auto target = origin + offset + 1 + effect.rest + static_cast<Address>(distance);
        *call = *reference = target;
        call += static_cast<int>(effect.is_branch) & static_cast<int>(target - start >= size);
        reference += static_cast<int>(effect.is_reference);
    }
};

void Decoder::forget() {
    // The state `root + n` skips n bytes.
    table_.assign(root + ZYDIS_MAX_INSTRUCTION_LENGTH, {});
    for (std::size_t state = root + 1; state < table_.size(); ++state)
        table_[state].fill(static_cast<State>(state - 1));
    effects_.assign(1, {});
    states_of_effects_.clear();
}

/// Each lookup depends on the one before, so several lanes of the block advance together. All but
/// the first begin with a guess. Inlined, GCC would keep the states on the stack.
[[gnu::noinline]] void Decoder::run_lanes(const State* table, const std::uint8_t* bytes,
                                          State* record, std::size_t steps) {
    std::array<std::size_t, lanes> state;
    state.fill(root);
    for (const auto* const end = bytes + steps; bytes != end; ++bytes, ++record) {
#pragma GCC unroll 8
        for (std::size_t lane = 0; lane < lanes; ++lane) {
            state[lane] = table[state[lane] * 256 + bytes[lane * lane_size]];
            record[lane * lane_size] = static_cast<State>(state[lane]);
        }
    }
}

void Decoder::load(Bytes code, std::size_t from) {
    constexpr std::size_t most_states = 30'000;  // one block adds at most a state for each byte
    if (table_.size() > most_states) forget();
    block_start_ = from;
    block_size_ = std::min(lanes * lane_size, code.size() - from);
    std::copy_n(&code[from], block_size_, &block_[margin]);
    run_lanes(table_.data()->data(), &block_[margin], states_.data(),
              std::min(lane_size, block_size_));
    for (auto seam = lane_size; seam < block_size_; seam += lane_size)
        correct(seam, states_[seam - 1], seam);
}

/// Runs the automaton again from a place and a state, until it falls in with the record.
void Decoder::correct(std::size_t from, State state, std::size_t at_least_to) {
    for (auto at = from; at < block_size_; ++at) {
        state = table_[state][block_[margin + at]];
        if (std::exchange(states_[at], state) == state && at >= at_least_to) return;
    }
}

/// After an unknown byte too, the automaton goes on as if an instruction began.
bool Decoder::ends_instruction(State state) const {
    return state < root ? effects_[state].rest == 0 : state == root;
}

/// Adds the effects in a part of the block. Returns `to`, or the first byte that needs Zydis.
std::size_t Decoder::add_effects(std::size_t from, std::size_t to, Tally& tally) const {
    auto own = tally;  // which the compiler may keep in registers
    const auto* const effects = effects_.data();
    const auto start = block_start_;
    for (; from < to; from += 64) {
        auto bits = bits_below(&states_[from], root);
        if (to - from < 64) bits &= (std::uint64_t{1} << (to - from)) - 1;
        for (; bits != 0; bits &= bits - 1) {
            const auto at = from + static_cast<std::size_t>(std::countr_zero(bits));
            const auto& effect = effects[states_[at]];
            if (states_[at] == 0 || (effect.needs & own.wanted) != 0) {
                to = at;
                break;
            }
            own.add(effect, &block_[margin + at], start + at);
        }
    }
    tally = own;
    return to;
}

/// Adds and learns the instruction that `bytes` begin with, and returns its length.
std::size_t Decoder::add_by_zydis(Bytes bytes, std::size_t offset, Tally& tally) {
    using Kind = InstructionForm::Kind;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(),
                                                    &instruction))) {
        if (bytes[0] != 0) tally.marks |= invalid_mark;  // zeros pad sections
        return 1;
    }
    const auto form = form_of(instruction);
    const auto last = static_cast<int>(telling_bytes(instruction)) - 1;
    Effect effect{.needs = form.needs.to_ullong(),
                  .rest = static_cast<std::uint8_t>(form.length - 1 - last),
                  .is_branch = form.kind == Kind::branch,
                  .is_reference = form.kind == Kind::reference};
    if (form.is_vector) effect.marks |= vector_mark;
    if (form.kind == Kind::cpuid) effect.marks |= cpuid_mark;
    if (form.kind == Kind::xgetbv) effect.marks |= xgetbv_mark;
    if (form.offset_size != 0) {
        effect.field = static_cast<std::int8_t>(form.offset_at + form.offset_size - 4 - last);
        effect.shift = form.offset_size == 4 ? 0 : 24;
    }
    const auto telling = bytes.first(static_cast<std::size_t>(last) + 1);
    if (const auto state = state_for(effect)) learn(instruction, telling, *state);
    if ((effect.needs & tally.wanted) != 0) tally.found.emplace(offset, form.mnemonic);
    const auto at = offset + telling.size() - 1;
    tally.add(effect, &block_[margin + at - block_start_], at);
    return form.length;
}

/// The state that follows an instruction's last telling byte. Nothing if no more effects fit.
std::optional<Decoder::State> Decoder::state_for(const Effect& effect) {
    const auto skip = static_cast<State>(root + effect.rest);
    if (effect == Effect{.rest = effect.rest}) return skip;
    if (const auto known = states_of_effects_.find(effect); known != states_of_effects_.end())
        return known->second;
    if (effects_.size() == root) return std::nullopt;
    const auto state = states_of_effects_[effect] = static_cast<State>(effects_.size());
    effects_.push_back(effect);
    table_[state] = table_[skip];
    return state;
}

void Decoder::learn(const ZydisDecodedInstruction& instruction, Bytes telling, State last) {
    const auto first_step = table_[root][telling[0]];
    State state = root;
    for (std::size_t at = 0; at + 1 < telling.size(); ++at) {
        if (table_[state][telling[at]] < root + ZYDIS_MAX_INSTRUCTION_LENGTH) {
            link_alike(table_[state], telling[at], register_bits(instruction, at),
                       static_cast<State>(table_.size()));
            table_.emplace_back();
        }
        state = table_[state][telling[at]];
    }
    link_alike(table_[state], telling.back(), register_bits(instruction, telling.size() - 1), last);
    if (table_[root][telling[0]] == first_step) return;
    for (std::size_t other = 0; other < effects_.size(); ++other) {
        if (effects_[other].rest == 0) table_[other] = table_[root];
    }
}

/// Adds the instructions of the code from `at` to `end`.
void Decoder::add_function(Bytes code, std::size_t at, std::size_t end, Tally& tally) {
    const auto make_room = [](std::vector<Address>& list, Address*& next) {
        const auto used = static_cast<std::size_t>(next - list.data());
        if (list.size() - used <= lanes * lane_size) list.resize(2 * (used + lanes * lane_size));
        next = list.data() + used;
    };
    for (auto retried = end; at < end && !tally.found;) {
        if (at < block_start_ || std::min(at + margin, code.size()) > block_start_ + block_size_)
            load(code, at);
        make_room(calls_, tally.call);
        make_room(references_, tally.reference);
        const auto from = at - block_start_;
        const auto start_before = [&](std::size_t place) {
            while (place > from && !ends_instruction(states_[place - 1])) --place;
            return place;
        };
        correct(from, root, from);
        const auto to = start_before(std::min(end - block_start_, block_size_));
        const auto stop = add_effects(from, to, tally);
        at = block_start_ + start_before(stop);
        if (stop < to && retried != at) {
            // The automaton may have learned this instruction since the block was loaded.
            retried = at;
            correct(at - block_start_, root, stop);
        } else if (at == block_start_ + from) {
            at += add_by_zydis(code.subspan(at, end - at), at, tally);
        }
    }
}

std::vector<Address> Decoder::decode(Bytes code, std::span<Function> functions) {
    block_size_ = 0;
    std::vector<std::pair<std::ptrdiff_t, std::ptrdiff_t>> ends{{0, 0}};
    ends.reserve(functions.size() + 1);
    for (auto& function : functions) {
        const auto at = std::min<std::size_t>(function.start - functions[0].start, code.size());
        Tally tally{.origin = functions[0].start,
                    .start = function.start,
                    .size = std::min<std::size_t>(function.size, code.size() - at),
                    .call = calls_.data() + ends.back().first,
                    .reference = references_.data() + ends.back().second};
        add_function(code, at, at + tally.size, tally);
        function.features = tally.needs;
        function.uses_vectors = (tally.marks & vector_mark) != 0;
        function.reads_cpuid = (tally.marks & cpuid_mark) != 0;
        function.reads_xcr0 = (tally.marks & xgetbv_mark) != 0;
        function.undecodable = (tally.marks & invalid_mark) != 0;
        ends.emplace_back(tally.call - calls_.data(), tally.reference - references_.data());
    }
    const auto [calls, references] = ends.back();
    std::vector<Address> targets;
    targets.reserve(static_cast<std::size_t>(calls + references));
    targets.insert(targets.end(), calls_.begin(), calls_.begin() + calls);
    targets.insert(targets.end(), references_.begin(), references_.begin() + references);
    for (std::size_t i = 0; i < functions.size(); ++i) {
        const auto* const first = targets.data();
        functions[i].calls = {first + ends[i].first, first + ends[i + 1].first};
        functions[i].references = {first + calls + ends[i].second,
                                   first + calls + ends[i + 1].second};
    }
    return targets;
}

std::optional<std::pair<std::size_t, const char*>> Decoder::find(Bytes code, FeatureMask features) {
    block_size_ = 0;
    Tally tally{
        .wanted = features.to_ullong(), .call = calls_.data(), .reference = references_.data()};
    add_function(code, 0, code.size(), tally);
    return tally.found;
}

}  // namespace tfhpc
