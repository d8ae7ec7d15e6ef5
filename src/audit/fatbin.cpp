#include "audit/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <set>

#include "model/json.hpp"

namespace tfhpc {
namespace {

// A fat binary container is a 16-byte header and then entries. Only payloads are compressed.
constexpr std::string_view container_start{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};
constexpr std::size_t container_header = 16;
constexpr std::size_t least_entry_header = 48;

// Bits of an entry's flags.
constexpr std::uint64_t packed_by_lz4 = 0x2000;
constexpr std::uint64_t packed_by_zstd = 0x8000;
constexpr std::uint64_t one_architecture_only = 0x100000;
constexpr std::uint64_t one_family_only = 0x200000;

Version dotted(unsigned major, unsigned minor) {
    return *Version::parse(std::to_string(major) + '.' + std::to_string(minor));
}

std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The CUDA release that made a cubin: in e_version until CUDA 12, then in a note.
std::optional<Version> release_of(Bytes cubin) {
    constexpr std::string_view note = "Cuda compilation tools, release ";
    if (!text_of(cubin).starts_with("\177ELF")) return std::nullopt;
    const auto stamp = number_at<std::uint32_t>(cubin, 20).value_or(0);
    if (stamp >= 70 && stamp < 130) return dotted(stamp / 10, stamp % 10);
    const auto at = text_of(cubin).find(note);
    if (at == std::string_view::npos) return std::nullopt;
    return Version::find_in(text_of(cubin).substr(at, note.size() + 8));
}

/// A compressed entry's payload as it was before. Empty if it is damaged.
std::vector<std::uint8_t> unpacked(Bytes header, Bytes payload, std::uint64_t flags) {
    const auto packed_size = *number_at<std::uint32_t>(header, 16);
    const auto size = number_at<std::uint64_t>(header, 56).value_or(0);
    if (packed_size > payload.size() || std::max<std::uint64_t>(size, packed_size) > 256 * mebibyte)
        return {};
    std::vector<std::uint8_t> whole(size);
    const bool is_whole =
        (flags & packed_by_zstd) != 0
            ? ZSTD_decompress(whole.data(), size, payload.data(), packed_size) == size
            : LZ4_decompress_safe(text_of(payload).data(), reinterpret_cast<char*>(whole.data()),
                                  static_cast<int>(packed_size),
                                  static_cast<int>(size)) == static_cast<int>(size);
    if (!is_whole) whole.clear();
    return whole;
}

struct Contents {
    std::set<Version> cubin, ptx, exact, family_ptx, exact_ptx;
    Version highest;
    std::optional<Version> ptx_language;
    std::optional<Version> release;
    int tries_left = 8;  ///< to date a cubin, since unpacking all of them would take seconds

    void add(Bytes header, Bytes payload) {
        enum class Kind : std::uint16_t { ptx = 1, cubin = 2 };
        const auto kind = *number_at<Kind>(header, 0);
        const auto number = *number_at<std::uint32_t>(header, 28);
        const auto flags = *number_at<std::uint64_t>(header, 40);
        if (kind != Kind::ptx && kind != Kind::cubin) return;
        const auto capability = dotted(number / 10, number % 10);
        const bool is_exact = (flags & one_architecture_only) != 0;
        highest = std::max(highest, capability.first(1));
        if (kind == Kind::ptx) {
            auto& portable = (flags & one_family_only) != 0 ? family_ptx : ptx;
            (is_exact ? exact_ptx : portable).insert(capability);
            ptx_language = std::max(ptx_language.value_or(Version()),
                                    dotted(*number_at<std::uint16_t>(header, 26),
                                           *number_at<std::uint16_t>(header, 24)));
            return;
        }
        // A family's cubin, such as sm_100f, runs on the same GPUs as an ordinary one.
        (is_exact ? exact : cubin).insert(capability);
        if (release || tries_left == 0) return;
        --tries_left;
        release = (flags & (packed_by_lz4 | packed_by_zstd)) != 0
                      ? release_of(unpacked(header, payload, flags))
                      : release_of(payload);
    }

    /// Returns the container's size, or 0 if the magic number was a chance match.
    std::size_t add_container(Bytes bytes) {
        const auto size = number_at<std::uint64_t>(bytes, 8).value_or(0);
        if (size == 0 || size > bytes.size() - container_header) return 0;
        for (auto rest = bytes.subspan(container_header, size);
             rest.size() >= least_entry_header;) {
            const auto header = *number_at<std::uint32_t>(rest, 4);
            const auto payload = *number_at<std::uint64_t>(rest, 8);
            if (header < least_entry_header || header > rest.size() ||
                payload > rest.size() - header)
                break;
            add(rest.first(header), rest.subspan(header, payload));
            rest = rest.subspan(header + payload);
        }
        return container_header + size;
    }
};

/// Finds the oldest CUDA release that could have made the file's GPU code, and is not older than
/// the release that its cubins or its libcudart name.
void date(const ElfImage& image, const GpuFindings& contents, const CudaTable& releases,
          Requirements& needs) {
    constexpr std::string_view runtime = "libcudart.so.";
    auto& least = needs.cuda = contents.release;
    for (const auto& library : image.libraries) {
        if (library.starts_with(runtime))
            least = std::max(least, Version::parse(library.substr(runtime.size())));
    }
    if (releases.empty() || (!least && !contents.highest)) return;
    for (const auto& [version, release] : releases) {
        if (version >= least && release.ptx >= contents.ptx_language &&
            release.highest >= contents.highest) {
            least = version;
            return;
        }
    }
    needs.newer_than_cuda = releases.rbegin()->first;
    least = std::max(least, needs.newer_than_cuda);
}

std::vector<Version> listed(const std::set<Version>& capabilities) {
    return {capabilities.begin(), capabilities.end()};
}

}  // namespace

void list_fields(JsonFields& field, GpuFindings& gpu) {
    auto& [code, highest, ptx_language, release] = gpu;
    field.if_set("code", code);
    field.if_set("highest", highest);
    field.if_set("ptx", ptx_language);
    field.if_set("release", release);
}

GpuFindings find_gpu_code(const ElfImage& image) {
    Contents contents;
    for (const auto& section : image.sections) {
        // TensorFlow keeps its generated kernels in .rodata, where cuobjdump does not look.
        if (section.name != ".nv_fatbin" && section.name != ".rodata" && section.name != ".lrodata")
            continue;
        const auto piece = image.read(section);
        for (auto rest = piece.bytes; !rest.empty();) {
            const void* found =
                ::memmem(rest.data(), rest.size(), container_start.data(), container_start.size());
            if (found == nullptr) break;
            rest = rest.subspan(
                static_cast<std::size_t>(static_cast<const std::uint8_t*>(found) - rest.data()));
            rest = rest.subspan(std::max<std::size_t>(1, contents.add_container(rest)));
        }
    }
    const GpuCode code{listed(contents.cubin), listed(contents.ptx), listed(contents.exact),
                       listed(contents.family_ptx), listed(contents.exact_ptx)};
    return {code, contents.highest == Version() ? std::nullopt : std::optional(contents.highest),
            contents.ptx_language, contents.release};
}

void add_gpu_needs(const ElfImage& image, const GpuFindings& gpu, const CudaTable& releases,
                   Requirements& needs) {
    if (!gpu.code.empty()) needs.gpu_code.push_back(gpu.code);
    needs.needs_driver = contains(image.libraries, "libcuda.so.1");
    date(image, gpu, releases, needs);
    if (const auto after = needs.cuda ? releases.upper_bound(*needs.cuda) : releases.begin();
        after != releases.begin()) {
        needs.driver = std::prev(after)->second.least_driver;
        needs.jit_driver = std::prev(after)->second.driver;
        needs.compat_branches = std::prev(after)->second.compat_branches;
    }
}

}  // namespace tfhpc
