#include "audit/combine.hpp"

#include "audit/linked_code.hpp"

namespace tfhpc {
namespace {

/// Whether a package has the same file as a sibling that needs less, as thing_fast/core.so has
/// beside thing_compat/core.so.
bool has_a_plainer_twin(const FileFindings& one, const std::vector<FileFindings>& files) {
    const auto& name = one.file->name;
    const auto package = package_of(name);
    const auto own = package.filename().string();
    const auto stem = own.substr(0, own.rfind('_') + 1);
    if (one.isa.required.empty() || stem.size() < 2) return false;
    return std::ranges::any_of(files, [&](const FileFindings& other) {
        const auto& twin = other.file->name;
        return other.isa.required.size() < one.isa.required.size() &&
               twin.filename() == name.filename() && package_of(twin) != package &&
               package_of(twin).filename().string().starts_with(stem);
    });
}

/// Where a name such as libmkl_avx512.so starts to name a CPU.
std::size_t cpu_mark_in(const std::string& name) {
    return std::min({name.find("_avx"), name.find("_sse"), name.find("_mc."), name.find("_mc3.")});
}

/// Whether a file is one of several per-CPU builds of a library, among which the loader or the
/// package picks: glibc-hwcaps/x86-64-v3/libm.so, or libmkl_avx512.so beside libmkl_def.so.
bool is_a_variant(const FileFindings& one, const std::vector<FileFindings>& files) {
    if (has_a_plainer_twin(one, files)) return true;
    const auto name = one.file->name.filename().string();
    const auto mark = cpu_mark_in(name);
    if (mark == std::string::npos) return false;
    return std::ranges::any_of(files, [&](const FileFindings& other) {
        const auto sibling = other.file->name.filename().string();
        return sibling.starts_with(name.substr(0, mark)) &&
               (other.isa.required.size() < one.isa.required.size() ||
                (one.isa.required.empty() && cpu_mark_in(sibling) == std::string::npos));
    });
}

/// A library that is linked is no choice, unless only variants link it.
void mark_variants_dispatched(std::vector<FileFindings>& files) {
    std::map<const LinkedFile*, std::vector<const LinkedFile*>> users;
    for (const auto& file : files) {
        for (const auto& [name, library] : file.file->found) users[library].push_back(file.file);
    }
    std::set<const LinkedFile*> variants;
    for (const auto& file : files) {
        if (contains(file.file->name, fs::path("glibc-hwcaps")) ||
            (!users.contains(file.file) && is_a_variant(file, files)))
            variants.insert(file.file);
    }
    const auto is_known = [&](const LinkedFile* file) { return variants.contains(file); };
    for (std::size_t known = 0; std::exchange(known, variants.size()) != variants.size();) {
        for (const auto& [library, its_users] : users) {
            if (std::ranges::all_of(its_users, is_known)) variants.insert(library);
        }
    }
    for (auto& file : files) {
        if (!is_known(file.file)) continue;
        for (const auto& entry : file.isa.required) file.isa.dispatched.insert(entry.first);
        file.isa.required.clear();
        file.isa.undecided.clear();
    }
}

}  // namespace

fs::path package_of(const fs::path& name) {
    fs::path package;
    for (const auto& part : name) {
        if (package.filename() == "site-packages") return package / part;
        package /= part;
    }
    return name.has_parent_path() && name.is_relative() ? *name.begin() : name.parent_path();
}

Audit combine(std::vector<FileFindings> files, FindingsCache& cache) {
    // Where several files need a feature, the largest is cited as the evidence.
    std::ranges::stable_sort(files, std::greater(), &FileFindings::code_size);
    mark_variants_dispatched(files);
    follow_links(files, cache);
    // All of TensorFlow is compiled with the same flags, so its feature guard also settles the
    // undecided features of the package's other files.
    std::set<fs::path> known_packages;
    Audit audit;
    for (const auto& one : files) {
        if (!one.isa.has_feature_guard) continue;
        known_packages.insert(package_of(one.file->name));
        for (const auto& library : one.file->image.libraries)
            audit.uses_openmp |= library.find("omp") <= 4;  // libomp, libgomp or libiomp5
    }

    audit.files = files.size();
    Evidence undecided;
    for (const auto& one : files) {
        const auto& name = one.file->name;
        audit.needs.merge(one.needs);
        audit.dispatched.insert(one.isa.dispatched.begin(), one.isa.dispatched.end());
        for (const auto& [feature, why] : one.isa.required) {
            audit.needs.features.insert(feature);
            audit.required.emplace(feature, name.string() + ": " + why);
        }
        for (const auto& [feature, why] : one.isa.undecided) {
            if (known_packages.contains(package_of(name))) {
                audit.dispatched.insert(feature);
            } else {
                undecided.emplace(feature, name.string() + ": " + why);
            }
        }
    }
    for (const auto& [feature, why] : undecided) {
        audit.dispatched.erase(feature);
        if (!audit.required.contains(feature)) audit.needs.uncertain.emplace(feature, why);
    }
    audit.dispatched = missing_from(audit.needs.features, audit.dispatched);
    return audit;
}

}  // namespace tfhpc
