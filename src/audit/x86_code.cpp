#include "audit/x86_code.hpp"

#include <fmt/format.h>

#include <mutex>

#include "support/parallel.hpp"

namespace tfhpc {
namespace {

/// Lends a decoder to one thread. It then returns to a pool, so that its cache is reused.
std::unique_ptr<Decoder, void (*)(Decoder*)> borrow_decoder() {
    static std::mutex mutex;
    static std::vector<std::unique_ptr<Decoder>> idle;
    const auto give_back = [](Decoder* decoder) {
        const std::lock_guard lock(mutex);
        idle.emplace_back(decoder);
    };
    static std::size_t count = 0;
    const std::lock_guard lock(mutex);
    if (idle.empty()) {
        idle.reserve(++count);  // a destructor gives it back, and so must not run out of memory
        return {new Decoder, give_back};
    }
    auto* const decoder = idle.back().release();
    idle.pop_back();
    return {decoder, give_back};
}

/// Reads many small stretches of a section, while it holds only a large one around them.
class Window {
public:
    Window(const ElfImage& image, std::uint64_t width) : image_(image), width_(width) {}

    /// The result may be cut short, and is valid until the next call.
    Bytes at(Address address, std::uint64_t size) {
        const auto held = piece_.bytes.size();
        if (address - start_ > held || size > held - (address - start_)) {
            const auto* section = image_.section_at(address);
            if (section == nullptr) return {};
            start_ = address - (address - section->address) % width_;
            piece_ = {};
            piece_ = image_.read(start_, width_ + size);
            if (address - start_ > piece_.bytes.size()) return {};
        }
        const auto rest = piece_.bytes.subspan(address - start_);
        return rest.first(std::min(size, rest.size()));
    }

private:
    const ElfImage& image_;
    std::uint64_t width_;
    Address start_ = 0;
    Piece piece_;
};

/// The start and size of each function in the unwind table, which stripping leaves in place.
std::vector<std::pair<Address, std::uint32_t>> unwound_ranges(const ElfImage& image) {
    constexpr std::uint32_t usual_encodings = 0x3B031B01;
    std::vector<std::pair<Address, std::uint32_t>> ranges;
    const auto* table = image.section_named(".eh_frame_hdr");
    const auto index = table == nullptr ? Piece() : image.read(*table);
    if (table == nullptr || number_at<std::uint32_t>(index.bytes, 0) != usual_encodings)
        return ranges;
    const auto offset = [](Address base, std::int32_t by) {
        return base + static_cast<Address>(std::int64_t{by});
    };
    // The entries are in no order, so this holds all of them in any usual file.
    Window frames(image, 128 * mebibyte);
    for (std::size_t at = 12; const auto frame = number_at<std::int32_t>(index.bytes, at + 4);
         at += 8) {
        const auto start = offset(table->address, *number_at<std::int32_t>(index.bytes, at));
        const auto entry = offset(table->address, *frame);
        const auto fields = frames.at(entry, 16);
        const auto size = number_at<std::uint32_t>(fields, 12);
        if (size && offset(entry + 8, *number_at<std::int32_t>(fields, 8)) == start)
            ranges.emplace_back(start, *size);
    }
    if (!std::ranges::is_sorted(ranges)) std::ranges::sort(ranges);
    return ranges;
}

/// Whether a gap between functions has only the bytes of nop and int3 padding.
bool is_padding(Bytes gap) {
    constexpr std::string_view fillers{"\x00\x0F\x1F\x2E\x40\x44\x66\x80\x84\x90\xCC", 11};
    return std::ranges::all_of(gap, [&](char byte) { return contains(fillers, byte); });
}

std::vector<Function> find_functions(const ElfImage& image) {
    const auto ranges = unwound_ranges(image);
    std::vector<Function> functions;
    functions.reserve(ranges.size() + ranges.size() / 16);
    Window code(image, 8 * mebibyte);
    for (const auto& section : image.sections) {
        if (!section.executable) continue;
        std::size_t done = 0;
        const auto take_until = [&](std::size_t end) {
            end = std::min(end, section.stored.size);
            if (end <= done) return;
            auto& function = functions.emplace_back();
            function.start = section.address + done;
            function.size = end - done;
            done = end;
        };
        for (auto range = std::ranges::lower_bound(ranges, std::pair(section.address, 0U));
             range != ranges.end() && done < section.stored.size; ++range) {
            const auto start = range->first - section.address;
            if (start < section.stored.size && start > done &&
                is_padding(code.at(section.address + done, start - done)))
                done = start;
            take_until(start);
            take_until(start + range->second);
        }
        take_until(section.stored.size);
    }
    if (!std::ranges::is_sorted(functions, {}, &Function::start))
        std::ranges::sort(functions, {}, &Function::start);
    return functions;
}

}  // namespace

DecodedCode decode_functions(const ElfImage& image) {
    constexpr std::size_t batch = 1024;
    DecodedCode code{find_functions(image), {}};
    // The functions of a batch lie in one section, and are read together.
    std::vector<std::span<Function>> batches;
    for (auto rest = std::span(code.functions); !rest.empty();) {
        const auto* section = image.section_at(rest[0].start);
        const auto most = rest.first(std::min(batch, rest.size()));
        const auto end = std::find_if(most.begin() + 1, most.end(), [&](const Function& function) {
            return section == nullptr || function.start - section->address >= section->size;
        });
        rest = rest.subspan(batches.emplace_back(most.begin(), end).size());
    }
    code.targets.resize(batches.size());
    for_each_in_parallel(batches.size(), [&](std::size_t i) {
        const auto own = batches[i];
        const auto piece =
            image.read(own[0].start, own.back().start + own.back().size - own[0].start);
        code.targets[i] = borrow_decoder()->decode(piece.bytes, own);
    });
    return code;
}

std::string first_use(const ElfImage& image, const Function& function, std::string_view feature) {
    const auto code = image.read(function.start, function.size);
    const auto found = borrow_decoder()->find(code.bytes, mask_of(feature));
    if (!found) return "";
    const auto address = function.start + found->first;
    const auto name = image.function_name(address);
    return fmt::format("{} at {:#x} in {}", found->second, address,
                       name.empty() ? fmt::format("the function at {:#x}", function.start) : name);
}

}  // namespace tfhpc
