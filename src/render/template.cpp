#include "render/template.hpp"

#include <fmt/format.h>

#include <kainjow/mustache.hpp>

#include "support/error.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

namespace mustache = kainjow::mustache;

mustache::data converted(const TemplateData& data) {
    mustache::data object;
    for (const auto& [name, text] : data.texts) object.set(name, text);
    for (const auto& [name, flag] : data.flags) object.set(name, flag);
    for (const auto& [name, items] : data.lists) {
        mustache::data list(mustache::data::type::list);
        for (const auto& item : items) list.push_back(converted(item));
        object.set(name, list);
    }
    return object;
}

/// Removes the newline after a section's tag or a comment that is alone on its line. The library
/// would keep it, and an empty line ends a shell command that was continued with a backslash.
std::string without_tag_lines(std::string_view text) {
    std::string result;
    for (const auto& line : split(text, '\n')) {
        const auto tag = trim(line);
        const bool is_alone = tag.size() > 4 && tag.starts_with("{{") &&
                              contains(std::string_view("#^/!"), tag[2]) &&
                              tag.find("}}") == tag.size() - 2;
        result += is_alone ? std::string(tag) : line + '\n';
    }
    return result;
}

/// One word of Tcl. Braces are escaped too, since the word may stand inside the braces of an `if`.
std::string tcl_word(std::string_view text) {
    std::string quoted = "\"";
    for (const char c : text) {
        if (contains(std::string_view(R"("\$[]{})"), c)) quoted += '\\';
        const auto byte = static_cast<unsigned char>(c);
        quoted += byte < ' ' ? fmt::format("\\{:03o}", byte) : std::string(1, c);
    }
    return quoted + '"';
}

std::string html_text(std::string_view text) {
    return mustache::html_escape(std::string(text));
}

}  // namespace

std::string read_template(const fs::path& file) {
    return std::string(trim(normalise_text(read_file(file, mebibyte))));
}

std::string render_template(const fs::path& file, Language language, const TemplateData& data) {
    mustache::mustache parsed(without_tag_lines(read_template(file)));
    parsed.set_custom_escape(language == Language::lua     ? lua_string
                             : language == Language::tcl   ? tcl_word
                             : language == Language::html  ? html_text
                             : language == Language::shell ? shell_word
                                                           : bash_word);
    auto result = parsed.is_valid() ? parsed.render(converted(data)) : "";
    if (!parsed.is_valid()) {
        throw InputError(file.string() + ": " + parsed.error_message(),
                         "It is a Mustache template. Compare it with the shipped one.", file);
    }
    return result;
}

}  // namespace tfhpc
