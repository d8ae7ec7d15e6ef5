#include "audit/x86_needs.hpp"

#include <fmt/format.h>

#include <bit>

#include "audit/x86_branches.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

using Marks = CallGraph::Marks;
using Edges = CallGraph::Edges;

// A compiler told to use AVX encodes all vector code that way. Measured shares of vector functions
// so encoded: 95.7% or more in AVX builds of TensorFlow, 1.7% or less in the others.
constexpr double wholly_avx_share = 0.9;
// With fewer vector functions than this, shares are unreliable and the call graph is used.
constexpr std::size_t large_file = 100;

class Analysis {
public:
    explicit Analysis(const ElfImage& image)
        : image_(image), graph_(image), functions_(graph_.functions()) {
        const auto avx = mask_of("avx");
        for (const auto& function : functions_) {
            reads_cpuid_ |= function.reads_cpuid;
            reads_xcr0_ |= function.reads_xcr0;
            if (function.undecodable) continue;
            present_ |= function.features;
            vector_functions_ += function.uses_vectors ? 1 : 0;
            avx_functions_ += (function.features & avx).any() ? 1 : 0;
        }
    }

    IsaFindings run() {
        findings_.is_large = vector_functions_ >= large_file;
        findings_.is_wholly_avx = wholly_avx();
        findings_.can_dispatch = can_dispatch();
        if (findings_.can_dispatch) {
            find_cpu_reporters();
            judge_dispatching_file();
        } else {
            note(findings_.required, all_, "nothing in the file asks the CPU first");
            note_undecodable();
        }
        for (const auto& feature : features_in(present_)) {
            if (!is_settled(feature)) findings_.dispatched.insert(feature);
        }
        return findings_;
    }

private:
    [[nodiscard]] bool wholly_avx() const {
        return avx_functions_ > 0 && static_cast<double>(avx_functions_) >=
                                         wholly_avx_share * static_cast<double>(vector_functions_);
    }

    /// In an AVX file, cpuid alone is no sign of dispatch: Eigen uses it to find cache sizes, and a
    /// check for AVX must read XCR0 too.
    [[nodiscard]] bool can_dispatch() const {
        return reads_xcr0_ || !image_.resolvers.empty() || !image_.cpu_query_slots.empty() ||
               (reads_cpuid_ && !wholly_avx());
    }

    /// Most dispatchers of a large file return something else, so only its direct queries count.
    void find_cpu_reporters() {
        constexpr std::size_t longest_reader = 64;
        if (!findings_.is_large) findings_.cpu_reporters = graph_.cpu_variables();
        for (std::size_t i = 0; i < functions_.size(); ++i) {
            if (findings_.is_large ? functions_[i].queries_cpu() : graph_.dispatchers()[i])
                findings_.cpu_reporters.insert(functions_[i].start);
            if (graph_.dispatchers()[i] && functions_[i].size <= longest_reader)
                findings_.cpu_readers.insert(functions_[i].start);
        }
    }

    [[nodiscard]] bool is_settled(const std::string& feature) const {
        return findings_.required.contains(feature) || findings_.undecided.contains(feature);
    }

    /// Gives `verdict` to each feature in `open` that the marked functions use and that has none.
    void note(Evidence& verdict, const Marks& marks, const std::string& why,
              FeatureMask open = ~FeatureMask()) {
        open &= present_;
        for (std::size_t i = 0; i < functions_.size() && open.any(); ++i) {
            const auto& function = functions_[i];
            if (!marks[i] || function.undecodable || (function.features & open).none()) continue;
            for (const auto& feature : features_in(function.features & open)) {
                if (!is_settled(feature))
                    verdict[feature] = first_use(image_, function, feature) + "; " + why;
            }
            open &= ~function.features;
        }
    }

    void note_undecodable() {
        for (const auto& function : functions_) {
            if (!function.undecodable) continue;
            for (const auto& feature : features_in(function.features)) {
                if (is_settled(feature)) continue;
                findings_.undecided[feature] =
                    first_use(image_, function, feature) + "; it may be data";
            }
        }
    }

    [[nodiscard]] Features feature_names_in(const Function& function) const {
        constexpr std::size_t longest = 24;
        Features names;
        for (const auto address : function.references) {
            if (!image_.lies_in(address, ".rodata")) continue;
            const auto text = image_.read(address, longest);
            auto name = lower(std::string(text.bytes.begin(), std::ranges::find(text.bytes, 0)));
            std::ranges::replace(name, '.', '_');
            names.insert(name == "sse3" ? "pni" : name);
        }
        return names;
    }

    /// TensorFlow's cpu_feature_guard is a constructor that names each feature it was compiled for.
    void read_feature_guard() {
        constexpr std::size_t tail_jump = 16;
        for (const auto address : image_.constructors) {
            auto index = graph_.find(address);
            if (index && functions_[*index].size <= tail_jump &&
                functions_[*index].calls.size() == 1)
                index = graph_.find(functions_[*index].calls[0]);
            const auto names = index ? feature_names_in(functions_[*index]) : Features{};
            if (!names.contains("sse") || !names.contains("sse2")) continue;
            findings_.has_feature_guard = true;
            for (const auto& name : names) {
                if (mask_of(name).none()) continue;
                findings_.required.emplace(name, "TensorFlow's feature guard names it");
            }
        }
    }

    /// Requires the features that the entry points use on both sides of their CPU checks.
    void follow_dispatchers(const Marks& entries) {
        const auto reached = graph_.reach(entries, Edges::calls, none_);
        BranchWalker walker(graph_);
        FeatureMask needs;
        for (std::size_t i = 0; i < entries.size(); ++i) {
            if (entries[i]) needs |= walker.needs_of_call(i);
        }
        for (const auto* marks : {&reached, &all_})
            note(findings_.required, *marks, "it is used whatever the CPU answers", needs);
    }

    /// Requires each feature that so many unguarded functions use that the whole file must have
    /// been compiled for it. Functions with a wider encoding than the file's are kernels, and
    /// skipped.
    void note_pervasive(const Marks& entries) {
        constexpr std::size_t fewest = 10;
        constexpr std::size_t one_in = 20;
        const auto beyond = mask_of(wholly_avx() ? "avx512f" : "avx");
        auto reached = graph_.reach(entries, Edges::calls, graph_.dispatchers());
        std::array<std::size_t, FeatureMask().size()> uses{};
        std::size_t vector_functions = 0;
        for (std::size_t i = 0; i < functions_.size(); ++i) {
            const auto& function = functions_[i];
            reached[i] = reached[i] && !function.undecodable && (function.features & beyond).none();
            if (!reached[i]) continue;
            vector_functions += function.uses_vectors ? 1 : 0;
            for (auto bits = function.features.to_ullong(); bits != 0; bits &= bits - 1)
                ++uses.at(static_cast<std::size_t>(std::countr_zero(bits)));
        }
        for (std::size_t bit = 0; bit < uses.size(); ++bit) {
            if (uses.at(bit) < fewest || uses.at(bit) * one_in < vector_functions) continue;
            note(findings_.required, reached,
                 fmt::format("{} functions use it without asking the CPU", uses.at(bit)),
                 FeatureMask().set(bit));
        }
    }

    [[nodiscard]] std::size_t users_of(FeatureMask features) const {
        return static_cast<std::size_t>(std::ranges::count_if(functions_, [&](const Function& one) {
            return !one.undecodable && (one.features & features).any();
        }));
    }

    /// A compiler uses the features of its target throughout, so their shares of a large AVX file
    /// tell the target. Measured on a Haswell build: 5% for AVX2, 9% for BMI2, and 0.05% for the
    /// AVX-512 kernels that it chooses at run time.
    void judge_by_shares() {
        constexpr std::size_t one_in = 100;
        const auto is_common = [&](FeatureMask features) {
            return users_of(features) * one_in >= vector_functions_;
        };
        FeatureMask haswell;
        for (const char* feature : {"avx2", "fma", "bmi1", "bmi2", "abm", "movbe", "f16c"})
            haswell |= mask_of(feature);
        // Kernels seldom hold BMI2, which is for scalar code.
        if (is_common(mask_of("avx2")) && is_common(mask_of("bmi2"))) {
            note(findings_.required, all_, "it is used throughout the file",
                 mask_of("avx2") | mask_of("bmi2"));
        }
        if (is_common(mask_of("avx512f"))) return;
        kernels_ = is_common(haswell) ? ~haswell : ~FeatureMask();
        // A compiler that is told the CPU is AMD's uses these, though seldom.
        kernels_ &= ~(mask_of("sse4a") | mask_of("tbm"));
    }

    void judge_dispatching_file() {
        const bool large = findings_.is_large;
        if (large && wholly_avx()) {
            note(findings_.required, all_,
                 fmt::format("{} of {} vector functions use it", avx_functions_, vector_functions_),
                 mask_of("avx"));
        }
        const auto& dispatchers = graph_.dispatchers();
        const auto require_reached = [&](const Marks& roots, const std::string& why) {
            note(findings_.required, graph_.reach(roots, Edges::calls, dispatchers), why);
        };
        require_reached(graph_.marks_at(image_.constructors),
                        "a constructor runs it when the file is loaded");
        require_reached(graph_.marks_at(image_.python_inits), "Python runs it on import");
        read_feature_guard();
        if (findings_.has_feature_guard) return;

        auto unguarded = graph_.reach(dispatchers, Edges::calls_and_addresses, none_);
        unguarded.flip();
        auto entries = graph_.marks_at(image_.exports);
        // A program's entry point passes the address of main to the C library.
        if (const auto start = image_.entry ? graph_.find(*image_.entry) : std::nullopt)
            entries = graph_.marks_at(functions_[*start].references);
        for (std::size_t i = 0; i < entries.size(); ++i)
            entries[i] = entries[i] && (unguarded[i] || dispatchers[i]);
        if (large) {
            note_pervasive(entries);
            // A large file that mixes encodings targets an old CPU, with kernels for newer ones.
            if (!wholly_avx()) return;
            judge_by_shares();
        } else {
            require_reached(entries, "an exported function runs it without asking the CPU");
            for (const auto& list : {image_.constructors, image_.resolvers}) {
                for (const auto address : list) {
                    if (const auto index = graph_.find(address)) entries[*index] = true;
                }
            }
            follow_dispatchers(entries);
        }
        note(findings_.undecided, unguarded,
             "the file asks the CPU, but no path from that question leads here", ~kernels_);
    }

    const ElfImage& image_;
    CallGraph graph_;
    const std::vector<Function>& functions_;
    const Marks all_ = Marks(functions_.size(), true);
    const Marks none_ = Marks(functions_.size(), false);
    FeatureMask present_;
    FeatureMask kernels_;  ///< beyond the target of a large AVX file, so chosen at run time
    std::size_t vector_functions_ = 0;
    std::size_t avx_functions_ = 0;
    bool reads_cpuid_ = false;
    bool reads_xcr0_ = false;
    IsaFindings findings_;
};

}  // namespace

void list_fields(JsonFields& field, IsaFindings& isa) {
    // A new member must be listed here, or the cache would lose it. This line then fails.
    auto& [required, undecided, dispatched, guard, large, avx, dispatches, reporters, readers] =
        isa;
    field.if_set("required", required);
    field.if_set("undecided", undecided);
    field.if_set("dispatched", dispatched);
    field.if_set("guard", guard);
    field.if_set("large", large);
    field.if_set("avx", avx);
    field.if_set("dispatches", dispatches);
    field.if_set("reporters", reporters);
    field.if_set("readers", readers);
}

IsaFindings find_x86_needs(const ElfImage& image) {
    return Analysis(image).run();
}

}  // namespace tfhpc
