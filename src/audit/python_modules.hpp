#pragma once

#include <functional>
#include <set>

#include "audit/linkage.hpp"

namespace tfhpc {

/// How sure it is that an import loads a file, from least to most.
enum class Loading {
    on_demand,  ///< only a later import or call does
    optional,   ///< the import tries, and goes on without it
    presumed,   ///< the largest file of a package that is not seen to load any
    certain,
};

using Loadings = std::map<LinkedFile*, Loading>;

/// Whether a file is in a folder whose name says that nothing loads it unasked.
bool lies_aside(const fs::path& name);

/// The modules on Python's path, and the machine code among them. Paths are relative to their
/// directory on that path, and of two modules with one name the first counts.
class PythonModules {
public:
    /// `read` is called only if the module is imported.
    void add_source(std::string_view path, std::function<std::string()> read);
    void add_binary(std::string_view path, LinkedFile* file);

    /// The top-level modules and folders.
    [[nodiscard]] const std::set<std::string>& top_names() const { return top_names_; }

    /// The machine code in a top-level folder that is no package, since it has no __init__.py.
    [[nodiscard]] std::vector<LinkedFile*> loose_files(const std::string& top_name) const;

    /// What importing these top-level names opens, without the libraries that those files link.
    [[nodiscard]] Loadings opened_by(const Strings& top_names) const;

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
