#include "audit/audit.hpp"

#include <malloc.h>

#include "audit/auditor.hpp"
#include "audit/elf_reader.hpp"
#include "audit/python_base.hpp"
#include "audit/wheel.hpp"

namespace tfhpc {
namespace {

void set_python(Requirements& needs) {
    if (needs.python_abi && !needs.python)
        needs.python =
            needs.python_abi->substr(0, needs.python_abi->find_first_not_of("cp0123456789"));
}

Audit audit_wheel(const fs::path& path, const AuditSetting& setting) {
    const WheelArchive archive(path);
    const auto wheel = read_wheel(archive);
    const TemporaryDirectory top;
    Auditor auditor(setting);
    auditor.add_wheel(archive, top.path());
    auto audit = auditor.finish();
    audit.needs.python = wheel.python_tag;
    if (const auto tag = split(wheel.tags[0], '-'); tag.size() == 3 && tag[1] != "none")
        audit.needs.python_abi = tag[1];
    const auto is_for_linux = [](const std::string& tag) {
        return tag.ends_with("-any") || has_substring(tag, "linux");
    };
    if (std::ranges::none_of(wheel.tags, is_for_linux)) {
        audit.needs.faults = {path.filename().string() + " is for " + in_words(wheel.tags) +
                              ", and not for Linux"};
    } else if (setting.base && !wheel.suits(setting.base->abi)) {
        audit.needs.faults.insert(audit.needs.faults.begin(),
                                  path.filename().string() + " is for " + in_words(wheel.tags) +
                                      ", and " + setting.base->python + " is " + setting.base->abi);
    }
    return audit;
}

std::optional<Base> base_at(const fs::path& prefix) {
    const auto python = prefix / "bin/python";
    if (fs::is_symlink(python) && !fs::exists(python)) {
        throw InputError("the Python of " + prefix.string() + " is gone: " + python.string() +
                             " leads to " + fs::read_symlink(python).string(),
                         "Restore the Python that it was made from, or make it again.");
    }
    try {
        return describe_base(prefix);
    } catch (const InputError&) {
        if (fs::exists(prefix / "pyvenv.cfg")) throw;
        return std::nullopt;
    }
}

Audit audit_environment(const AuditSetting& setting, Auditor::Served served) {
    Auditor auditor(setting);
    auditor.add_base(served);
    auto audit = auditor.finish();
    audit.needs.python_abi = setting.base->abi;
    set_python(audit.needs);
    return audit;
}

Audit audit_any(const fs::path& path, const AuditSetting& setting) {
    if (!fs::exists(path)) throw InputError(path.string() + " does not exist");
    const bool is_tree = fs::is_directory(path);
    if (const auto base = is_tree ? base_at(path) : std::nullopt) {
        auto own = setting;
        own.base = base;
        return audit_environment(own, Auditor::Served::exchanged);
    }
    if (!is_tree && !fs::is_regular_file(path))
        throw InputError(path.string() + " is not a regular file");
    if (!is_tree && !starts_like_elf(path)) return audit_wheel(path, setting);

    Auditor auditor(setting);
    is_tree ? auditor.add_directory(path) : auditor.add_file(path);
    auto audit = auditor.finish();
    if (!is_tree && audit.files == 0) {
        throw InputError(path.string() + " is neither a program nor a shared library",
                         "Link it, and check the result.");
    }
    set_python(audit.needs);
    return audit;
}

template <class Work>
Audit within_memory(const fs::path& subject, Work work) {
    // glibc reserves 64 MiB of address space for each thread's heap, used or not.
    if (memory_limit()) ::mallopt(M_ARENA_MAX, 1);
    try {
        return work();
    } catch (const std::bad_alloc&) {
        throw out_of_memory(subject);
    }
}

}  // namespace

void Audit::merge(const Audit& other) {
    needs.merge(other.needs);
    required.insert(other.required.begin(), other.required.end());
    dispatched.insert(other.dispatched.begin(), other.dispatched.end());
    dispatched = missing_from(needs.features, dispatched);
    append(notes, other.notes);
    files += other.files;
    uses_openmp = uses_openmp || other.uses_openmp;
}

fs::path audit_cache_in(const Environment& environment) {
    // XDG's rules say to ignore a relative path.
    if (const auto named = environment.text("XDG_CACHE_HOME"); named.starts_with('/'))
        return absolute_path(named) / "tfhpc";
    const auto home = environment.text("HOME");
    return home.starts_with('/') ? absolute_path(home) / ".cache/tfhpc" : fs::path();
}

Audit audit_base(const AuditSetting& setting) {
    return within_memory(setting.base->prefix,
                         [&] { return audit_environment(setting, Auditor::Served::read); });
}

Audit audit_path(const fs::path& path, const AuditSetting& setting) {
    return within_memory(path, [&] { return audit_any(path, setting); });
}

}  // namespace tfhpc
