#include "audit/elf_image.hpp"

#include <cxxabi.h>
#include <elf.h>

#include "support/quote.hpp"

namespace tfhpc {

std::optional<Version> ElfImage::newest_needed(std::string_view prefix) const {
    std::optional<Version> newest;
    for (const auto& [library, version] : needed_versions) {
        const auto name = version == "GLIBC_ABI_DT_RELR" ? "GLIBC_2.36" : version;
        if (name.starts_with(prefix))
            newest = std::max(newest, Version::parse(name.substr(prefix.size())));
    }
    return newest;
}

std::uint64_t ElfImage::code_size() const {
    std::uint64_t size = 0;
    for (const auto& section : sections) size += section.executable ? section.size : 0;
    return size;
}

std::optional<Address> ElfImage::pointer_at(Address slot) const {
    const auto [first, last] = slots.around(slot);
    const auto end = pointers.begin() + last;
    const auto found = std::lower_bound(pointers.begin() + first, end, std::pair(slot, Address{0}));
    if (found == end || found->first != slot) return std::nullopt;
    return found->second;
}

std::string ElfImage::function_name(Address address) const {
    constexpr std::uint64_t longest = 4096;
    for (const auto& [symbols, names] : symbol_tables) {
        const auto table = source(symbols.offset, symbols.size);
        for (std::size_t at = 0; const auto symbol = number_at<Elf64_Sym>(table.bytes, at);
             at += sizeof(Elf64_Sym)) {
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
                address - symbol->st_value >= symbol->st_size || symbol->st_name >= names.size)
                continue;
            const auto name = source(names.offset + symbol->st_name, longest);
            return demangled(std::string(name.bytes.begin(), std::ranges::find(name.bytes, 0)));
        }
    }
    return "";
}

std::string demangled(std::string_view symbol) {
    constexpr std::size_t longest = 90;
    constexpr std::size_t longest_mangled = 1000;  // the demangler recurses
    std::string name(symbol);
    if (name.starts_with("_Z") && name.size() < longest_mangled) {
        const std::unique_ptr<char, decltype(&std::free)> plain(
            abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
        if (plain) name = plain.get();
    }
    return one_line(name.size() > longest ? name.substr(0, longest) + "..." : name);
}

const Section* ElfImage::section_at(Address address) const {
    for (const auto& section : sections) {
        if (address >= section.address && address - section.address < section.size) return &section;
    }
    return nullptr;
}

bool ElfImage::lies_in(Address address, std::string_view prefix) const {
    const auto* section = section_at(address);
    return section != nullptr && section->name.starts_with(prefix);
}

const Section* ElfImage::section_named(std::string_view name) const {
    const auto found = std::ranges::find(sections, name, &Section::name);
    return found == sections.end() ? nullptr : &*found;
}

Piece ElfImage::read(Address address, std::uint64_t size) const {
    const auto* section = section_at(address);
    if (section == nullptr || address - section->address >= section->stored.size) return {};
    const auto skipped = address - section->address;
    return source(section->stored.offset + skipped, std::min(size, section->stored.size - skipped));
}

}  // namespace tfhpc
