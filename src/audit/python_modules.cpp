#include "audit/python_modules.hpp"

#include "audit/python_source.hpp"
#include "support/parallel.hpp"

namespace tfhpc {
namespace {

/// A folder keeps the dots in its name, so that numpy.libs is no part of numpy.
std::string top_name_of(std::string_view path) {
    return std::string(path.substr(0, path.find(contains(path, '/') ? '/' : '.')));
}

std::string_view parent_of(std::string_view module) {
    const auto dot = module.rfind('.');
    return dot == std::string::npos ? "" : module.substr(0, dot);
}

/// Resolves a relative import such as ..a.b, made from within `package`.
std::string absolute_name(std::string_view package, const std::string& name) {
    const auto dots = std::min(name.find_first_not_of('.'), name.size());
    if (dots == 0) return name;
    for (std::size_t i = 1; i < dots; ++i) package = parent_of(package);
    return std::string(package) + (dots == name.size() ? "" : name.substr(dots - 1));
}

/// A small source is quicker to scan than to look up. Each load is kept as a digit and its name.
std::vector<PythonLoad> recall_loads(const std::string& source, FindingsCache& cache) {
    constexpr std::size_t smallest = 8192;
    if (source.size() < smallest) return loads_of(source);
    const Bytes bytes(reinterpret_cast<const std::uint8_t*>(source.data()), source.size());
    const auto texts = cache.recall({"python", cache.identity_of(bytes)}, [&] {
        std::set<std::string> distinct;
        for (const auto& [kind, name, is_optional] : loads_of(source))
            distinct.insert(std::to_string(static_cast<int>(kind) * 2 + (is_optional ? 1 : 0)) +
                            name);
        return Strings(distinct.begin(), distinct.end());
    });
    return mapped(texts, [](const std::string& text) {
        const int digit = text.at(0) - '0';
        return PythonLoad{static_cast<PythonLoad::Kind>(digit / 2), text.substr(1), digit % 2 == 1};
    });
}

}  // namespace

class PythonModules::Importer {
public:
    Importer(const PythonModules& all, FindingsCache& cache) : all_(all), cache_(cache) {
        imported_.reserve(all.modules_.size() + all.top_names_.size());
        for (const auto& [name, module] : all.modules_) imported_[name];
        for (const auto& name : all.top_names_) imported_[name];
    }

    Loadings run(const Strings& top_names) {
        for (const auto& name : top_names) {
            import(name, Loading::certain);
            // A namespace package such as google imports nothing itself, so import its members.
            for (auto inner = all_.modules_.lower_bound(name + '.');
                 !all_.is_package(name) && inner != all_.modules_.end() &&
                 inner->first.starts_with(name + '.');
                 ++inner) {
                if (inner->second.is_package && parent_of(inner->first) == name)
                    import(inner->first, Loading::certain);
            }
        }
        while (!pending_.empty()) {
            // The order does not matter, since a module runs again when it becomes more certain.
            const auto names = std::exchange(pending_, {});
            std::vector<Effects> effects(names.size());
            for_each_in_parallel(names.size(),
                                 [&](std::size_t i) { effects[i] = effects_of(names[i]); });
            for (std::size_t i = 0; i < names.size(); ++i) execute(effects[i], imported_[names[i]]);
        }
        for (const auto& [top_name, binaries] : all_.binaries_) {
            // A folder such as numpy.libs cannot be imported. Its files count if they are linked.
            if (imported_[top_name] == Loading::certain && !contains(top_name, '.'))
                presume_main_file(binaries);
        }
        return std::move(opened_);
    }

private:
    /// What a module imports and opens, each with whether it survives a failure to.
    struct Effects {
        std::set<std::pair<std::string_view, bool>> modules;
        std::vector<std::pair<LinkedFile*, bool>> files;
    };

    /// The module that a name such as numpy.linalg.norm lies in. Empty if there is none.
    [[nodiscard]] std::string_view module_of(std::string_view name) const {
        for (; !name.empty(); name = parent_of(name)) {
            if (const auto known = imported_.find(name); known != imported_.end())
                return known->first;
        }
        return {};
    }

    /// Imports a module and, as Python does, each of its parent packages.
    void import(std::string_view name, Loading how) {
        for (; !(name = module_of(name)).empty(); name = parent_of(name)) {
            auto& known = imported_[name];
            if (known >= how) return;  // and so are its parents
            known = how;
            pending_.emplace_back(name);
        }
    }

    void execute(const Effects& effects, Loading how) {
        for (const auto& [name, is_optional] : effects.modules)
            import(name, is_optional ? Loading::optional : how);
        for (const auto& [file, is_optional] : effects.files)
            opened_[file] = std::max(opened_[file], is_optional ? Loading::optional : how);
    }

    [[nodiscard]] Effects effects_of(const std::string& name) const {
        Effects effects;
        const auto found = all_.modules_.find(name);
        if (found == all_.modules_.end()) return effects;
        const auto& module = found->second;
        for (auto* const file : module.extensions) effects.files.emplace_back(file, false);
        if (!module.read) return effects;
        const std::string package(module.is_package ? name : parent_of(name));
        for (const auto& load : recall_loads(module.read(), cache_)) follow(load, package, effects);
        return effects;
    }

    void follow(const PythonLoad& load, const std::string& package, Effects& effects) const {
        if (load.kind == PythonLoad::Kind::library) {
            const auto binaries = all_.binaries_.find(package.substr(0, package.find('.')));
            if (binaries == all_.binaries_.end()) return;
            for (const auto& binary : binaries->second) {
                if (binary.file_name == load.name)
                    effects.files.emplace_back(binary.file, load.is_optional);
            }
            return;
        }
        effects.modules.emplace(module_of(absolute_name(package, load.name)), load.is_optional);
        // SWIG's wrappers give the bare name of the extension that lies beside them.
        if (load.kind != PythonLoad::Kind::call) return;
        const auto beside = all_.modules_.find(package + '.' + load.name);
        if (beside != all_.modules_.end() && !beside->second.extensions.empty())
            effects.modules.emplace(beside->first, load.is_optional);
    }

    /// A package may load its extensions lazily or by a computed name. If none is certain to load,
    /// assume that it needs the largest, unless that one is seen to be optional.
    void presume_main_file(const std::vector<Binary>& binaries) {
        LinkedFile* largest = nullptr;
        for (const auto& [name, file] : binaries) {
            if (opened_[file] == Loading::certain) return;
            if (file->image.entry || is_in_optional_folder(file->name)) continue;
            if (largest == nullptr || file->image.code_size() > largest->image.code_size())
                largest = file;
        }
        if (largest != nullptr && opened_[largest] == Loading::on_demand)
            opened_[largest] = Loading::presumed;
    }

    const PythonModules& all_;
    FindingsCache& cache_;
    /// Has each module and top-level folder. Most imported names are of neither.
    std::unordered_map<std::string_view, Loading> imported_;
    Strings pending_;
    Loadings opened_;
};

bool is_in_optional_folder(const fs::path& name) {
    return std::ranges::any_of(name, [](const fs::path& part) {
        return part == "lib-dynload" || part == "plugins" || part == "tests";
    });
}

PythonModules::Module& PythonModules::module_at(std::string_view path) {
    top_names_.insert(top_name_of(path));
    std::string name(path.substr(0, path.find('.', path.rfind('/') + 1)));
    std::ranges::replace(name, '/', '.');
    const bool is_package = name.ends_with(".__init__");
    auto& module = modules_[std::string(is_package ? parent_of(name) : name)];
    module.is_package |= is_package;
    return module;
}

void PythonModules::add_source(std::string_view path, std::function<std::string()> read) {
    if (auto& module = module_at(path); !module.read) module.read = std::move(read);
}

void PythonModules::add_binary(std::string_view path, LinkedFile* file) {
    top_names_.insert(top_name_of(path));
    binaries_[top_name_of(path)].push_back({std::string(path.substr(path.rfind('/') + 1)), file});
    if (path.ends_with(".so")) module_at(path).extensions.push_back(file);
}

bool PythonModules::is_package(const std::string& name) const {
    const auto found = modules_.find(name);
    return found != modules_.end() && found->second.is_package;
}

std::vector<LinkedFile*> PythonModules::loose_files(const std::string& top_name) const {
    std::vector<LinkedFile*> files;
    if (is_package(top_name) || !binaries_.contains(top_name)) return files;
    for (const auto& binary : binaries_.at(top_name)) files.push_back(binary.file);
    return files;
}

Loadings PythonModules::opened_by(const Strings& top_names, FindingsCache& cache) const {
    return Importer(*this, cache).run(top_names);
}

}  // namespace tfhpc
