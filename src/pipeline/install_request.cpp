#include "pipeline/install_request.hpp"

#include "support/quote.hpp"

namespace tfhpc {
namespace {

std::string package_in(const std::string& word) {
    return lower(trim(word.substr(0, word.find('/'))));
}

Package read_package(const std::string& word, const Packages& packages) {
    const auto name = package_in(word);
    const auto known = installable_names(packages);
    if (contains(known, name)) return packages.about(name);
    auto hint = suggest(name, known, "packages") + " A site adds one with a file in packages/.";
    if (const auto near = packages.about(name, {name}); near.conda_name)
        hint = "Did you mean '" + near.name + "'?";
    // tensorflow-2.19 is a recipe's name, and tensorflow=2.19 is conda's way.
    if (const auto at = name.find_last_of("-=@"); at != std::string::npos) {
        const auto stem = name.substr(0, name.find_last_not_of("-=@", at) + 1);
        if (contains(known, stem))
            hint = "Did you mean '" + stem + '/' + name.substr(at + 1) + "'?";
    }
    throw InputError("there is no package '" + name + "' to install", hint);
}

std::string read_version(const std::string& word) {
    const auto slash = word.find('/');
    auto version = slash == std::string::npos ? "" : lower(trim(word.substr(slash + 1)));
    if (version.ends_with(".x") || version.ends_with(".*")) version.resize(version.size() - 2);
    if (!version.empty() && (!is_plain_name(version) || contains(version, '-'))) {
        throw InputError("'" + one_line(version) + "' is not a version",
                         "Write it like " + package_in(word) +
                             "/2.19. --suffix adds a word to it, and --group chooses nodes.");
    }
    return version;
}

}  // namespace

InstallRequest InstallRequest::read(const InstallArguments& words, const Packages& packages) {
    InstallRequest request{read_package(words.package, packages),
                           read_version(words.package),
                           {},
                           Version::parse(trim(words.python.value_or(""))),
                           ""};
    if (words.python && (!request.python || request.python->size() != 2))
        throw InputError("--python '" + *words.python + "' is not a release of Python",
                         "Write it like 3.11.");
    if (words.suffix && !is_plain_name(*words.suffix)) {
        throw InputError("--suffix '" + one_line(*words.suffix) + "' cannot be in a module's name",
                         "Use letters, digits and . _ + -, and start with a letter or a digit.");
    }
    if (words.suffix) request.suffix = '-' + *words.suffix;
    for (const auto& given : words.with) {
        const auto spec = lower(trim(given));
        const auto name = name_in_spec(spec);
        if (name.empty() || name[0] == '-' || !is_plain_name('x' + name) ||
            spec != one_line(spec)) {
            throw InputError("--with '" + one_line(given) + "' is not a package of conda-forge's",
                             "Give one for each --with, such as pandas or 'scikit-learn<1.6'.");
        }
        if (name == "python") throw InputError("--with cannot choose the Python", "Use --python.");
        add_once(request.with, spec);
    }
    std::ranges::sort(request.with);
    return request;
}

bool InstallRequest::takes(const std::string& candidate) const {
    if (candidate == version) return true;
    return !is_exact && Version::parse(candidate) &&
           (version.empty() || candidate.starts_with(version + '.'));
}

Strings installable_names(const Packages& packages) {
    Strings names;
    for (const auto& package : packages.all()) {
        if (package.conda_name) names.push_back(package.name);
    }
    return names;
}

bool names_a_package(const std::string& word, const Packages& packages) {
    return contains(installable_names(packages), package_in(word)) && !fs::is_regular_file(word) &&
           !lower(word).ends_with(".toml");
}

}  // namespace tfhpc
