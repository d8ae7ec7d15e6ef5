#include "audit/auditor.hpp"

#include <elf.h>
#include <fcntl.h>

#include <mutex>

#include "audit/cuda_compat.hpp"
#include "audit/elf_reader.hpp"
#include "audit/fatbin.hpp"
#include "audit/file_kinds.hpp"
#include "audit/python_base.hpp"
#include "audit/python_path.hpp"
#include "audit/wheel.hpp"
#include "support/parallel.hpp"

namespace tfhpc {
namespace {

constexpr std::size_t largest_source = 16 * mebibyte;  ///< of a Python file

/// NVIDIA's libraries have code for every GPU of their CUDA release, so they say nothing about
/// which GPUs the package supports.
bool is_nvidias(const fs::path& name) {
    return starts_with_any(name.filename().string(),
                           {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
                            "libcusparse", "libnccl", "libnpp", "libnv"});
}

/// An extension's Python ABI: cp36m for x.cpython-36m-x86_64-linux-gnu.so. Python 2 extensions have
/// no such tag, but their PyUnicodeUCS symbols show the character width.
std::optional<std::string> python_abi_of(const LinkedFile& file) {
    for (const auto& part : split(file.name.filename().string(), '.')) {
        if (part.starts_with("cpython-")) return "cp" + split(part, '-').at(1);
    }
    for (const auto symbol : file.image.undefined) {
        if (symbol.starts_with("PyUnicodeUCS"))
            return symbol.starts_with("PyUnicodeUCS4") ? "cp27mu" : "cp27m";
    }
    return std::nullopt;
}

std::string library_path(const AuditSetting& setting) {
    auto of_base = setting.base.value_or(Base{}).search_paths;
    return of_base["LD_LIBRARY_PATH"] + ':' + setting.library_path;
}

}  // namespace

Auditor::Auditor(const AuditSetting& setting)
    : setting_(setting), cache_(setting.cache), linker_(library_path(setting)) {
    if (!setting.base) return;
    python_ = linker_.open(setting.base->python, setting.base->python);
    if (python_ != nullptr) linker_.set_program(*python_);
    auto directories = package_directories(*setting.base);
    append(directories, inherited_directories(*setting.base));
    for (const auto& directory : directories) {
        for (const auto& folder : setting.shared_folders) {
            for (const auto& file : list_directory(fs::path(directory) / folder))
                linker_.add_preloaded(file);
        }
    }
}

LinkedFile* Auditor::add(const fs::path& path, const fs::path& name) {
    linker_.add_preloaded(path);
    auto* const file = linker_.open(path, name);
    if (file != nullptr && !contains(inputs_, file)) inputs_.push_back(file);
    return file;
}

/// Messages name files relative to any `top`. `place` is the prefix of `root` in import paths: ""
/// for site-packages, "numpy/" for that package, and nothing if its modules need not be traced.
void Auditor::add_tree(const fs::path& root, const fs::path& top,
                       const std::optional<std::string>& place) {
    const auto root_size = (root / "").native().size();
    const auto paths = files_in(root);
    linker_.read_ahead(filtered(paths, [](const auto& path) { return !path.ends_with(".py"); }));
    for (const auto& path : paths) {
        add_member(path, top,
                   place ? std::optional(*place + path.substr(root_size)) : std::nullopt);
    }
}

/// `module` is the file's path below its entry of sys.path, if it needs to be traced.
void Auditor::add_member(const std::string& path, const fs::path& top,
                         const std::optional<std::string>& module) {
    if (path.ends_with(".py")) {
        if (!module) return;
        modules_.add_source(*module,
                            [path] { return read_start(path, largest_source).value_or(""); });
        return;
    }
    const auto name = top.empty() ? fs::path(path) : fs::path(path).lexically_relative(top);
    auto* file = fs::exists(path) ? add(path, name) : nullptr;
    if (const auto damage =
            file == nullptr && is_named_as_a_library(path) ? damage_of(path) : std::nullopt)
        file = &damaged_.emplace_back(LinkedFile{path, name, {}}, *damage).first;
    if (file != nullptr && module) modules_.add_binary(*module, file);
}

/// Messages give the whole path of an inherited file, since it lies outside the environment.
void Auditor::add_inherited(const fs::path& directory, std::set<std::string>& taken) {
    for (const auto& entry : visible_entries(directory, taken)) {
        const auto is_folder = fs::is_directory(entry);
        if (!is_folder && !fs::is_regular_file(entry)) continue;
        for (const fs::path path : is_folder ? files_in(entry) : Strings{entry})
            add_member(path, {}, path.lexically_relative(directory));
    }
}

void Auditor::add_file(const fs::path& path) {
    subject_ = Subject::file;
    add(path, path);
}

void Auditor::add_directory(const fs::path& path) {
    const bool is_package = fs::exists(path / "__init__.py");
    add_tree(path, path, is_package ? absolute_path(path).filename().string() + '/' : "");
}

void Auditor::add_wheel(const WheelArchive& archive, const fs::path& top) {
    auto members = mapped(archive.members(), [](const auto& member) { return &member; });
    // The largest start first, so that the threads finish together.
    std::ranges::stable_sort(members, std::greater(), &WheelArchive::Member::size);
    std::mutex mutex;
    for_each_in_parallel(members.size(), [&](std::size_t i) {
        const auto& member = *members[i];
        const auto name = installed_name(member.name);
        const bool is_code =
            name && may_be_code(member.name) && archive.starts_with(member, ELFMAG);
        // pip refuses a wheel for a wrong checksum in any member, so each is read to its end.
        if (!is_code && !(name && is_named_as_a_library(*name)))
            return archive.read(member, [](std::string_view) {});
        const auto path = top / *name;
        auto [bytes, stored] = is_code ? archive.unpack(member) : WheelArchive::Unpacked{};
        if (!bytes) return archive.extract(member, path);
        const auto identity = cache_.identity_of(std::exchange(stored, {}).bytes);
        auto image = read_elf(bytes, member.size, *name);
        if (!image) return;
        auto isa = image->arch == "x86_64"
                       ? cache_.recall({"x86", identity}, [&] { return find_x86_needs(*image); })
                       : IsaFindings{};
        const std::lock_guard lock(mutex);
        make_directories(path.parent_path());
        if (!Descriptor(::creat(path.c_str(), 0600))) throw_system_error("write", path);
        auto* const file = linker_.adopt(path, *name, std::move(*image));
        if (decoded_.emplace(file, std::move(isa)).second) file->identity = identity;
    });
    add_tree(top, top, "");
    for (const auto& member : archive.members()) {
        const auto name = member.name.ends_with(".py") ? installed_name(member.name) : std::nullopt;
        if (!name || member.size > largest_source) continue;
        modules_.add_source(name->native(),
                            [&archive, &member] { return archive.text_of(member); });
    }
}

void Auditor::add_base(Served served) {
    subject_ = Subject::base;
    const auto& base = *setting_.base;
    if (python_ != nullptr && !python_->is_system) inputs_.push_back(python_);
    std::set<std::string> taken;
    for (const auto& directory : package_directories(base)) {
        add_tree(directory, base.prefix, "");
        visible_entries(directory, taken);
    }
    for (const auto& directory : inherited_directories(base)) {
        const auto build = std::ranges::find_if(
            setting_.served, [&](const auto& one) { return is_same_file(one.first, directory); });
        if (served == Served::exchanged && build != setting_.served.end()) {
            served_.merge(build->second);
        } else {
            add_inherited(directory, taken);
        }
    }
    const auto library = fs::path(base.site_packages).parent_path();
    const auto parent = parent_prefix(base.prefix);
    const auto standard = (parent ? *parent / "lib" / library.filename() : library) / "lib-dynload";
    if (fs::is_directory(standard) && parent != "/usr")
        add_tree(standard, parent ? "" : base.prefix, std::nullopt);
}

FileFindings Auditor::examine(LinkedFile& file) {
    const auto& image = file.image;
    if (!file.has_code) file.identity = cache_.identity_of(file.path, image.stamp);
    std::optional<ElfImage> reread;
    const auto code = [&]() -> const ElfImage& {
        if (setting_.before_decoding) std::call_once(has_decoded_, setting_.before_decoding);
        if (!file.has_code && !reread) reread = file.with_code();
        return reread ? *reread : image;
    };
    FileFindings findings{&file, image.code_size(), contains(inputs_, &file)};
    auto& needs = findings.needs;
    needs.arch = image.arch;
    needs.glibc = image.newest_needed("GLIBC_");
    needs.glibcxx = image.newest_needed("GLIBCXX_");
    needs.cxxabi = image.newest_needed("CXXABI_");
    if (const auto cxx = file.found.find("libstdc++.so.6");
        cxx != file.found.end() && (cxx->second == nullptr || cxx->second->is_system)) {
        needs.system_glibcxx = needs.glibcxx;
        needs.system_cxxabi = needs.cxxabi;
    }
    needs.python_abi = python_abi_of(file);
    needs.cxx11_abi =
        cache_.recall({"abi", file.identity}, [&] { return tensorflow_abi_of(image); });
    if (!is_nvidias(file.name) || (inputs_.size() == 1 && inputs_[0] == &file)) {
        const auto gpu =
            cache_.recall({"gpu", file.identity}, [&] { return find_gpu_code(code()); });
        add_gpu_needs(image, gpu, setting_.cuda, needs);
    }
    if (image.sections.empty())
        needs.doubts.push_back(file.name.string() + " has no section headers");
    if (image.arch == "x86_64") {
        findings.isa =
            decoded_.contains(&file)
                ? decoded_.at(&file)
                : cache_.recall({"x86", file.identity}, [&] { return find_x86_needs(code()); });
    } else {
        needs.doubts.push_back(file.name.string() + " is " + image.arch +
                               " code, whose instructions are not read");
    }
    return findings;
}

/// `neighbours` are the files of its package.
Strings Auditor::faults_of(LinkedFile& file, std::vector<LinkedFile*> neighbours) {
    if (python_ != nullptr) {
        for (auto* const part : linker_.load(*python_)) neighbours.push_back(part);
    }
    auto faults = linker_.faults_of(file, neighbours);
    // Python 3 never imports an extension with another ABI tag, so only Python 2 can mismatch.
    if (const auto abi = python_abi_of(file);
        setting_.base && abi && abi->starts_with("cp27") && abi != setting_.base->abi) {
        faults.push_back(file.name.string() + " is for " + *abi + ", and " + setting_.base->python +
                         " is " + setting_.base->abi);
    }
    return faults;
}

/// The files that are executed or dlopened, as opposed to being linked by another file.
Loadings Auditor::opened_files() {
    if (subject_ == Subject::file) return {{inputs_.at(0), Loading::certain}};
    const auto& present = modules_.top_names();
    auto names = setting_.imports;
    // A directory that has none of the names is judged whole. A base is not, since the package may
    // come later as a wheel.
    const auto is_present = [&](const std::string& name) { return present.contains(name); };
    if (names.empty() || (subject_ == Subject::tree && std::ranges::none_of(names, is_present)))
        names.assign(present.begin(), present.end());
    auto opened = modules_.opened_by(names, cache_);
    if (subject_ == Subject::base) {
        if (python_ != nullptr) opened[python_] = Loading::certain;
        return opened;
    }
    // A program or library outside any Python package is assumed to be used directly.
    std::set<const LinkedFile*> linked;
    for (const auto* const file : inputs_) {
        for (const auto& [name, library] : file->found) linked.insert(library);
    }
    for (const auto& name : names) {
        for (auto* const file : modules_.loose_files(name)) {
            if (!linked.contains(file) && !is_in_optional_folder(file->name))
                opened[file] = Loading::certain;
        }
    }
    return opened;
}

Loading Auditor::loading_of(LinkedFile& file) {
    if (!loadings_) {
        auto& loadings = loadings_.emplace();
        for (const auto& [opened, how] : opened_files()) {
            if (opened->image.arch.empty()) loadings[opened] = how;  // it is damaged
            if (!contains(inputs_, opened)) continue;
            for (auto* const part : linker_.load(*opened))
                loadings[part] = std::max(loadings[part], how);
        }
    }
    return (*loadings_)[&file];
}

/// Turns the GPU requirements of a file that the import may not load into notes.
void Auditor::relax_gpu_needs(FileFindings& findings, Strings& notes) {
    auto& needs = findings.needs;
    if (!needs.needs_driver && needs.gpu_code.empty() && !needs.cuda) return;
    const auto loading = loading_of(*findings.file);
    const auto name = findings.file->name.string();
    if (needs.needs_driver && loading != Loading::certain) {
        notes.push_back(name + " needs NVIDIA's driver");
        needs.needs_driver = false;
    }
    if (loading != Loading::on_demand) return;
    if (!needs.gpu_code.empty())
        notes.push_back(name + " has GPU code, which may not suit each GPU");
    needs.gpu_code.clear();
    needs.cuda = needs.driver = needs.jit_driver = needs.newer_than_cuda = std::nullopt;
    needs.compat_branches.clear();
}

Audit Auditor::finish() {
    // Packages often carry files of other architectures. Keep only that of the largest file.
    std::ranges::stable_sort(inputs_, std::greater(),
                             [](auto* file) { return file->image.code_size(); });
    std::erase_if(inputs_, [arch = inputs_.empty() ? "" : inputs_[0]->image.arch](auto* file) {
        return file->image.arch != arch;
    });
    auto used = inputs_;
    std::set<const LinkedFile*> seen(used.begin(), used.end());
    for (auto* const file : inputs_) {
        for (auto* const other : linker_.load(*file)) {
            if (!other->is_system && seen.insert(other).second) used.push_back(other);
        }
    }
    std::vector<FileFindings> findings(used.size());
    for_each_in_parallel(used.size(), [&](std::size_t i) { findings[i] = examine(*used[i]); });
    Strings gpu_notes;
    for (auto& one : findings) relax_gpu_needs(one, gpu_notes);
    auto audit = combine(std::move(findings), cache_);
    audit.needs.merge(compat_on(library_path(setting_), setting_.cuda));
    std::map<fs::path, std::vector<LinkedFile*>> packages;
    for (auto* const file : inputs_) packages[package_of(file->name)].push_back(file);
    for (auto* const file : inputs_) {
        for (const auto& fault : faults_of(*file, packages[package_of(file->name)])) {
            auto& list = loading_of(*file) >= Loading::presumed ? audit.needs.faults : audit.notes;
            add_once(list, fault);
        }
    }
    for (auto& [file, damage] : damaged_) {
        auto& list = loading_of(file) >= Loading::presumed ? audit.needs.faults : audit.notes;
        list.push_back(file.name.string() + ' ' + damage);
    }
    for (const auto& feature : served_.features)
        audit.required.emplace(feature, "each build of the module that it was made on needs it");
    audit.needs.merge(served_);
    audit.dispatched = missing_from(audit.needs.features, audit.dispatched);
    std::erase_if(audit.notes,
                  [&](const auto& note) { return contains(audit.needs.faults, note); });
    append(audit.notes, gpu_notes);
    cache_.save();
    return audit;
}

}  // namespace tfhpc
