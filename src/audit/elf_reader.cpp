#include "audit/elf_reader.hpp"

#include <fcntl.h>
#include <gelf.h>

#include <array>
#include <cstring>
#include <map>
#include <numeric>

#include "support/error.hpp"

namespace tfhpc {
namespace {

std::string architecture(const GElf_Ehdr& header) {
    const bool wide = header.e_ident[EI_CLASS] == ELFCLASS64;
    if (header.e_machine == EM_X86_64 && wide) return "x86_64";
    if (header.e_machine == EM_AARCH64) return "aarch64";
    if (header.e_machine == EM_386) return "i686";
    if (header.e_machine == EM_PPC64)
        return header.e_ident[EI_DATA] == ELFDATA2LSB ? "ppc64le" : "ppc64";
    return "ELF machine " + std::to_string(header.e_machine);
}

/// Guesses from its name whether an imported symbol reports CPU features.
bool reports_cpu_features(std::string_view name) {
    if (name.size() > 80) return false;
    const auto small = lower(name);
    const auto has = [&](const char* part) { return has_substring(small, part); };
    return name == "getauxval" || has("ia32cap") || has("cpu_model") || has("cpuinfo") ||
           has("cpuid") ||
           (has("cpu") && (has("feature") || has("supports") || has("_has") || has("cpu_flags")));
}

/// A radix sort, since linkers order relocations by symbol, and a library has 100,000s of them.
void sort_by_slot(std::vector<std::pair<Address, Address>>& pointers) {
    constexpr int digit_bits = 11;
    constexpr std::size_t radix = std::size_t{1} << digit_bits;
    const auto unsorted = std::is_sorted_until(pointers.begin(), pointers.end());
    const std::span rest(unsorted, pointers.end());
    Address differing = 0;
    for (const auto& [slot, target] : rest) differing |= slot ^ rest[0].first;
    for (int shift = std::countr_zero(differing);
         shift < static_cast<int>(std::bit_width(differing)); shift += digit_bits) {
        const std::vector copy(rest.begin(), rest.end());
        std::array<std::size_t, radix + 1> places{};
        for (const auto& one : copy) ++places[(one.first >> shift) % radix + 1];
        std::partial_sum(places.begin(), places.end(), places.begin());
        for (const auto& one : copy) rest[places[(one.first >> shift) % radix]++] = one;
    }
    // Only a slot with two relocations can still be out of order.
    if (!std::is_sorted(unsorted, pointers.end())) std::sort(unsorted, pointers.end());
    std::inplace_merge(pointers.begin(), unsorted, pointers.end());
}

class Reader {
public:
    /// Takes `elf` over. `source` gives the bytes of the same file.
    Reader(Elf* elf, ByteSource source, const std::string& shown)
        : owned_(elf, elf_end), elf_(elf), source_(std::move(source)), shown_(shown) {}

    std::optional<ElfImage> read(std::size_t file_size, Reading reading) {
        file_size_ = file_size;
        GElf_Ehdr header;
        if (gelf_getehdr(elf_, &header) == nullptr) malformed();
        if (header.e_type != ET_EXEC && header.e_type != ET_DYN) return std::nullopt;
        if (header.e_shoff > file_size ||
            file_size - header.e_shoff < std::uint64_t{header.e_shnum} * header.e_shentsize)
            malformed();
        image_.arch = architecture(header);
        if (reading == Reading::code) image_.source = source_;
        read_sections(reading);
        if (const auto* table = image_.section_named(".gnu.hash");
            table != nullptr && contains(Strings{"x86_64", "aarch64", "ppc64le"}, image_.arch))
            image_.hash_table = table->bytes;
        // Some libraries, such as libc, have an interpreter too. A program has no soname.
        const bool has_interpreter = image_.section_named(".interp") != nullptr;
        if (has_interpreter ? image_.soname.empty() : header.e_type == ET_EXEC)
            image_.entry = header.e_entry;
        return std::move(image_);
    }

private:
    void read_sections(Reading reading) {
        std::size_t names = 0;
        if (elf_getshdrstrndx(elf_, &names) != 0) malformed();
        Elf_Scn* symbols = nullptr;
        Elf_Data* versions = nullptr;
        for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
            const auto header = header_of(section);
            add_if_symbol_table(header);
            if ((header.sh_flags & SHF_ALLOC) == 0) continue;
            add_section(section, header, string_at(names, header.sh_name), reading);
            if (header.sh_type == SHT_DYNSYM) symbols = section;
            if (header.sh_type == SHT_GNU_versym) versions = data_of(section);
            if (header.sh_type == SHT_GNU_verdef) read_defined_versions(section, header);
            if (header.sh_type == SHT_RELA && reading == Reading::code)
                read_relocations(section, header);
            if (header.sh_type == SHT_DYNAMIC) read_libraries(section, header);
            if (header.sh_type == SHT_GNU_verneed) read_needed_versions(section, header);
        }
        if (symbols != nullptr) read_symbols(symbols, versions);
        sort_by_slot(image_.pointers);
        image_.slots = AddressIndex(image_.pointers, &std::pair<Address, Address>::first);
        if (reading != Reading::code) return;
        for (const char* name : {".init_array", ".ctors"}) {
            if (const auto* table = image_.section_named(name)) read_constructors(*table);
        }
    }

    [[noreturn]] void malformed() const {
        throw_if_out_of_memory();
        const int code = elf_errno();
        throw InputError(shown_ + " is a truncated or malformed ELF file" +
                             (code == 0 ? "" : std::string(": ") + elf_errmsg(code)),
                         "Copy or download it again.");
    }

    [[nodiscard]] GElf_Shdr header_of(Elf_Scn* section) const {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr) malformed();
        return header;
    }

    [[nodiscard]] Elf_Data* data_of(Elf_Scn* section) const {
        Elf_Data* data = elf_getdata(section, nullptr);
        if (data == nullptr) malformed();
        return data;
    }

    [[nodiscard]] Extent extent_of(const GElf_Shdr& header) const {
        if (header.sh_type == SHT_NOBITS || header.sh_size == 0) return {};
        if (header.sh_offset > file_size_ || file_size_ - header.sh_offset < header.sh_size)
            malformed();
        return {header.sh_offset, header.sh_size};
    }

    /// The bytes of a section, which the image then keeps.
    Bytes kept(std::size_t number) {
        if (const auto known = kept_.find(number); known != kept_.end()) return known->second;
        const auto [offset, size] = extent_of(header_of(elf_getscn(elf_, number)));
        return kept_[number] = image_.pieces.emplace_back(source_(offset, size)).bytes;
    }

    /// Large libraries have megabytes of names, so each is kept as a bare pointer.
    const char* string_at(std::size_t table, std::size_t offset) {
        const auto text = kept(table);
        if (offset >= text.size() || text.back() != 0) malformed();
        return reinterpret_cast<const char*>(&text[offset]);
    }

    void add_if_symbol_table(const GElf_Shdr& header) {
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
        GElf_Shdr names;
        if (gelf_getshdr(elf_getscn(elf_, header.sh_link), &names) == nullptr) return;
        image_.symbol_tables.emplace_back(Extent{header.sh_offset, header.sh_size},
                                          Extent{names.sh_offset, names.sh_size});
    }

    void add_section(Elf_Scn* section, const GElf_Shdr& header, std::string_view name,
                     Reading reading) {
        if (header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_TLS) != 0) return;
        const bool is_kept = name == ".dynsym" || name == ".dynstr" || name == ".gnu.hash" ||
                             (reading == Reading::code && name.starts_with(".plt"));
        image_.sections.push_back({std::string(name), header.sh_addr, header.sh_size,
                                   extent_of(header), is_kept ? kept(elf_ndxscn(section)) : Bytes(),
                                   (header.sh_flags & SHF_EXECINSTR) != 0,
                                   (header.sh_flags & SHF_WRITE) != 0});
    }

    void read_symbols(Elf_Scn* section, Elf_Data* versions) {
        constexpr GElf_Versym hidden = 0x8000;
        Elf_Data* data = data_of(section);
        const auto names = header_of(section).sh_link;
        GElf_Sym symbol;
        image_.defined.reserve(data->d_size / sizeof(Elf64_Sym));
        image_.defined.push_back(nullptr);
        for (int i = 1; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
            const char* const name = string_at(names, symbol.st_name);
            GElf_Versym version = VER_NDX_GLOBAL;
            if (versions != nullptr) gelf_getversym(versions, i, &version);
            // libgcc_s has a __cpu_model, of a hidden version that no new reference binds to.
            image_.defined.push_back(
                symbol.st_shndx != SHN_UNDEF && (version & hidden) == 0 ? name : nullptr);
            if (symbol.st_shndx == SHN_UNDEF) {
                if (GELF_ST_BIND(symbol.st_info) == STB_GLOBAL && version <= VER_NDX_GLOBAL)
                    image_.undefined.emplace_back(name);
                continue;
            }
            const auto type = GELF_ST_TYPE(symbol.st_info);
            if (type == STT_FUNC) image_.exports.push_back(symbol.st_value);
            if (type == STT_GNU_IFUNC) image_.resolvers.push_back(symbol.st_value);
            if (type == STT_FUNC && GELF_ST_BIND(symbol.st_info) != STB_WEAK && name[0] == 'P' &&
                std::strncmp(name, "PyInit_", 7) == 0)
                image_.python_inits.push_back(symbol.st_value);
        }
    }

    void read_relocations(Elf_Scn* section, const GElf_Shdr& header) {
        if (image_.arch != "x86_64") return;
        Elf_Data* data = data_of(section);
        Elf_Scn* table = header.sh_link == 0 ? nullptr : elf_getscn(elf_, header.sh_link);
        Elf_Data* symbols = table == nullptr ? nullptr : data_of(table);
        // Many relocations share a symbol, so remember which are known not to be CPU queries.
        std::vector<bool> is_ordinary(symbols == nullptr ? 0 : symbols->d_size / sizeof(Elf64_Sym));
        if (image_.pointers.empty()) image_.pointers.reserve(data->d_size / sizeof(Elf64_Rela));
        GElf_Rela entry;
        for (int i = 0; gelf_getrela(data, i, &entry) != nullptr; ++i) {
            const auto type = GELF_R_TYPE(entry.r_info);
            const auto addend = static_cast<Address>(entry.r_addend);
            if (type == R_X86_64_IRELATIVE) image_.resolvers.push_back(addend);
            if (type == R_X86_64_RELATIVE) image_.pointers.emplace_back(entry.r_offset, addend);
            const auto index = static_cast<int>(GELF_R_SYM(entry.r_info));
            GElf_Sym symbol;
            if (index == 0 || table == nullptr) continue;
            if (gelf_getsym(symbols, index, &symbol) == nullptr) malformed();
            if (symbol.st_shndx != SHN_UNDEF) {
                image_.pointers.emplace_back(entry.r_offset, symbol.st_value + addend);
                continue;
            }
            image_.imports.emplace_back(entry.r_offset, index);
            if (is_ordinary.at(GELF_R_SYM(entry.r_info))) continue;
            if (reports_cpu_features(string_at(header_of(table).sh_link, symbol.st_name))) {
                image_.cpu_query_slots.push_back(entry.r_offset);
            } else {
                is_ordinary[GELF_R_SYM(entry.r_info)] = true;
            }
        }
    }

    void read_libraries(Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Data* data = data_of(section);
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
            const auto text = [&] { return string_at(header.sh_link, entry.d_un.d_val); };
            if (entry.d_tag == DT_NEEDED) image_.libraries.emplace_back(text());
            if (entry.d_tag == DT_SONAME) image_.soname = text();
            if (entry.d_tag == DT_RPATH) image_.rpath = text();
            if (entry.d_tag == DT_RUNPATH) image_.runpath = text();
        }
    }

    [[nodiscard]] int offset_in(const Elf_Data* data, std::size_t offset) const {
        if (offset >= data->d_size) malformed();
        return static_cast<int>(offset);
    }

    void read_defined_versions(Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Data* data = data_of(section);
        GElf_Verdef version{};
        for (std::size_t at = 0;; at += version.vd_next) {
            GElf_Verdaux name{};
            if (gelf_getverdef(data, offset_in(data, at), &version) == nullptr ||
                gelf_getverdaux(data, offset_in(data, at + version.vd_aux), &name) == nullptr)
                malformed();
            image_.defined_versions.emplace_back(string_at(header.sh_link, name.vda_name));
            if (version.vd_next == 0) break;
        }
    }

    void read_needed_versions(Elf_Scn* section, const GElf_Shdr& header) {
        Elf_Data* data = data_of(section);
        GElf_Verneed library{};
        for (std::size_t at = 0;; at += library.vn_next) {
            if (gelf_getverneed(data, offset_in(data, at), &library) == nullptr) malformed();
            GElf_Vernaux version{};
            auto next = at + library.vn_aux;
            for (int i = 0; i < library.vn_cnt; ++i, next += version.vna_next) {
                if (gelf_getvernaux(data, offset_in(data, next), &version) == nullptr) malformed();
                if ((version.vna_flags & VER_FLG_WEAK) == 0) {
                    image_.needed_versions.emplace_back(
                        string_at(header.sh_link, library.vn_file),
                        string_at(header.sh_link, version.vna_name));
                }
                if (version.vna_next == 0) break;
            }
            if (library.vn_next == 0) break;
        }
    }

    void read_constructors(const Section& table) {
        const auto piece = image_.read(table);
        for (std::size_t at = 0; const auto stored = number_at<Address>(piece.bytes, at); at += 8) {
            image_.constructors.push_back(image_.pointer_at(table.address + at).value_or(*stored));
        }
    }

    std::unique_ptr<Elf, decltype(&elf_end)> owned_;
    Elf* elf_;
    ByteSource source_;
    std::uint64_t file_size_ = 0;
    std::map<std::size_t, Bytes> kept_;
    const std::string& shown_;
    ElfImage image_;
};

void start_libelf() {
    [[maybe_unused]] static const auto once = elf_version(EV_CURRENT);
}

}  // namespace

bool starts_like_elf(const fs::path& path) {
    const auto start = read_start(path, SELFMAG);
    if (!start) throw_system_error("read", path);
    return *start == ELFMAG;
}

std::optional<ElfImage> read_elf(const fs::path& path, const std::string& shown, Reading reading) {
    const auto file = std::make_shared<Descriptor>(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!*file) throw_system_error("read", path);
    start_libelf();
    const auto stamp = stamp_of(*file);
    auto source = bytes_of_file(file, path);
    auto image = Reader(elf_begin(file->get(), ELF_C_READ, nullptr), std::move(source), shown)
                     .read(stamp.size, reading);
    if (image) image->stamp = stamp;
    return image;
}

std::optional<ElfImage> read_elf(const std::shared_ptr<char>& bytes, std::size_t size,
                                 const std::string& shown) {
    start_libelf();
    return Reader(elf_memory(bytes.get(), size), bytes_in_memory(bytes, size), shown)
        .read(size, Reading::code);
}

}  // namespace tfhpc
