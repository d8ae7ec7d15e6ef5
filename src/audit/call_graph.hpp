#pragma once

#include <optional>
#include <set>

#include "audit/x86_code.hpp"

namespace tfhpc {

/// The GOT slot that a PLT stub jumps through.
std::optional<Address> slot_of_stub(const ElfImage& image, Address stub);

/// The direct calls and address references among the functions of one x86-64 file.
///
/// It also finds the *dispatchers*: functions that may branch on the CPU's features. A dispatcher
/// is an ifunc resolver, a function that queries the CPU (by cpuid, xgetbv or an import such as
/// __cpu_model), a direct caller of such a function, or a reader of a global that one of those
/// uses. Each such global is assumed to cache the result, and is called a *CPU variable*.
class CallGraph {
public:
    using Marks = std::vector<bool>;  ///< a set of functions, indexed as `functions()` is
    enum class Edges { calls, calls_and_addresses };

    explicit CallGraph(const ElfImage& image);
    CallGraph(const CallGraph&) = delete;
    CallGraph& operator=(const CallGraph&) = delete;
    ~CallGraph() = default;

    [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
    [[nodiscard]] Piece code_of(const Function& function) const {
        return image_.read(function.start, function.size);
    }

    /// The index of the function that contains an address. Looks through PLT stubs and pointers.
    [[nodiscard]] std::optional<std::size_t> find(Address address) const;

    [[nodiscard]] Marks marks_at(std::span<const Address> addresses) const;
    [[nodiscard]] const Marks& dispatchers() const { return dispatchers_; }
    [[nodiscard]] const std::set<Address>& cpu_variables() const { return cpu_variables_; }

    /// Whether an address is a CPU variable, or a slot that points to one or to an imported query.
    [[nodiscard]] bool holds_cpu_info(Address address) const;

    /// Whether a call, through the PLT or the GOT, goes to a CPU query in another file.
    [[nodiscard]] bool is_external_cpu_query(Address call) const;

    [[nodiscard]] bool is_got_slot(Address address) const {
        return image_.lies_in(address, ".got");
    }

    /// The functions that are reachable from `roots` without entering one in `barred`.
    [[nodiscard]] Marks reach(const Marks& roots, Edges edges, const Marks& barred) const;

private:
    [[nodiscard]] std::set<Address> cpu_query_addresses() const;
    [[nodiscard]] std::optional<std::size_t> search(Address address) const;
    [[nodiscard]] bool is_cpu_variable(Address address) const;
    void find_dispatchers();
    void mark_readers_of_cpu_info();

    const ElfImage& image_;
    DecodedCode code_;
    const std::vector<Function>& functions_ = code_.functions;
    AddressIndex starts_{functions_, &Function::start};
    /// A direct-mapped cache for `find`, since most calls go to a few functions.
    mutable std::vector<std::pair<Address, std::optional<std::uint32_t>>> cache_;
    Marks dispatchers_;
    std::set<Address> cpu_variables_;
    std::set<Address> cpu_slots_;  ///< pointers to CPU variables, here or in another file
};

}  // namespace tfhpc
