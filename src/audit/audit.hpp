#pragma once

#include "audit/x86_needs.hpp"
#include "model/catalog.hpp"
#include "model/cuda.hpp"

namespace tfhpc {

/// What some machine code needs, and how that is known. Evidence starts with the file's name.
struct Audit {
    Requirements needs;
    Evidence required;
    Features dispatched;  ///< used only after asking the CPU
    Strings notes;        ///< faults of parts that are loaded only on demand
    std::size_t files = 0;
    bool uses_openmp = false;  ///< TensorFlow itself does

    /// Adds code that runs together with this.
    void merge(const Audit& other);
};

/// What code will run with.
struct AuditSetting {
    CudaTable cuda{};
    std::optional<Base> base{};
    std::string library_path{};  ///< LD_LIBRARY_PATH, beside what the base's modules set
    /// The top-level Python names of the package that is to be served. Load faults, GPU code and
    /// the need for a driver count only in what importing them loads. None stands for all.
    Strings imports{};
    /// Folders of site-packages whose libraries other code finds by name, as they are loaded first.
    Strings shared_folders{};
};

/// Reads an environment, a directory, a wheel, a library or a program, and the libraries that it
/// loads from outside the system. Executes none of it. Throws InputError.
Audit audit_path(const fs::path& path, const AuditSetting& setting);

/// Reads the base's Python and packages, and what they load.
Audit audit_base(const AuditSetting& setting);

}  // namespace tfhpc
