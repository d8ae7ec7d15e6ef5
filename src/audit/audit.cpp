#include "audit/audit.hpp"

#include <fcntl.h>

#include <algorithm>

#include "audit/combine.hpp"
#include "audit/fatbin.hpp"
#include "audit/linkage.hpp"
#include "audit/python_base.hpp"
#include "audit/wheel.hpp"
#include "support/parallel.hpp"

namespace tfhpc {
namespace {

std::vector<fs::path> files_in(const fs::path& root) {
    std::vector<fs::path> paths;
    for (auto entry = fs::recursive_directory_iterator(root); entry != end(entry); ++entry) {
        // A compiler's sysroot is linked against, never loaded.
        if (entry->path().filename() == "sysroot") entry.disable_recursion_pending();
        if (may_be_code(entry->path().native()) && entry->is_regular_file())
            paths.push_back(entry->path());
    }
    std::sort(paths.begin(), paths.end());
    return paths;
}

std::uint64_t code_size(const ElfImage& image) {
    std::uint64_t size = 0;
    for (const auto& section : image.sections) size += section.executable ? section.size : 0;
    return size;
}

/// Such parts often want libraries that are not there, and nothing imports them unasked.
bool is_on_demand(const fs::path& name) {
    return std::any_of(name.begin(), name.end(), [](const fs::path& part) {
        return contains(Strings{"contrib", "tf2tensorrt", "lib-dynload", "plugins", "tests"},
                        part.string());
    });
}

/// NVIDIA's own libraries serve all the GPUs of their release, and say nothing of their user.
bool is_nvidias(const fs::path& name) {
    const auto file = name.filename().string();
    const auto starts =
        words("libcublas libcudnn libcufft libcurand libcusolver libcusparse libnccl libnpp libnv");
    return std::any_of(starts.begin(), starts.end(),
                       [&](const std::string& start) { return file.starts_with(start); });
}

/// cp36m from x.cpython-36m-x86_64-linux-gnu.so, or Python 2's from the width of its characters.
std::optional<std::string> python_abi_of(const LinkedFile& file) {
    for (const auto& part : split(file.name.filename().string(), '.')) {
        if (part.starts_with("cpython-")) return "cp" + split(part, '-').at(1);
    }
    for (const auto symbol : file.image.wanted) {
        if (symbol.starts_with("PyUnicodeUCS"))
            return symbol.starts_with("PyUnicodeUCS4") ? "cp27mu" : "cp27m";
    }
    return std::nullopt;
}

class Auditor {
public:
    explicit Auditor(const AuditSetting& setting)
        : setting_(setting), linker_(library_path(setting)) {
        if (!setting.base) return;
        python_ = linker_.open(setting.base->python, setting.base->python);
        if (python_ != nullptr) linker_.set_program(*python_);
        for (const auto& directory : package_directories(*setting.base)) {
            for (const char* package : {"tensorflow", "tensorflow_core", "tensorflow/python"}) {
                for (const auto& file : list_directory(fs::path(directory) / package))
                    linker_.offer(file);
            }
        }
    }

    void add(const fs::path& path, const fs::path& name) {
        linker_.offer(path);
        auto* const file = linker_.open(path, name);
        if (file != nullptr && !contains(given_, file)) given_.push_back(file);
    }

    /// A file that is named outright is meant to be loaded, whatever directory it lies in.
    void add_outright(const fs::path& path) {
        is_outright_ = true;
        add(path, path);
    }

    void add_tree(const fs::path& root, const fs::path& top) {
        for (const auto& path : files_in(root)) add(path, path.lexically_relative(top));
    }

    /// Decodes each file as soon as it is inflated. The loader's search needs a tree, so `top`
    /// gets an empty file in the place of each.
    void add_wheel(const WheelArchive& archive, const fs::path& top) {
        std::mutex mutex;
        for_each_elf_file(archive, [&](const fs::path& name, const Unpacked& file) {
            auto image = read_elf(file.bytes, file.size, name);
            if (!image) return;
            auto isa = image->arch == "x86_64" ? find_x86_needs(*image) : IsaFindings{};
            const auto path = top / name;
            const std::lock_guard lock(mutex);
            make_directories(path.parent_path());
            if (!Descriptor(::creat(path.c_str(), 0600))) throw_system_error("write", path);
            decoded_.emplace(linker_.adopt(path, name, std::move(*image)), std::move(isa));
        });
        add_tree(top, top);
    }

    void add_python() {
        if (python_ != nullptr && !python_->is_system) given_.push_back(python_);
    }

    Audit finish() {
        // Packages carry strays of other architectures.
        std::stable_sort(given_.begin(), given_.end(), [](auto* a, auto* b) {
            return code_size(a->image) > code_size(b->image);
        });
        std::erase_if(given_, [arch = given_.empty() ? "" : given_[0]->image.arch](auto* file) {
            return file->image.arch != arch;
        });
        auto used = given_;
        for (auto* const file : given_) {
            for (auto* const other : linker_.load(*file)) {
                if (!other->is_system && !contains(used, other)) used.push_back(other);
            }
        }
        std::vector<FileFindings> findings(used.size());
        for_each_in_parallel(used.size(), [&](std::size_t i) { findings[i] = examine(*used[i]); });
        auto audit = combine(std::move(findings));
        for (auto* const file : given_) add_faults(*file, audit);
        return audit;
    }

private:
    static std::string library_path(const AuditSetting& setting) {
        const auto& paths =
            setting.base ? setting.base->search_paths : std::map<std::string, std::string>{};
        return (paths.contains("LD_LIBRARY_PATH") ? paths.at("LD_LIBRARY_PATH") : "") + ':' +
               setting.library_path;
    }

    [[nodiscard]] FileFindings examine(LinkedFile& file) const {
        const auto& image = file.image;
        FileFindings findings{
            file.name, {}, {}, image.libraries, code_size(image), &file, contains(given_, &file)};
        auto& needs = findings.needs;
        needs.arch = image.arch;
        needs.glibc = image.newest_wanted("GLIBC_");
        needs.glibcxx = image.newest_wanted("GLIBCXX_");
        needs.cxxabi = image.newest_wanted("CXXABI_");
        if (const auto cxx = file.found.find("libstdc++.so.6");
            cxx != file.found.end() && (cxx->second == nullptr || cxx->second->is_system)) {
            needs.system_glibcxx = needs.glibcxx;
            needs.system_cxxabi = needs.cxxabi;
        }
        needs.python_abi = python_abi_of(file);
        needs.cxx11_abi = tensorflow_abi_of(image);
        if (!is_nvidias(file.name) || (given_.size() == 1 && given_[0] == &file)) {
            read_gpu_needs(image, setting_.cuda, needs);
            needs.needs_driver = needs.needs_driver && (is_outright_ || !is_on_demand(file.name));
        }
        if (image.sections.empty())
            needs.doubts.push_back(file.name.string() + " has no section headers");
        if (image.arch == "x86_64") {
            findings.isa =
                decoded_.contains(&file) ? decoded_.at(&file) : find_x86_needs(file.with_code());
        } else {
            needs.doubts.push_back(file.name.string() + " is " + image.arch +
                                   " code, whose instructions are not read");
        }
        return findings;
    }

    void add_faults(LinkedFile& file, Audit& audit) {
        std::vector<LinkedFile*> neighbours;
        const auto package = package_of(file.name);
        std::copy_if(given_.begin(), given_.end(), std::back_inserter(neighbours),
                     [&](auto* other) { return package_of(other->name) == package; });
        if (python_ != nullptr) {
            for (auto* const part : linker_.load(*python_)) neighbours.push_back(part);
        }
        auto faults = linker_.faults_of(file, neighbours);
        // A file with another Python's tag in its name is never imported, so only Python 2 can err.
        if (const auto abi = python_abi_of(file);
            setting_.base && abi && abi->starts_with("cp27") && abi != setting_.base->abi) {
            faults.push_back(file.name.string() + " is for " + *abi + ", and " +
                             setting_.base->python + " is " + setting_.base->abi);
        }
        auto& list = !is_outright_ && is_on_demand(file.name) ? audit.notes : audit.needs.faults;
        for (const auto& fault : faults) {
            if (!contains(list, fault)) list.push_back(fault);
        }
    }

    const AuditSetting& setting_;
    Linker linker_;
    LinkedFile* python_ = nullptr;
    std::vector<LinkedFile*> given_;
    std::map<const LinkedFile*, IsaFindings> decoded_;
    bool is_outright_ = false;
};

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
    if (setting.base && !wheel.suits(setting.base->abi)) {
        audit.needs.faults.insert(audit.needs.faults.begin(),
                                  path.filename().string() + " is for " + in_words(wheel.tags) +
                                      ", and " + setting.base->python + " is " + setting.base->abi);
    }
    return audit;
}

std::optional<Base> base_at(const fs::path& prefix) {
    try {
        return describe_base(prefix);
    } catch (const InputError&) {
        return std::nullopt;
    }
}

}  // namespace

void Audit::merge(const Audit& other) {
    needs.merge(other.needs);
    required.insert(other.required.begin(), other.required.end());
    dispatched.insert(other.dispatched.begin(), other.dispatched.end());
    dispatched = missing_from(needs.features, dispatched);
    notes.insert(notes.end(), other.notes.begin(), other.notes.end());
    files += other.files;
    uses_openmp = uses_openmp || other.uses_openmp;
}

Audit audit_base(const AuditSetting& setting) {
    const auto& base = *setting.base;
    Auditor auditor(setting);
    auditor.add_python();
    for (const auto& directory : package_directories(base))
        auditor.add_tree(directory, base.prefix);
    if (const auto modules = fs::path(base.site_packages).parent_path() / "lib-dynload";
        fs::is_directory(modules)) {
        auditor.add_tree(modules, base.prefix);
    }
    auto audit = auditor.finish();
    audit.needs.python_abi = base.abi;
    set_python(audit.needs);
    return audit;
}

Audit audit_path(const fs::path& path, const AuditSetting& setting) {
    if (!fs::exists(path)) throw InputError(path.string() + " does not exist");
    const bool is_tree = fs::is_directory(path);
    if (const auto base = is_tree ? base_at(path) : std::nullopt)
        return audit_base({setting.cuda, base, setting.library_path});
    if (!is_tree && !fs::is_regular_file(path))
        throw InputError(path.string() + " is not a regular file");
    if (!is_tree && !starts_like_elf(path)) return audit_wheel(path, setting);

    Auditor auditor(setting);
    is_tree ? auditor.add_tree(path, path) : auditor.add_outright(path);
    auto audit = auditor.finish();
    if (!is_tree && audit.files == 0) {
        throw InputError(path.string() + " is neither a program nor a shared library",
                         "Link it, and check the result.");
    }
    set_python(audit.needs);
    return audit;
}

}  // namespace tfhpc
