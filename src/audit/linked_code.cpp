#include "audit/linked_code.hpp"

#include <fmt/format.h>

#include <deque>

#include "audit/x86_branches.hpp"
#include "audit/x86_users.hpp"

namespace tfhpc {
namespace {

using Part = CodeUsers::Part;

/// The imports and exports that connect the audited files. Files are decoded lazily.
class Links {
public:
    using Answers = std::set<Address> IsaFindings::*;

    explicit Links(const std::vector<FileFindings>& files) : files_(files) {
        for (const auto& one : files) {
            by_file_[one.file] = &one;
            for (const auto& [name, library] : one.file->found) {
                if (library != one.file) linked_.insert(library);
            }
        }
    }

    [[nodiscard]] bool is_linked(const FileFindings& one) const {
        return linked_.contains(one.file);
    }

    /// Whether a file imports a CPU query or a CPU variable from another audited file.
    [[nodiscard]] bool imports_cpu_query(const FileFindings& one,
                                         Answers answers = &IsaFindings::cpu_reporters) const {
        const auto& image = one.file->image;
        for (std::size_t number = 1; number < image.defined.size(); ++number) {
            if (image.defined[number] == nullptr &&
                is_cpu_query(one, symbol_at(image, number).name, answers))
                return true;
        }
        return false;
    }

    [[nodiscard]] bool can_dispatch(const FileFindings& one) {
        if (!can_dispatch_.contains(&one))
            can_dispatch_[&one] = one.isa.can_dispatch || imports_cpu_query(one);
        return can_dispatch_[&one];
    }

    [[nodiscard]] bool has_a_user_that_can_dispatch(const FileFindings& library) {
        const auto is_it = [&](const auto& link) { return link.second == library.file; };
        return std::ranges::any_of(files_, [&](const FileFindings& user) {
            return std::ranges::any_of(user.file->found, is_it) && can_dispatch(user);
        });
    }

    const CodeUsers& code_of(const FileFindings& one) {
        if (const auto known = code_.find(&one); known != code_.end()) return known->second;
        const auto is_query = [&](std::string_view symbol) { return is_cpu_query(one, symbol); };
        return code_.try_emplace(&one, one.file->with_code(), is_query).first->second;
    }

    /// Each file that imports a symbol, with the symbol's index in that file.
    const auto& importers_of(std::string_view symbol) {
        for (std::size_t i = importers_.empty() ? files_.size() : 0; i-- > 0;) {
            const auto& image = files_[i].file->image;
            for (std::size_t number = 1; number < image.defined.size(); ++number) {
                if (image.defined[number] != nullptr) continue;
                const auto import = symbol_at(image, number);
                if (!import.is_defined && !import.name.empty())
                    importers_[import.name].emplace_back(&files_[i], number);
            }
        }
        return importers_[symbol];
    }

    /// Whether another file defines the symbol too, and so may use it without importing it: the
    /// loader keeps one copy of an inline function, and a program copies each object that it
    /// imports.
    [[nodiscard]] bool is_shared(const FileFindings& owner, const Symbol& symbol) const {
        const auto hash = hash_of(symbol.name);
        return std::ranges::any_of(files_, [&](const FileFindings& other) {
            return &other != &owner &&
                   (symbol.is_function ? symbol.is_weak : other.file->image.entry.has_value()) &&
                   other.file->number_of(symbol.name, hash) != 0;
        });
    }

    /// Whether a symbol that `user` imports is a CPU query or a CPU variable of its library.
    [[nodiscard]] bool is_cpu_query(const FileFindings& user, std::string_view symbol,
                                    Answers answers = &IsaFindings::cpu_reporters) const {
        const auto hash = hash_of(symbol);
        return std::ranges::any_of(user.file->found, [&](const auto& link) {
            const auto library = by_file_.find(link.second);
            if (library == by_file_.end() || (library->second->isa.*answers).empty()) return false;
            const auto number = link.second->number_of(symbol, hash);
            return number != 0 && (library->second->isa.*answers)
                                      .contains(symbol_at(link.second->image, number).address);
        });
    }

private:
    const std::vector<FileFindings>& files_;
    std::map<const LinkedFile*, const FileFindings*> by_file_;
    std::set<const LinkedFile*> linked_;
    std::map<const FileFindings*, bool> can_dispatch_;
    std::map<const FileFindings*, CodeUsers> code_;
    std::unordered_map<std::string_view, std::vector<std::pair<const FileFindings*, std::size_t>>>
        importers_;
};

enum class Use { guarded, unclear, unconditional };

/// Searches backwards, across files, from the functions that use a feature to their entry points. A
/// path is harmless if it ends at a dispatcher that can avoid the feature, or at an unused export.
class Search {
public:
    Search(Links& links, const std::string& feature) : links_(links), feature_(mask_of(feature)) {}

    Use run(const FileFindings& holder) {
        const auto& functions = links_.code_of(holder).graph().functions();
        for (Part part = 0; part < functions.size(); ++part) {
            if ((functions[part].features & feature_).any()) enter(holder, part);
        }
        while (use_ != Use::unconditional && !(pending_.empty() && imports_.empty())) {
            if (!pending_.empty()) {
                const auto [file, part] = pending_.front();
                pending_.pop_front();
                visit(*file, part);
                continue;
            }
            // The smallest file is the quickest to decode, and may settle the matter.
            const auto [size, file, number] = imports_.extract(imports_.begin()).value();
            enter(*file, links_.code_of(*file).part_of_symbol(number));
        }
        return use_;
    }

private:
    void note(Use use) { use_ = std::max(use_, use); }

    /// Marks a part as needing the feature, unless it is a dispatcher that can avoid it. That is
    /// checked again for each callee that gets marked, since the fallback may need the feature too.
    void enter(const FileFindings& file, Part part) {
        if (needing_.contains({&file, part})) return;
        const auto& code = links_.code_of(file);
        const auto callees = [&](Address address) -> std::optional<FeatureMask> {
            const auto callee = code.part_at(address);
            if (!callee || code.graph().holds_cpu_info(address)) return std::nullopt;
            return needing_.contains({&file, *callee}) ? feature_ : FeatureMask();
        };
        if (code.is_dispatcher(part) && links_.can_dispatch(file) &&
            !always_uses(code.graph(), part, feature_, callees))
            return;
        needing_.emplace(&file, part);
        pending_.emplace_back(&file, part);
    }

    void visit(const FileFindings& file, Part part) {
        const auto& uses = links_.code_of(file).uses_of(part);
        // Code with no visible user must be reached in some way that the analysis cannot see.
        const bool is_orphan =
            uses.users.empty() && uses.exported_as.empty() && !uses.is_in_a_table;
        if (uses.is_entry_point || is_orphan) note(Use::unconditional);
        if (uses.is_in_a_table)
            note(links_.can_dispatch(file) && !file.isa.is_wholly_avx ? Use::unclear
                                                                      : Use::unconditional);
        if (!uses.exported_as.empty()) follow_exports(file, uses.exported_as);
        for (const auto user : uses.users) {
            if (use_ != Use::unconditional) enter(file, user);
        }
    }

    void follow_exports(const FileFindings& file, const std::vector<Symbol>& names) {
        // A file that nothing links is dlopened, so any of its exports may be called.
        if (!links_.is_linked(file)) return note(Use::unconditional);
        bool is_imported = false;
        for (const auto& symbol : names) {
            if (links_.is_shared(file, symbol)) note(Use::unconditional);
            for (const auto& [importer, number] : links_.importers_of(symbol.name)) {
                imports_.emplace(importer->code_size, importer, number);
                is_imported = true;
            }
        }
        // A package may also dlopen its own library, which matters if that is all AVX code.
        if (!is_imported && file.is_input && file.isa.is_wholly_avx) note(Use::unclear);
    }

    Links& links_;
    FeatureMask feature_;
    Use use_ = Use::guarded;
    std::set<std::pair<const FileFindings*, Part>> needing_;
    std::deque<std::pair<const FileFindings*, Part>> pending_;
    std::set<std::tuple<std::uint64_t, const FileFindings*, std::size_t>> imports_;
};

/// Compilers never emit cryptographic instructions on their own, so these are hand-written kernels.
/// They count as dispatched if the library or one of its users can check the CPU at all: Abseil
/// passes the result on inside an object, where the search cannot follow it.
void mark_crypto_dispatched(FileFindings& file, Links& links) {
    for (const char* feature : {"aes", "pclmulqdq", "sha_ni", "rdrand", "rdseed"}) {
        if (!file.isa.required.contains(feature) || !links.is_linked(file) ||
            !(links.can_dispatch(file) || links.has_a_user_that_can_dispatch(file)))
            continue;
        file.isa.required.erase(feature);
        file.isa.dispatched.insert(feature);
    }
}

/// A large file that mixes encodings has kernels for newer CPUs. If it can ask another file about
/// the CPU, it is judged like one that asks by itself: such libraries keep the answer in objects,
/// where the search cannot follow it.
void judge_with_imported_queries(FileFindings& file, const Links& links) {
    const auto& isa = file.isa;
    if (!isa.is_large || isa.is_wholly_avx || isa.can_dispatch || !isa.required.contains("avx"))
        return;
    for (const auto answers : {&IsaFindings::cpu_reporters, &IsaFindings::cpu_readers}) {
        if (!links.imports_cpu_query(file, answers)) continue;
        const auto is_query = [&](std::string_view symbol) {
            return links.is_cpu_query(file, symbol, answers);
        };
        file.isa = find_x86_needs(with_cpu_queries(file.file->with_code(), is_query));
        return;
    }
}

/// Traces each required feature of a file that is not in `settled`, and adds those confirmed.
void trace(FileFindings& file, Links& links, Features& settled) {
    auto& isa = file.isa;
    for (const auto& [feature, why] : Evidence(isa.required)) {
        if (settled.contains(feature)) continue;
        const bool spans_files = links.is_linked(file) || links.imports_cpu_query(file);
        const auto use = spans_files ? Search(links, feature).run(file) : Use::unconditional;
        if (use == Use::unconditional) {
            settled.insert(feature);
            continue;
        }
        isa.required.erase(feature);
        if (use == Use::guarded) isa.dispatched.insert(feature);
        if (use == Use::unclear)
            isa.undecided[feature] = why + ", and not all of its callers can be traced";
    }
}

void revise(std::vector<FileFindings>& files) {
    Links links(files);
    for (auto& file : files) judge_with_imported_queries(file, links);
    for (auto& file : files) mark_crypto_dispatched(file, links);
    // A feature that one file needs for certain is not worth tracing in another.
    Features settled;
    for (const auto& file : files) {
        // These verdicts rest on how the whole file was compiled, so no call path changes them.
        if (!file.isa.has_feature_guard && !(file.isa.is_large && file.isa.can_dispatch)) continue;
        for (const auto& entry : file.isa.required) settled.insert(entry.first);
    }
    for (auto file = files.rbegin(); file != files.rend(); ++file) trace(*file, links, settled);
}

/// All that `revise` goes by: each file's content, role and verdicts so far, and what it links.
Strings question_about(const std::vector<FileFindings>& files) {
    std::map<const LinkedFile*, std::size_t> numbers;
    for (const auto& one : files) numbers.emplace(one.file, numbers.size() + 1);
    Strings question{"links"};
    for (const auto& one : files) {
        auto& text =
            question.emplace_back(fmt::format("{} {} {} {}", one.file->identity, one.is_input,
                                              one.isa.required.size(), one.isa.undecided.size()));
        for (const auto& [name, library] : one.file->found)
            text += ' ' + std::to_string(numbers[library]);
    }
    return question;
}

}  // namespace

void follow_links(std::vector<FileFindings>& files, FindingsCache& cache) {
    if (files.empty()) return;
    const auto changes = cache.recall(question_about(files), [&] {
        auto revised = files;
        revise(revised);
        std::vector<std::pair<std::size_t, IsaFindings>> changed;
        for (std::size_t i = 0; i < files.size(); ++i) {
            if (revised[i].isa != files[i].isa) changed.emplace_back(i, revised[i].isa);
        }
        return changed;
    });
    for (const auto& [i, isa] : changes) files.at(i).isa = isa;
}

}  // namespace tfhpc
