#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace tfhpc {

/// The names that a Mustache template can use.
struct TemplateData {
    std::map<std::string, std::string> texts{};
    std::map<std::string, bool> flags{};
    std::map<std::string, std::vector<TemplateData>> lists{};

    /// Sets a text, and the flag `has_NAME` to whether it is not empty.
    void set_if(const std::string& name, const std::string& text) {
        texts[name] = text;
        flags["has_" + name] = !text.empty();
    }
};

enum class Language { shell, bash_line, lua, tcl, html };

/// The file as UTF-8, without the BOM or the blank lines that would hide a script's #! line.
std::string read_template(const fs::path& file);

/// Fills a template in. `{{name}}` is quoted for the language, so it stays text whatever it holds.
/// `{{{name}}}` is not, and is for values that the caller has made safe.
std::string render_template(const fs::path& file, Language language, const TemplateData& data);

}  // namespace tfhpc
