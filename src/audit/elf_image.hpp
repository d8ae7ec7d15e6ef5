#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "audit/address_index.hpp"
#include "audit/memory.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace tfhpc {

/// Where something lies in a file.
struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
};

struct Section {
    std::string name;
    Address address = 0;
    std::uint64_t size = 0;
    Extent stored;  ///< empty for a section such as .bss
    Bytes bytes;    ///< only of the tables of symbols and stubs; `ElfImage::read` gives the rest
    bool executable = false;
    bool writable = false;
};

/// What the audit needs from one program or shared library.
struct ElfImage {
    FileStamp stamp;  ///< before it was read; zeros for a file in memory
    std::string arch;
    std::vector<Section> sections;  ///< only those that are mapped at run time
    std::vector<Address> constructors;
    std::vector<Address> exports;       ///< functions that other files can call
    std::vector<Address> python_inits;  ///< the PyInit_ functions, which Python calls on import
    std::vector<Address> resolvers;     ///< functions that choose an ifunc's implementation
    std::optional<Address> entry;       ///< set for a program, not for a library
    /// Relocations that resolve within this file, as (slot, target), sorted.
    std::vector<std::pair<Address, Address>> pointers;
    AddressIndex slots;  ///< of `pointers`
    /// Relocations that resolve to other files, as (slot, index in .dynsym).
    std::vector<std::pair<Address, std::uint32_t>> imports;
    std::vector<Address> cpu_query_slots;  ///< the slots of imports that report CPU features

    std::string soname;
    Strings libraries;  ///< DT_NEEDED
    std::string rpath, runpath;
    /// The name of each symbol that other files can bind to, by .dynsym index; null for the rest.
    std::vector<const char*> defined;
    Bytes hash_table;  ///< the .gnu.hash section, if it is 64-bit and little-endian
    std::vector<std::string_view> undefined;  ///< only strong symbols without a version
    /// Pairs such as (libc.so.6, GLIBC_2.17).
    std::vector<std::pair<std::string, std::string>> needed_versions;
    Strings defined_versions;
    std::vector<Piece> pieces;  ///< keep the names and the sections' bytes valid
    ByteSource source;          ///< set only by `Reading::code`, since it holds the file open
    std::vector<std::pair<Extent, Extent>> symbol_tables;  ///< each with its names

    /// The highest of the needed symbol versions with a prefix such as GLIBCXX_.
    [[nodiscard]] std::optional<Version> newest_needed(std::string_view prefix) const;
    [[nodiscard]] std::uint64_t code_size() const;
    /// The target of a relocated slot, if it lies in this file.
    [[nodiscard]] std::optional<Address> pointer_at(Address slot) const;
    /// The demangled name of the function at an address; empty if no symbol covers it.
    [[nodiscard]] std::string function_name(Address address) const;
    [[nodiscard]] const Section* section_at(Address address) const;
    [[nodiscard]] const Section* section_named(std::string_view name) const;
    /// Whether an address is in a section whose name starts with `prefix`.
    [[nodiscard]] bool lies_in(Address address, std::string_view prefix) const;
    /// Up to `size` bytes from `address` on, within its section; empty if no section has it.
    [[nodiscard]] Piece read(Address address, std::uint64_t size) const;
    [[nodiscard]] Piece read(const Section& section) const {
        return source(section.stored.offset, section.stored.size);
    }
};

/// A little-endian number at `offset`, if it lies inside `bytes`.
template <class Number>
std::optional<Number> number_at(Bytes bytes, std::size_t offset) {
    if (offset > bytes.size() || bytes.size() - offset < sizeof(Number)) return std::nullopt;
    Number value{};
    __builtin_memcpy(&value, bytes.data() + offset, sizeof value);
    return value;
}

/// A symbol's demangled name, shortened to fit in a message.
std::string demangled(std::string_view symbol);

}  // namespace tfhpc
