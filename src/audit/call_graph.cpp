#include "audit/call_graph.hpp"

#include <bit>

namespace tfhpc {
namespace {

Address through_pointer(const ElfImage& image, Address address) {
    const auto* section = image.section_at(address);
    return section != nullptr && section->writable ? image.pointer_at(address).value_or(address)
                                                   : address;
}

/// Rules out most addresses that are not in a small set, far more quickly than a search would.
class Sieve {
public:
    void add(Address address) { bits_[bit_of(address)] = true; }
    [[nodiscard]] bool may_hold(Address address) const { return bits_[bit_of(address)]; }

private:
    static std::size_t bit_of(Address address) { return address / 16 % 65536; }
    std::bitset<65536> bits_;
};

// A CPU variable may be a struct, as __cpu_model is, and code may read any of its fields.
constexpr Address variable_size = 16;

}  // namespace

CallGraph::CallGraph(const ElfImage& image) : image_(image), code_(decode_functions(image)) {
    cache_.assign(std::bit_ceil(functions_.size() / 4 + 1), {0, search(0)});
    find_dispatchers();
}

std::optional<Address> slot_of_stub(const ElfImage& image, Address stub) {
    constexpr std::uint32_t endbr64 = 0xFA1E0FF3;
    constexpr std::uint8_t bnd = 0xF2;
    constexpr std::uint16_t jump_through_slot = 0x25FF;
    const auto* section = image.section_at(stub);
    if (section == nullptr || stub - section->address >= section->bytes.size()) return std::nullopt;
    const auto code = section->bytes.subspan(stub - section->address);
    std::size_t at = number_at<std::uint32_t>(code, 0) == endbr64 ? 4 : 0;
    if (number_at<std::uint8_t>(code, at) == bnd) ++at;
    const auto offset = number_at<std::int32_t>(code, at + 2);
    if (!offset || number_at<std::uint16_t>(code, at) != jump_through_slot) return std::nullopt;
    return stub + at + 6 + static_cast<Address>(std::int64_t{*offset});
}

std::optional<std::size_t> CallGraph::find(Address address) const {
    constexpr Address golden_ratio = 0x9E3779B97F4A7C15;
    auto& [asked, answer] = cache_[(address * golden_ratio >> 32U) & (cache_.size() - 1)];
    if (asked != address) {
        asked = address;
        answer = search(address);
    }
    return answer;
}

std::optional<std::size_t> CallGraph::search(Address address) const {
    const auto* section = image_.section_at(address);
    if (section == nullptr) return std::nullopt;
    const bool is_stub = section->name.starts_with(".plt");
    if (is_stub) address = slot_of_stub(image_, address).value_or(0);
    if (is_stub || section->writable) address = through_pointer(image_, address);
    const auto [first, last] = starts_.around(address);
    const auto after = std::ranges::upper_bound(
        functions_.begin() + first, functions_.begin() + last, address, {}, &Function::start);
    if (after == functions_.begin() || address - after[-1].start >= after[-1].size)
        return std::nullopt;
    return static_cast<std::size_t>(after - functions_.begin()) - 1;
}

CallGraph::Marks CallGraph::marks_at(std::span<const Address> addresses) const {
    Marks marks(functions_.size());
    for (const auto address : addresses) {
        if (const auto index = find(address)) marks[*index] = true;
    }
    return marks;
}

bool CallGraph::is_external_cpu_query(Address call) const {
    if (image_.cpu_query_slots.empty()) return false;
    const auto slot = image_.lies_in(call, ".plt") ? slot_of_stub(image_, call).value_or(0) : call;
    return contains(image_.cpu_query_slots, slot);
}

bool CallGraph::is_cpu_variable(Address address) const {
    const auto after = cpu_variables_.upper_bound(address);
    return after != cpu_variables_.begin() && address - *std::prev(after) < variable_size;
}

bool CallGraph::holds_cpu_info(Address address) const {
    return cpu_slots_.contains(address) ||
           (is_cpu_variable(address) && through_pointer(image_, address) == address);
}

/// The call targets that query the CPU: the starts of such functions, and their PLT stubs.
std::set<Address> CallGraph::cpu_query_addresses() const {
    std::set<Address> queries;
    for (const auto& function : functions_) {
        if (function.queries_cpu()) queries.insert(function.start);
    }
    if (queries.empty() && image_.cpu_query_slots.empty()) return queries;
    // A short function that calls nothing but queries only passes their answer on.
    constexpr std::size_t longest_wrapper = 128;
    const auto direct = queries;
    const auto is_direct = [&](Address call) { return direct.contains(call); };
    for (const auto& function : functions_) {
        if (function.size <= longest_wrapper && function.features.none() &&
            !function.calls.empty() && std::ranges::all_of(function.calls, is_direct))
            queries.insert(function.start);
    }
    for (const auto& section : image_.sections) {
        constexpr std::size_t stub_step = 8;
        for (std::size_t at = 0; section.name.starts_with(".plt") && at < section.bytes.size();
             at += stub_step) {
            const auto slot = slot_of_stub(image_, section.address + at);
            if (slot && (contains(image_.cpu_query_slots, *slot) ||
                         queries.contains(through_pointer(image_, *slot)))) {
                queries.insert(section.address + at);
            }
        }
    }
    return queries;
}

void CallGraph::find_dispatchers() {
    const auto queries = cpu_query_addresses();
    dispatchers_ = marks_at(image_.resolvers);
    Sieve sieve;
    for (const auto query : queries) sieve.add(query);
    const auto is_query = [&](Address call) {
        return sieve.may_hold(call) && queries.contains(call);
    };
    for (std::size_t i = 0; i < functions_.size() && !queries.empty(); ++i) {
        const auto& function = functions_[i];
        if (!function.queries_cpu() && std::ranges::none_of(function.calls, is_query)) continue;
        dispatchers_[i] = true;
        for (const auto reference : function.references) {
            const auto address = through_pointer(image_, reference);
            const auto* section = image_.section_at(address);
            if (section != nullptr && (section->name == ".bss" || section->name == ".data"))
                cpu_variables_.insert(address);
        }
    }
    if (!cpu_variables_.empty() || !image_.cpu_query_slots.empty()) mark_readers_of_cpu_info();
}

void CallGraph::mark_readers_of_cpu_info() {
    Sieve sieve;
    for (const auto variable : cpu_variables_) {
        sieve.add(variable);
        sieve.add(variable + variable_size - 1);
    }
    cpu_slots_.insert(image_.cpu_query_slots.begin(), image_.cpu_query_slots.end());
    for (const auto& [slot, target] : image_.pointers) {
        if (sieve.may_hold(target) && is_cpu_variable(target) &&
            through_pointer(image_, slot) == target)
            cpu_slots_.insert(slot);
    }
    for (const auto slot : cpu_slots_) sieve.add(slot);
    const auto reads_cpu_info = [&](Address reference) {
        return sieve.may_hold(reference) && holds_cpu_info(reference);
    };
    for (std::size_t i = 0; i < functions_.size(); ++i) {
        if (std::ranges::any_of(functions_[i].references, reads_cpu_info) &&
            !image_.lies_in(functions_[i].start, ".plt"))
            dispatchers_[i] = true;
    }
}

CallGraph::Marks CallGraph::reach(const Marks& roots, Edges edges, const Marks& barred) const {
    Marks reached(functions_.size());
    std::vector<std::size_t> pending;
    const auto enter = [&](std::optional<std::size_t> index) {
        if (!index || reached[*index] || barred[*index]) return;
        reached[*index] = true;
        pending.push_back(*index);
    };
    for (std::size_t i = 0; i < roots.size(); ++i) {
        if (roots[i]) enter(i);
    }
    while (!pending.empty()) {
        const auto& function = functions_[pending.back()];
        pending.pop_back();
        for (const auto address : function.calls) enter(find(address));
        if (edges == Edges::calls) continue;
        for (const auto address : function.references) enter(find(address));
    }
    return reached;
}

}  // namespace tfhpc
