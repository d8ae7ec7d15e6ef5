#include "support/console.hpp"

#include <unistd.h>

#include "support/files.hpp"
#include "support/held_output.hpp"

namespace tfhpc {
namespace {

HeldOutput* held_output = nullptr;

}  // namespace

HeldOutput::HeldOutput() {
    held_output = this;
}

HeldOutput::~HeldOutput() {
    held_output = nullptr;
}

void print_text(std::string_view text) {
    if (held_output != nullptr) {
        held_output->text += text;
    } else if (!write_all(STDOUT_FILENO, text)) {
        throw_system_error("write", "standard output");
    }
}

void print_line(std::string_view line) {
    print_text(std::string(line) + '\n');
}

std::string format_table(const std::vector<Strings>& rows) {
    constexpr std::size_t gap = 2;
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            line.append(row[i]).append(widths[i] + gap - row[i].size(), ' ');
        }
        text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
    }
    return text;
}

std::string indented(std::string_view text, std::size_t width) {
    auto lines = split(text, '\n');
    for (auto& line : lines) line.insert(0, line.empty() ? 0 : width, ' ');
    return join(lines, "\n");
}

void report_progress(std::string_view line) {
    write_all(STDERR_FILENO, std::string(line) + '\n');
}

void report_warning(std::string_view text) {
    report_progress("tfhpc: warning: " + std::string(text));
}

Error in_our_words(const std::exception& error) {
    if (const auto* ours = dynamic_cast<const Error*>(&error)) return *ours;
    const auto* failure = dynamic_cast<const fs::filesystem_error*>(&error);
    if (failure == nullptr || failure->path1().empty() || !failure->path2().empty())
        return Error(error.what());
    return Error(
        "cannot use " + failure->path1().string() + ": " + failure->code().message(),
        failure->code() == std::errc::permission_denied
            ? "Ask its owner to open it and the directories above it, or run this as that user."
            : "");
}

void report_error(const std::exception& error) {
    const auto ours = in_our_words(error);
    report_progress(std::string("tfhpc: error: ") + ours.what());
    if (!ours.hint().empty()) report_progress(indented(ours.hint(), 2));
    if (held_output != nullptr) held_output->errors.push_back(ours);
}

}  // namespace tfhpc
