// The one file that knows toml++.
#include <fmt/format.h>
#include <toml++/toml.h>

#include "site/settings.hpp"
#include "site/settings_part.hpp"
#include "support/error.hpp"

namespace tfhpc {

class SettingsReader {
public:
    explicit SettingsReader(std::string file) : file_(std::move(file)) {}

    [[nodiscard]] std::string file_text() const {
        return normalise_text(read_file(file_, mebibyte));
    }

    [[nodiscard]] Settings read(const std::string& text) const {
        check_lines(split(text, '\n'));
        try {
            return convert(toml::parse(text), "", "", 0);
        } catch (const toml::parse_error& error) {
            const auto& at = error.source().begin;
            throw InputError(
                fmt::format("{}:{}:{}: {}", file_, at.line, at.column, error.description()),
                "The file is TOML: key = \"text\", with plain quotes around all text "
                "and versions.",
                file_);
        }
    }

private:
    static constexpr int deepest = 8;

    // Each dot in a key nests a table, and toml++ recurses without limit.
    void check_lines(const Strings& lines) const {
        constexpr std::ptrdiff_t most_dots = 1000;
        for (std::size_t i = 0; i < lines.size(); ++i) {
            if (std::ranges::count(lines[i], '.') <= most_dots) continue;
            throw InputError(
                fmt::format("{}:{}: more than {} dots on a line", file_, i + 1, most_dots),
                "Break a long list over several lines.", file_);
        }
    }

    [[nodiscard]] Settings convert(const toml::node& node, const std::string& key,
                                   const std::string& full_key, int depth) const {
        using Kind = Settings::Kind;
        Settings value;
        value.key_ = key;
        value.full_key_ = full_key;
        value.file_ = file_;
        value.line_ = depth == 0 ? 0 : node.source().begin.line;
        if (depth > deepest) {
            throw InputError(
                fmt::format("{}:{}: nested more than {} levels deep", file_, value.line_, deepest),
                "", file_);
        }
        if (const auto* table = node.as_table()) {
            for (const auto& [name, child] : *table) {
                const std::string own(name.str());
                value.children_.push_back(
                    convert(child, own, depth == 0 ? own : full_key + '.' + own, depth + 1));
            }
            std::ranges::stable_sort(value.children_, [](const Settings& a, const Settings& b) {
                return a.line_ < b.line_;
            });
        } else if (const auto* list = node.as_array()) {
            value.kind_ = Kind::list;
            for (const auto& item : *list) {
                value.children_.push_back(convert(item, "", full_key, depth + 1));
            }
        } else if (const auto* text = node.as_string()) {
            value.kind_ = Kind::text;
            value.text_ = text->get();
        } else if (const auto* date = node.as_date()) {
            const auto& day = date->get();
            value.kind_ = Kind::text;
            value.text_ = fmt::format("{:04}-{:02}-{:02}", day.year, day.month, day.day);
        } else if (const auto* number = node.as_integer()) {
            value.kind_ = Kind::whole_number;
            value.text_ = std::to_string(number->get());
        } else if (const auto* flag = node.as_boolean()) {
            value.kind_ = Kind::boolean;
            value.text_ = flag->get() ? "1" : "0";
        } else {
            value.kind_ = Kind::other;
        }
        return value;
    }

    std::string file_;
};

Settings Settings::load(const fs::path& file) {
    const SettingsReader reader(absolute_path(file));
    return reader.read(reader.file_text());
}

Settings load_without_serve(const fs::path& file) {
    const SettingsReader reader(absolute_path(file));
    auto lines = split(reader.file_text(), '\n');
    bool is_left_out = false;
    for (auto& line : lines) {
        if (const auto text = trim(line); text.starts_with('[') && !text.starts_with("[\""))
            is_left_out =
                means_serve(text.substr(std::min(text.find_first_not_of("[ \t"), text.size())));
        if (is_left_out) line.clear();  // the other lines keep their numbers
    }
    return reader.read(join(lines, "\n"));
}

}  // namespace tfhpc
