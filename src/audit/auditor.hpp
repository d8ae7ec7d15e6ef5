#pragma once

#include <list>
#include <mutex>

#include "audit/combine.hpp"
#include "audit/python_modules.hpp"
#include "audit/wheel_archive.hpp"

namespace tfhpc {

/// Collects the files of one audit and judges them together. Call one `add_`, then `finish`.
class Auditor {
public:
    explicit Auditor(const AuditSetting& setting);

    /// Adds a single file, which counts as certain to be loaded.
    void add_file(const fs::path& path);
    void add_directory(const fs::path& path);

    /// Decodes the wheel's ELF files in memory. Library search needs a directory tree, so an empty
    /// placeholder for each file is created under `top`. What does not fit is unpacked there.
    void add_wheel(const WheelArchive& archive, const fs::path& top);

    /// How to treat inherited packages that are among `AuditSetting::served`.
    enum class Served { read, exchanged };

    /// Adds the base's interpreter, its standard extension modules, and the packages that it has
    /// or inherits.
    void add_base(Served served);

    Audit finish();

private:
    enum class Subject { file, tree, base };

    LinkedFile* add(const fs::path& path, const fs::path& name);
    void add_tree(const fs::path& root, const fs::path& top,
                  const std::optional<std::string>& place);
    void add_member(const std::string& path, const fs::path& top,
                    const std::optional<std::string>& module);
    void add_inherited(const fs::path& directory, std::set<std::string>& taken);
    FileFindings examine(LinkedFile& file);
    Strings faults_of(LinkedFile& file, std::vector<LinkedFile*> neighbours);
    Loadings opened_files();
    Loading loading_of(LinkedFile& file);
    void relax_gpu_needs(FileFindings& findings, Strings& notes);

    const AuditSetting& setting_;
    Subject subject_ = Subject::tree;
    FindingsCache cache_;
    std::once_flag has_decoded_;
    Linker linker_;
    PythonModules modules_;
    LinkedFile* python_ = nullptr;
    std::vector<LinkedFile*> inputs_;  ///< the files to audit, without the libraries that they link
    /// Files that are named like a library and are none, each with what is wrong.
    std::list<std::pair<LinkedFile, std::string>> damaged_;
    Requirements served_;  ///< of inherited packages that a module provides for each node
    std::map<const LinkedFile*, IsaFindings> decoded_;  ///< by `add_wheel`, ahead of `examine`
    std::optional<Loadings> loadings_;  ///< computed lazily, since it parses much Python
};

}  // namespace tfhpc
