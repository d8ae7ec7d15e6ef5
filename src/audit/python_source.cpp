#include "audit/python_source.hpp"

#include <array>
#include <map>
#include <set>
#include <span>

#include "support/text.hpp"

namespace tfhpc {
namespace {

using Tokens = std::vector<std::string_view>;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return contains(choices, word);
}

bool is_quote(char c) {
    return c == '"' || c == '\'';
}

bool is_in_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.';
}

/// The end of the dotted name, string, comment or other character that starts at `at`.
std::size_t token_end(std::string_view text, std::size_t at) {
    const char first = text[at];
    if (first == '#') return std::min(text.find('\n', at), text.size());
    if (first == '\\')
        return std::min(at + (text.substr(at + 1, 2) == "\r\n" ? 3 : 2), text.size());
    if (!is_quote(first)) {
        for (++at; is_in_name(first) && at < text.size() && is_in_name(text[at]);) ++at;
        return at;
    }
    const auto quote = text.substr(at, 3);
    if (quote.size() < 3 || quote[1] != first || quote[2] != first) {
        for (++at; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
            if (text[at] == first) return at + 1;
            if (text[at] == '\n') return at;
        }
        return text.size();
    }
    // Docstrings are half of all source, so this jumps from quote to quote.
    for (at += 2; (at = text.find(quote, at + 1)) != std::string_view::npos;) {
        const auto backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
        if (backslashes % 2 == 0) return at + quote.size();
    }
    return text.size();
}

Tokens tokens_of(std::string_view text) {
    Tokens tokens;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
        end = token_end(text, at);
        if (const char c = text[at];
            c != ' ' && c != '\t' && c != '\r' && c != '\n' && c != '#' && c != '\\')
            tokens.push_back(text.substr(at, end - at));
    }
    return tokens;
}

struct Statement {
    std::size_t indent;
    std::string_view keyword;  ///< its first token
    std::string_view text;
};

/// The offset of the newline, semicolon or colon that ends a statement.
std::size_t statement_end(std::string_view source, std::size_t at, std::string_view keyword) {
    const bool heads_a_block = is_one_of(keyword, {"if", "elif", "else", "try", "except", "finally",
                                                   "for", "while", "with", "def", "class"});
    static constexpr auto matters = [] {
        std::array<bool, 256> table{};
        for (const unsigned char c : std::string_view("()[]{}\n;:#\\\"'")) table[c] = true;
        return table;
    }();
    for (int depth = 0; at < source.size(); at = token_end(source, at)) {
        while (at + 1 < source.size() && !matters[static_cast<unsigned char>(source[at])]) ++at;
        const char c = source[at];
        depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
        if (depth <= 0 && (c == '\n' || c == ';' || (c == ':' && heads_a_block))) break;
    }
    return at;
}

/// Splits source into statements. One that follows a colon on the same line counts as indented.
std::vector<Statement> statements_of(std::string_view source) {
    std::vector<Statement> statements;
    std::size_t indent = 0;
    for (std::size_t at = source.starts_with("\xEF\xBB\xBF") ? 3 : 0; at < source.size(); ++at) {
        const auto start = std::min(source.find_first_not_of(" \t\r\f", at), source.size());
        if (start == source.size()) break;
        if (statements.empty() || source[at - 1] == '\n') indent = start - at;
        const auto keyword = source.substr(start, token_end(source, start) - start);
        at = statement_end(source, start, keyword);
        if (at > start && source[start] != '#')
            statements.push_back({indent, keyword, source.substr(start, at - start)});
        if (at < source.size() && source[at] == ':') ++indent;
    }
    return statements;
}

using Block = std::span<const Statement>;

/// The body of the first statement.
Block body_of(Block block) {
    const auto end = std::find_if(block.begin() + 1, block.end(), [&](const Statement& one) {
        return one.indent <= block[0].indent;
    });
    return {block.begin() + 1, end};
}

Block after_first(Block block) {
    return block.subspan(1 + body_of(block).size());
}

/// Whether the `except` clauses that start `rest` catch a failure to load a library and do not
/// raise again. ModuleNotFoundError does not count, since a missing library is a plain ImportError.
bool swallows_failure(Block rest) {
    for (; !rest.empty() && rest[0].keyword == "except"; rest = after_first(rest)) {
        const auto tokens = tokens_of(rest[0].text);
        const auto catches = [](std::string_view name) {
            return is_one_of(name, {"ImportError", "OSError", "Exception", "BaseException"});
        };
        if (tokens.size() > 1 && std::ranges::none_of(tokens, catches)) continue;
        return std::ranges::none_of(body_of(rest),
                                    [](auto& one) { return one.keyword == "raise"; });
    }
    return false;
}

/// Whether the module goes on when the body of the first statement fails.
bool may_fail_quietly(Block block, const Tokens& tokens) {
    if (block[0].keyword == "try") return swallows_failure(after_first(block));
    return block[0].keyword == "with" && tokens.size() > 1 && tokens[1].ends_with("suppress");
}

/// Whether an `if` is false during any import: TYPE_CHECKING, False, or a test for __main__.
bool is_never_met(const Tokens& tokens) {
    return (tokens.size() == 2 && (tokens[1].ends_with("TYPE_CHECKING") || tokens[1] == "False")) ||
           (tokens.size() == 5 && tokens[1] == "__name__" && tokens[2] == "=");
}

class ModuleReader {
public:
    struct Context {
        bool is_optional = false;
        int depth = 0;
    };

    void read(Block block, Context context) {
        constexpr int deepest = 100;
        if (++context.depth > deepest) return;
        for (; !block.empty(); block = after_first(block)) {
            const auto keyword = block[0].keyword;
            if (is_one_of(keyword, {"class", "async"}) || is_quote(keyword[0])) continue;
            const auto tokens = tokens_of(block[0].text);
            if (keyword == "import" || keyword == "from") {
                read_import(tokens, context);
            } else if (keyword == "def" && tokens.size() > 1) {
                functions_[tokens[1]] = body_of(block);
            } else if (keyword != "if" || !is_never_met(tokens)) {
                read_calls(tokens, context);
                auto inner = context;
                inner.is_optional |= may_fail_quietly(block, tokens);
                read(body_of(block), inner);
            }
        }
    }

    std::vector<PythonLoad> loads;

private:
    void read_import(const Tokens& tokens, Context context) {
        const auto add = [&](const std::string& name) {
            loads.push_back({PythonLoad::Kind::statement, name, context.is_optional});
        };
        const auto names = std::ranges::find(tokens, "import");
        if (names == tokens.end()) return;
        std::string from;
        for (auto part = tokens.begin() + 1; part < names; ++part) from += *part;
        if (!from.empty()) add(from);
        if (!from.empty() && !from.ends_with('.')) from += '.';
        for (auto name = names + 1; name != tokens.end(); ++name) {
            if (is_in_name(name->front()) && *name != "as" && name[-1] != "as")
                add(from + std::string(*name));
        }
    }

    void read_calls(const Tokens& tokens, Context context) {
        for (std::size_t i = 0; i < tokens.size(); ++i) {
            const auto token = tokens[i];
            if (token.size() > 2 && is_quote(token[0]))
                read_string(token.substr(1, token.size() - 2), i < 2 ? "" : tokens[i - 2], context);
            if (i + 1 < tokens.size() && tokens[i + 1] == "(" && functions_.contains(token) &&
                called_.emplace(token, context.is_optional).second)
                read(functions_[token], context);
        }
    }

    void read_string(std::string_view text, std::string_view callee, Context context) {
        using Kind = PythonLoad::Kind;
        const auto file = text.substr(text.rfind('/') + 1);
        if (is_one_of(callee.substr(callee.rfind('.') + 1),
                      {"import_module", "load_module", "__import__"})) {
            loads.push_back({Kind::call, std::string(text), context.is_optional});
        } else if (file.ends_with(".so") || has_substring(file, ".so.")) {
            loads.push_back({Kind::library, std::string(file), context.is_optional});
        }
    }

    std::map<std::string_view, Block> functions_;
    std::set<std::pair<std::string_view, bool>> called_;
};

}  // namespace

std::vector<PythonLoad> loads_of(std::string_view source) {
    const auto statements = statements_of(source);
    ModuleReader reader;
    reader.read(statements, {});
    return std::move(reader.loads);
}

}  // namespace tfhpc
