#pragma once

#include "audit/x86_needs.hpp"
#include "model/catalog.hpp"
#include "model/cuda.hpp"
#include "support/environment.hpp"

// Static analysis of what binaries need from a node. docs/checks.md states the rules. The stages:
//  1. `Auditor` collects the ELF files, and `Linker` resolves their libraries as ld.so would.
//  2. `find_x86_needs` sorts each file's CPU features into required, dispatched and undecided.
//  3. `combine` revises those verdicts by following calls between files, and merges them.
//  4. `PythonModules` finds the files that an import loads. Only their link errors are fatal.
namespace tfhpc {

/// What a set of binaries needs from a node, with the evidence.
struct Audit {
    Requirements needs;
    Evidence required;    ///< for each of `needs.features`, starting with the file's name
    Features dispatched;  ///< CPU features that are used only after a run-time check
    Strings notes;        ///< problems in files that are loaded only on demand
    std::size_t files = 0;
    bool uses_openmp = false;  ///< TensorFlow's own library links an OpenMP runtime

    /// Adds the audit of other code that runs in the same process.
    void merge(const Audit& other);
};

/// The environment that the audited code will run in.
struct AuditSetting {
    CudaTable cuda{};
    std::optional<Base> base{};
    std::string library_path{};  ///< appended to the base's own LD_LIBRARY_PATH
    /// Top-level Python names of the package; empty for all packages. Link errors, GPU code and the
    /// need for a driver count only in the files that importing these names loads.
    Strings imports{};
    /// Folders of site-packages whose libraries are loaded first, and so need no search path.
    Strings shared_folders{};
    /// By the site-packages of each base of the site's modules: what all builds of its version
    /// need. A virtual environment on such a base gets each node's build in place of those files.
    std::map<std::string, Requirements> served{};
    fs::path
        cache{};  ///< the directory in which findings are kept for later audits; empty for none
    /// Called at most once, if there is machine code that the cache does not know.
    std::function<void()> before_decoding{};
};

/// The user's directory for `AuditSetting::cache`.
fs::path audit_cache_in(const Environment& environment);

/// Audits an environment, a directory, a wheel, a library or a program, together with the
/// non-system libraries that it links. A virtual environment is read with what it inherits.
/// Executes nothing. Throws InputError for what is no such thing, and Error if memory runs out.
Audit audit_path(const fs::path& path, const AuditSetting& setting);

/// Audits the interpreter and the packages of `setting.base`.
Audit audit_base(const AuditSetting& setting);

}  // namespace tfhpc
