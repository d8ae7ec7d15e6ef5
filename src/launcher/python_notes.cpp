#include "launcher/python_notes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "model/catalog.hpp"
#include "model/distributions.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

/// Adds the packages of a conda environment, from names such as numpy-1.26.4-py311_0.json.
void add_conda_packages(const fs::path& prefix, Json& list) {
    for (const auto& entry : list_directory(prefix / "conda-meta")) {
        const auto parts = split(entry.stem().string(), '-');
        if (entry.extension() != ".json" || parts.size() < 3) continue;
        list.push_back({{"name", join(Strings(parts.begin(), parts.end() - 2), "-")},
                        {"version", parts.end()[-2]},
                        {"build", parts.back()},
                        {"prefix", prefix.string()}});
    }
}

}  // namespace

PythonNotes::PythonNotes(const fs::path& file)
    : file_(::open(file.c_str(), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!file_) throw_system_error("write", file);
}

bool PythonNotes::update(const std::vector<pid_t>& processes) {
    std::array<char, 16384> block{};
    for (ssize_t size = 0; (size = ::read(file_.get(), block.data(), block.size())) > 0;)
        unread_.append(block.data(), static_cast<std::size_t>(size));
    auto notes = split(unread_, '\0');
    bool has_news = false;
    if (!notes.empty()) {
        unread_ = notes.back();
        notes.pop_back();
    }
    for (const auto& note : notes) {
        if (!known_.insert(note).second) continue;
        take(split(note, '\x1F'));
        has_news = true;
    }
    for (const auto process : processes) has_news |= imports_.empty() && find_unannounced(process);
    return has_news;
}

void PythonNotes::take(const Strings& note) {
    constexpr std::size_t first_of_path = 7;
    if (note.size() < first_of_path) return;
    Import one{note[2], note[3], note[4], note[5], !note[6].empty()};
    if (note[6].ends_with("gpu")) one.found_a_gpu = note[6] == "gpu";
    if (python_.program.empty() || (!one.name.empty() && imports_.empty()))
        python_ = {note[0], note[1], {note.begin() + first_of_path, note.end()}};
    if (one.name.empty()) return;
    const auto same = std::ranges::find_if(imports_, [&](const Import& other) {
        return other.name == one.name &&
               (other.path == one.path || is_same_file(other.path, one.path));
    });
    if (same == imports_.end()) {
        imports_.push_back(one);
    } else if (one.has_finished) {
        one.found_a_gpu = std::max(one.found_a_gpu, same->found_a_gpu);
        *same = one;
    }
}

bool PythonNotes::find_unannounced(pid_t process) {
    const auto maps =
        read_start("/proc/" + std::to_string(process) + "/maps", 16 * mebibyte).value_or("");
    const std::string name = default_package();
    const std::string ending = "-packages";
    const auto at = maps.find(ending + '/' + name + '/');
    if (at == std::string::npos) return false;
    const auto start = maps.find('/', maps.rfind('\n', at) + 1);
    Import one{name, "", maps.substr(start, at + ending.size() - start), "", true};
    one.version = distributions_in(one.path)[name].value_or("");
    python_ = {.path = {one.path}};
    imports_.push_back(one);
    return true;
}

Json packages_on(const Strings& path) {
    std::map<std::string, Json> first;
    auto conda = Json::array();
    std::set<fs::path> prefixes;
    for (const fs::path directory : path) {
        for (const auto& [name, version] : distributions_in(directory)) {
            first.try_emplace(
                name, Json{{"name", name}, {"version", version}, {"path", directory.string()}});
        }
        // This takes PREFIX/lib/python3.11 too, which a virtual environment shares with its base.
        const auto library =
            directory.filename() == "site-packages" ? directory.parent_path() : directory;
        const auto prefix = library.parent_path().parent_path();
        if (library.filename().string().starts_with("python") && prefixes.insert(prefix).second)
            add_conda_packages(prefix, conda);
    }
    return {{"packages", mapped(first, &decltype(first)::value_type::second)},
            {"conda_packages", conda}};
}

}  // namespace tfhpc
