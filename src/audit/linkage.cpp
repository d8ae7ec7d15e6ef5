#include "audit/linkage.hpp"

#include <libelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "audit/elf_reader.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

/// Each node has its own copy of these libraries, so the survey judges them, not this machine.
bool comes_with_the_node(const std::string& library) {
    return starts_with_any(library, {"libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so",
                                     "libutil.so", "libresolv.so", "ld-linux", "ld64.so",
                                     "libgcc_s.so", "libstdc++.so", "libcuda.so.1", "libnvidia-"});
}

bool is_tensorflows(std::string_view library) {
    return starts_with_any(
        library, {"libtensorflow_framework.so", "libtensorflow_cc.so", "_pywrap_tensorflow"});
}

bool is_tensorflows_symbol(std::string_view symbol) {
    constexpr std::array spaces{"10tensorflow",      "3tsl",      "5Eigen",
                                "6google8protobuf",  "4absl",     "5nsync",
                                "15stream_executor", "9perftools"};
    const auto is_in = [&](const char* space) { return has_substring(symbol, space); };
    return symbol.starts_with("TF_") || std::ranges::any_of(spaces, is_in);
}

Strings directories_in(const std::string& search_path, const fs::path& file) {
    auto directories = split(search_path, ':');
    for (auto& directory : directories) {
        for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
            if (directory.starts_with(token))
                directory.replace(0, token.size(), file.parent_path());
        }
    }
    std::erase_if(directories, [](const auto& directory) { return !directory.starts_with('/'); });
    return directories;
}

bool is_readable_file(const std::string& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && read_start(path, 1);
}

Strings rpath_of(const LinkedFile& file) {
    return directories_in(file.image.runpath.empty() ? file.image.rpath : "", file.path);
}

}  // namespace

std::uint32_t hash_of(std::string_view symbol) {
    return symbol.empty() ? 0 : static_cast<std::uint32_t>(elf_gnu_hash(symbol.data()));
}

std::size_t LinkedFile::number_of(std::string_view symbol, std::uint32_t hash) {
    const auto& defined = image.defined;
    const auto word = [&](std::size_t index) {
        return number_at<std::uint32_t>(image.hash_table, 4 * index).value_or(0);
    };
    if (word(0) == 0) {
        for (std::size_t i = symbols.empty() ? 0 : defined.size(); i < defined.size(); ++i)
            symbols.emplace(defined[i] == nullptr ? "" : defined[i], i);
        return symbols.contains(symbol) ? symbols.at(symbol) : 0;
    }
    // The header has the counts of buckets, unhashed symbols and 64-bit Bloom filter words.
    const auto buckets = 4 + 2 * std::size_t{word(2)};
    for (std::size_t i = word(buckets + hash % word(0)); i >= word(1) && i < defined.size(); ++i) {
        const auto entry = word(buckets + word(0) + i - word(1));
        if ((entry | 1U) == (hash | 1U) && defined[i] != nullptr && symbol == defined[i]) return i;
        if ((entry & 1U) != 0) break;
    }
    return 0;
}

ElfImage LinkedFile::with_code() const {
    auto whole = has_code ? image : read_elf(path, name, Reading::code);
    if (!whole || whole->stamp.device != image.stamp.device ||
        whole->stamp.inode != image.stamp.inode)
        throw InputError(name.string() + " changed while it was read");
    return std::move(*whole);
}

Linker::Linker(const std::string& library_path) : library_path_(directories_in(library_path, "/")) {
    Strings system;
    for (const auto& file : list_directory("/etc/ld.so.conf.d")) {
        for (const auto& word : words(read_start(file, mebibyte).value_or(""))) {
            if (word.starts_with('/')) system.push_back(word);
        }
    }
    append(system, {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
    system_ = places_among(system);
}

void Linker::read_ahead(const Strings& paths) {
    std::mutex mutex;
    for_each_in_parallel(paths.size(), [&](std::size_t i) {
        try {
            const auto start = read_start(paths[i], SELFMAG).value_or("");
            if (start.empty()) return;  // it may stand for a file that has been adopted
            if (start != ELFMAG) {
                const std::lock_guard lock(mutex);
                opened_.emplace(paths[i], nullptr);
                return;
            }
            const auto real = fs::canonical(paths[i]);
            auto image = read_elf(real, paths[i], Reading::links);
            const std::lock_guard lock(mutex);
            if (image) ahead_.emplace(paths[i], LinkedFile{real, {}, std::move(*image)});
        } catch (const std::exception&) {
            // `open` meets it again, in the order of the files and with the right name.
        }
    });
}

void Linker::add_preloaded(const fs::path& path) {
    const auto& name = preloaded_.emplace(path.filename(), path)->first;
    if (!is_tensorflows(name)) return;
    const auto before = std::ranges::upper_bound(preloaded_tensorflow_, name, {},
                                                 [](auto& one) { return one.filename().string(); });
    preloaded_tensorflow_.insert(before, path);
}

LinkedFile* Linker::open(const fs::path& path, const fs::path& name) {
    if (const auto known = opened_.find(path.native()); known != opened_.end())
        return known->second;
    const auto ahead = ahead_.extract(path);
    const auto real = ahead ? ahead.mapped().path : fs::canonical(path);
    if (!files_.contains(real)) {
        std::optional<ElfImage> image;
        if (ahead) {
            image = std::move(ahead.mapped().image);
        } else if (starts_like_elf(real)) {
            image = read_elf(real, name, Reading::links);
        }
        const bool is_system = starts_with_any(real.native(), {"/usr/lib", "/lib", "/usr/bin/"});
        auto& file = files_[real];
        if (image) file = LinkedFile{real, name, std::move(*image), is_system};
    }
    auto& file = files_[real];
    return opened_[path] = file ? &*file : nullptr;
}

LinkedFile* Linker::adopt(const fs::path& path, const fs::path& name, ElfImage image) {
    const auto real = fs::canonical(path);
    auto& file = files_[real];
    if (!file) file = {.path = real, .name = name, .image = std::move(image), .has_code = true};
    return &*file;
}

void Linker::set_program(const LinkedFile& program) {
    program_rpath_ = rpath_of(program);
}

/// Bazel gives each library dozens of directories, most of them missing or the same as others.
Linker::Places Linker::places_among(const Strings& directories) {
    Places places;
    for (const auto& directory : directories) {
        const auto [known, is_new] = directories_.try_emplace(directory, nullptr);
        if (is_new && ::access(directory.c_str(), F_OK) == 0) {
            std::error_code unreadable;
            const auto real = fs::canonical(directory, unreadable);
            known->second = &searched_[unreadable ? directory : real.native()];
        }
        if (known->second != nullptr) places.emplace_back(*known);
    }
    return places;
}

Linker::Places Linker::places_for(const LinkedFile& user, const Strings& inherited) {
    auto directories = user.image.runpath.empty() ? inherited : Strings{};
    append(directories, library_path_);
    append(directories, directories_in(user.image.runpath, user.path));
    return places_among(directories);
}

LinkedFile* Linker::find(const std::string& library, const LinkedFile& user, const Places& places) {
    const auto at = [&](const std::string& path) {
        return is_readable_file(path) ? open(path, fs::path(path).lexically_normal()) : nullptr;
    };
    const auto if_fitting = [&](LinkedFile* file) {
        return file != nullptr && file->image.arch == user.image.arch ? file : nullptr;
    };
    const auto among = [&](const Places& some) -> LinkedFile* {
        for (const auto& [directory, found] : some) {
            const auto [known, is_new] = found->try_emplace(library, nullptr);
            if (is_new) known->second = at(directory + '/' + library);
            if (auto* const file = if_fitting(known->second)) return file;
        }
        return nullptr;
    };
    if (contains(library, '/')) return if_fitting(at(library));
    if (auto* const file = among(places)) return file;
    for (auto [one, end] = preloaded_.equal_range(library);
         one != end && !comes_with_the_node(library); ++one) {
        if (auto* const file = if_fitting(at(one->second))) return file;
    }
    return among(system_);
}

const std::vector<LinkedFile*>& Linker::load(LinkedFile& file) {
    auto& loaded = file.loaded;
    if (!loaded.empty()) return loaded;
    loaded = {&file};
    std::vector<std::size_t> loaders{0};  // for each, the place in `loaded` of what brought it in
    const auto rpath_for = [&](std::size_t i) {
        auto rpath = rpath_of(*loaded[i]);
        while (i != 0) append(rpath, rpath_of(*loaded[i = loaders[i]]));
        append(rpath, program_rpath_);
        return rpath;
    };
    std::unordered_set<const LinkedFile*> seen{nullptr, &file};
    for (std::size_t i = 0; i < loaded.size(); ++i) {
        auto& user = *loaded[i];
        if (user.found.empty() && !user.image.libraries.empty()) {
            const auto places = places_for(user, rpath_for(i));
            for (const auto& library : user.image.libraries)
                user.in_order.push_back(user.found[library] = find(library, user, places));
        }
        for (auto* const found : user.in_order) {
            if (!seen.insert(found).second) continue;
            loaded.push_back(found);
            loaders.push_back(i);
        }
    }
    return loaded;
}

std::optional<std::string> Linker::symbol_fault(LinkedFile& file, std::vector<LinkedFile*> scope) {
    for (const auto& path : preloaded_tensorflow_) {
        if (auto* const other = open(path, path)) scope.push_back(other);
    }
    const auto host = std::ranges::find_if(scope, [](const LinkedFile* other) {
        const std::string_view path = other->path.native();
        return is_tensorflows(path.substr(path.rfind('/') + 1));
    });
    const bool is_whole =
        file.image.arch == machine_architecture() &&
        std::ranges::all_of(file.found, [](const auto& entry) { return entry.second != nullptr; });
    for (const auto symbol : file.image.undefined) {
        if (starts_with_any(symbol, {"Py", "_Py"}) ||
            (host == scope.end() && is_tensorflows_symbol(symbol)))
            continue;
        // A library that was not found may define any symbol, except libgcc's static __cpu_ ones.
        if (!is_whole && !symbol.starts_with("__cpu_")) continue;
        const auto hash = hash_of(symbol);
        const auto defines_it = [&](auto* other) { return other->number_of(symbol, hash) != 0; };
        if (std::ranges::any_of(scope, defines_it)) continue;
        // A mismatch of the C++ ABI shows as a missing symbol, and is the more useful message.
        const auto own_abi = tensorflow_abi_of(file.image);
        if (host != scope.end() && own_abi && tensorflow_abi_of((*host)->image) == !*own_abi) {
            return file.name.string() + " has _GLIBCXX_USE_CXX11_ABI=" +
                   (*own_abi ? "1, and its TensorFlow 0" : "0, and its TensorFlow 1");
        }
        return file.name.string() + " needs the symbol " + demangled(symbol) +
               ", which nothing defines" +
               (symbol.starts_with("__cpu_") ? " (link it with -lgcc after the objects)" : "");
    }
    return std::nullopt;
}

/// Reports the direct dependencies of `user` that are missing, a stub, or too old.
static Strings library_faults_of(const LinkedFile& user) {
    Strings faults;
    for (const auto& [library, found] : user.found) {
        if (found == nullptr && !comes_with_the_node(library) && !is_tensorflows(library) &&
            user.image.arch == machine_architecture()) {
            faults.push_back(user.name.string() + " needs " + library + ", which is not found");
        }
        if (found != nullptr && !found->is_system && library == "libcuda.so.1" &&
            has_substring(found->name.string(), "stubs")) {
            faults.push_back(user.name.string() + " would load the driver's stub, " +
                             found->name.string());
        }
    }
    for (const auto& [library, version] : user.image.needed_versions) {
        const auto* found = user.found.contains(library) ? user.found.at(library) : nullptr;
        if (found == nullptr || found->is_system || found->image.defined_versions.empty() ||
            contains(found->image.defined_versions, version))
            continue;
        faults.push_back(user.name.string() + " needs " + version + ", which " +
                         found->name.string() + " lacks");
    }
    return faults;
}

Strings Linker::faults_of(LinkedFile& file, const std::vector<LinkedFile*>& neighbours) {
    auto scope = load(file);
    Strings faults;
    for (auto* const user : scope) {
        if (user->is_system && user != &file) continue;
        if (!user->library_faults) user->library_faults = library_faults_of(*user);
        append(faults, *user->library_faults);
    }
    append(scope, neighbours);
    // Every Python has loaded libm, so an extension need not link it.
    if (auto* const math = file.image.python_inits.empty()
                               ? nullptr
                               : find("libm.so.6", file, places_for(file, {})))
        scope.push_back(math);
    // A library may also use symbols from whatever is loaded along with it.
    for (auto* const neighbour : neighbours) {
        const auto& theirs = load(*neighbour);
        if (contains(theirs, &file)) append(scope, theirs);
    }
    if (const auto fault = symbol_fault(file, scope)) faults.push_back(*fault);
    return faults;
}

std::optional<bool> tensorflow_abi_of(const ElfImage& image) {
    // The old std::string mangles as "Ss", which can occur by chance, so one match does not end the
    // search for the new ABI's marks.
    constexpr int enough = 100;
    int old_strings = 0;
    const auto imports = image.undefined.size();
    for (std::size_t i = 0; i < imports + image.defined.size() && old_strings < enough; ++i) {
        const auto* name = i < imports ? image.undefined[i].data() : image.defined[i - imports];
        // Names are long, and most differ early, so this does not measure them.
        if (name == nullptr || (std::strncmp(name, "_ZN10tensorflow", 15) != 0 &&
                                std::strncmp(name, "_ZNK10tensorflow", 16) != 0))
            continue;
        const std::string_view symbol = name;
        const auto has = [&](const char* part) { return has_substring(symbol, part); };
        if (has("St7__cxx11") || has("B5cxx11")) return true;
        if (has("KSs") || has("ESs") || has("PSs")) ++old_strings;
    }
    return old_strings > 0 ? std::optional(false) : std::nullopt;
}

}  // namespace tfhpc
