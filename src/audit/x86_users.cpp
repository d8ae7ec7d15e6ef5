#include "audit/x86_users.hpp"

#include <elf.h>

namespace tfhpc {
namespace {

Bytes bytes_of(const ElfImage& image, std::string_view section_name) {
    const auto* section = image.section_named(section_name);
    return section == nullptr ? Bytes() : section->bytes;
}

std::size_t symbol_count(const ElfImage& image) {
    return bytes_of(image, ".dynsym").size() / sizeof(Elf64_Sym);
}

}  // namespace

Symbol symbol_at(const ElfImage& image, std::size_t number) {
    const auto entry = number_at<Elf64_Sym>(bytes_of(image, ".dynsym"), number * sizeof(Elf64_Sym));
    const auto names = bytes_of(image, ".dynstr");
    if (!entry || entry->st_name >= names.size() || names.back() != 0) return {};
    const auto type = ELF64_ST_TYPE(entry->st_info);
    return {reinterpret_cast<const char*>(&names[entry->st_name]),
            entry->st_value,
            entry->st_size,
            entry->st_shndx != SHN_UNDEF,
            ELF64_ST_BIND(entry->st_info) == STB_WEAK,
            type != STT_OBJECT && type != STT_TLS};
}

ElfImage with_cpu_queries(ElfImage image,
                          const std::function<bool(std::string_view)>& reports_cpu_features) {
    std::ranges::sort(image.imports);
    std::map<std::size_t, bool> is_cpu_query;
    for (const auto& [slot, number] : image.imports) {
        if (!is_cpu_query.contains(number))
            is_cpu_query[number] = reports_cpu_features(symbol_at(image, number).name);
        if (is_cpu_query[number]) image.cpu_query_slots.push_back(slot);
    }
    return image;
}

CodeUsers::CodeUsers(ElfImage image,
                     const std::function<bool(std::string_view)>& reports_cpu_features)
    : image_(with_cpu_queries(std::move(image), reports_cpu_features)),
      graph_(image_),
      uses_(part_of_symbol(symbol_count(image_))) {
    add_symbols();
    add_code();
    for (const auto& [slot, target] : image_.pointers) add_pointer(slot, part_at(target));
    for (const auto& [slot, number] : image_.imports) {
        if (number < symbol_count(image_)) add_pointer(slot, part_of_symbol(number));
    }
    for (const auto* starts : {&image_.constructors, &image_.python_inits, &image_.resolvers}) {
        for (const auto address : *starts) {
            if (const auto function = graph_.find(address)) uses_[*function].is_entry_point = true;
        }
    }
}

void CodeUsers::add_symbols() {
    for (std::size_t number = 1; number < symbol_count(image_); ++number) {
        const auto symbol = symbol_at(image_, number);
        if (!symbol.is_defined) continue;
        if (!symbol.is_function) {
            objects_.emplace_back(symbol.address, number);
        } else if (const auto function = graph_.find(symbol.address)) {
            uses_[*function].exported_as.push_back(symbol);
        }
    }
    std::ranges::sort(objects_);
    // An object with several names is one part.
    for (const auto& [address, number] : objects_) {
        if (const auto part = object_at(address))
            uses_[*part].exported_as.push_back(symbol_at(image_, number));
    }
}

void CodeUsers::add_code() {
    const auto& functions = graph_.functions();
    for (Part user = 0; user < functions.size(); ++user) {
        // A stub only passes a call on, and `part_at` looks through it.
        if (image_.lies_in(functions[user].start, ".plt")) continue;
        for (const auto addresses : {functions[user].calls, functions[user].references}) {
            for (const auto address : addresses) {
                const auto part = part_at(address);
                if (!part || part == user) continue;
                auto& users = uses_[*part].users;
                if (users.empty() || users.back() != user) users.push_back(user);
            }
        }
    }
}

void CodeUsers::add_pointer(Address slot, std::optional<Part> target) {
    // Code refers to GOT slots directly, so `add_code` has recorded their users.
    if (!target || image_.lies_in(slot, ".got")) return;
    auto& uses = uses_[*target];
    if (const auto holder = object_at(slot)) {
        uses.users.push_back(*holder);
    } else if (image_.lies_in(slot, ".init_array") || image_.lies_in(slot, ".fini_array")) {
        uses.is_entry_point = true;
    } else {
        uses.is_in_a_table = true;
    }
}

std::optional<CodeUsers::Part> CodeUsers::object_at(Address address) const {
    const auto after = std::ranges::upper_bound(objects_, std::pair(address, SIZE_MAX));
    if (after == objects_.begin()) return std::nullopt;
    const auto [start, number] = after[-1];
    if (address - start >= symbol_at(image_, number).size) return std::nullopt;
    return part_of_symbol(number);
}

std::optional<CodeUsers::Part> CodeUsers::part_at(Address address) const {
    const auto* section = image_.section_at(address);
    if (section == nullptr) return std::nullopt;
    const bool is_stub = section->name.starts_with(".plt");
    if (section->executable && !is_stub) return graph_.find(address);
    const auto slot = is_stub ? slot_of_stub(image_, address).value_or(0) : address;
    if (const auto object = object_at(slot)) return object;
    const auto& imports = image_.imports;
    const auto import = std::ranges::lower_bound(imports, std::pair(slot, 0U));
    if (import != imports.end() && import->first == slot && import->second < symbol_count(image_))
        return part_of_symbol(import->second);
    const auto target = image_.pointer_at(slot);
    if (!target) return std::nullopt;
    const auto object = object_at(*target);
    return object ? object : graph_.find(*target);
}

}  // namespace tfhpc
