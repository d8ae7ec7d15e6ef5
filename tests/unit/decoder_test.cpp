#include <Zydis/Zydis.h>
#include <fmt/format.h>

#include <random>

#include "audit/elf_reader.hpp"
#include "audit/x86_decoder.hpp"
#include "support/parallel.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

std::optional<ZydisDecodedInstruction> zydis_reading(Bytes bytes) {
    ZydisDecoder zydis;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    const auto status =
        ZydisDecoderDecodeInstruction(&zydis, nullptr, bytes.data(), bytes.size(), &instruction);
    return ZYAN_SUCCESS(status) ? std::optional(instruction) : std::nullopt;
}

std::string summary_of(const Function& function) {
    return fmt::format("at {:x}: {}; marks {} {} {} {}; calls {:x}; references {:x}",
                       function.start, join(features_in(function.features), " "),
                       function.uses_vectors, function.reads_cpuid, function.reads_xcr0,
                       function.undecodable, fmt::join(function.calls, " "),
                       fmt::join(function.references, " "));
}

/// Asks Zydis about each instruction. `first_avx` is the offset of the first that needs AVX.
std::string summary_by_zydis(Bytes code, Address start, std::optional<std::size_t>& first_avx) {
    using Kind = InstructionForm::Kind;
    Function function;
    function.start = start;
    std::vector<Address> calls;
    std::vector<Address> references;
    const auto avx = mask_of("avx");
    for (std::size_t at = 0; at < code.size();) {
        const auto instruction = zydis_reading(code.subspan(at));
        if (!instruction) {
            function.undecodable |= code[at++] != 0;
            continue;
        }
        const auto form = form_of(*instruction);
        if (!first_avx && (form.needs & avx).any()) first_avx = at;
        at += form.length;
        function.features |= form.needs;
        function.uses_vectors |= form.is_vector;
        function.reads_cpuid |= form.kind == Kind::cpuid;
        function.reads_xcr0 |= form.kind == Kind::xgetbv;
        const auto branch = at + instruction->raw.imm[0].value.u;
        if (form.kind == Kind::branch && branch >= code.size()) calls.push_back(start + branch);
        if (form.kind == Kind::reference)
            references.push_back(start + at + static_cast<Address>(instruction->raw.disp.value));
    }
    function.calls = calls;
    function.references = references;
    return summary_of(function);
}

}  // namespace

TEST_CASE("the caching decoder agrees with Zydis on each function") {
    // The input is this program's own code, and then random instructions, which have the rare
    // forms.
    const auto image = read_elf("/proc/self/exe", "this", Reading::code);
    const auto piece = image->read(*image->section_named(".text"));
    const auto text = piece.bytes.first(std::min<std::size_t>(piece.bytes.size(), 200'000));
    std::vector<std::uint8_t> code(text.begin(), text.end());
    std::vector<std::size_t> cuts;
    for (std::size_t at = 0; at < code.size();) {
        const auto instruction = zydis_reading(Bytes(code).subspan(at));
        if (!instruction) code.resize(at);
        cuts.push_back(at);
        at += instruction ? instruction->length : 0;
    }
    std::mt19937 random(1);
    while (code.size() < 400'000) {
        std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
        for (auto& byte : bytes) byte = static_cast<std::uint8_t>(random());
        constexpr std::array<std::uint8_t, 4> escapes{0xC4, 0xC5, 0x62, 0x0F};
        if (random() % 2 == 0) bytes[0] = escapes.at(random() % 4);
        cuts.push_back(code.size());
        const auto instruction = zydis_reading(bytes);
        if (instruction)
            code.insert(code.end(), bytes.begin(), bytes.begin() + instruction->length);
        if (random() % 500 == 0) code.push_back(0x06);  // which is no instruction
        if (random() % 500 == 0) append(code, {0x0F, 0xA2, 0x0F, 0x01, 0xD0});
    }
    // Some functions span several of the decoder's blocks, some have gaps between them, and some
    // end within an instruction.
    constexpr Address origin = 0x400000;
    std::vector<Function> functions;
    for (std::size_t i = 0, count = 0; i < cuts.size(); i += count + random() % 2) {
        count = 1 + random() % (functions.size() % 200 == 100 ? 20'000 : 60);
        const auto size = cuts[std::min(i + count, cuts.size() - 1)] - cuts[i];
        auto& function = functions.emplace_back();
        function.start = origin + cuts[i];
        function.size = size > 0 && random() % 4 == 0 ? size - 1 : size;
    }

    Decoder decoder;
    for (const char* round : {"while it learns", "once it has learned"}) {
        CAPTURE(round);
        const auto targets = decoder.decode(code, functions);
        for (const auto& function : functions) {
            const auto own = Bytes(code).subspan(function.start - origin, function.size);
            std::optional<std::size_t> first_avx;
            REQUIRE(summary_of(function) == summary_by_zydis(own, function.start, first_avx));
            const auto found = decoder.find(own, mask_of("avx"));
            REQUIRE((found ? std::optional(found->first) : std::nullopt) == first_avx);
        }
    }
    CHECK(functions.size() > 100);
}

TEST_CASE("nested parallel loops visit each index once, and pass on a failure") {
    std::vector<int> visits(40 * 40);
    for_each_in_parallel(40, [&](std::size_t outer) {
        for_each_in_parallel(40, [&](std::size_t inner) { ++visits[outer * 40 + inner]; });
    });
    CHECK(visits == std::vector(visits.size(), 1));
    CHECK(error_of([] {
              for_each_in_parallel(9, [](std::size_t i) {
                  if (i == 5) throw InputError("the fifth");
              });
          }) == "the fifth");
}

}  // namespace tfhpc::testing
