#pragma once

#include <set>

#include "audit/findings_cache.hpp"
#include "audit/linkage.hpp"

namespace tfhpc {

/// How certain it is that importing a package loads a file, from least to most.
enum class Loading {
    on_demand,  ///< only a later import or call loads it
    optional,   ///< the import tries to load it, and survives a failure
    presumed,   ///< it is the largest file of a package that is not seen to load any
    certain,
};

using Loadings = std::map<LinkedFile*, Loading>;

/// Whether a file is under lib-dynload/, plugins/ or tests/, which load only on demand.
bool is_in_optional_folder(const fs::path& name);

/// The modules and ELF files on sys.path. Each path is relative to its sys.path entry. As in
/// Python, the first module of a name wins.
class PythonModules {
public:
    /// `read` is called only if the module is imported, and on any thread.
    void add_source(std::string_view path, std::function<std::string()> read);
    void add_binary(std::string_view path, LinkedFile* file);

    /// The top-level modules and folders.
    [[nodiscard]] const std::set<std::string>& top_names() const { return top_names_; }

    /// The ELF files in a top-level folder that has no __init__.py.
    [[nodiscard]] std::vector<LinkedFile*> loose_files(const std::string& top_name) const;

    /// The files that importing these names dlopens, without the libraries that they link.
    [[nodiscard]] Loadings opened_by(const Strings& top_names, FindingsCache& cache) const;

private:
    class Importer;

    struct Module {
        bool is_package = false;
        std::function<std::string()> read;
        std::vector<LinkedFile*> extensions;  ///< one for each Python that it was built for
    };
    struct Binary {
        std::string file_name;
        LinkedFile* file;
    };

    Module& module_at(std::string_view path);
    [[nodiscard]] bool is_package(const std::string& name) const;

    std::map<std::string, Module> modules_;                ///< by their dotted names
    std::map<std::string, std::vector<Binary>> binaries_;  ///< by their top-level names
    std::set<std::string> top_names_;
};

}  // namespace tfhpc
