#pragma once

#include <optional>

#include "support/held_output.hpp"

namespace tfhpc {

/// Sees to it that a command with --json prints one object, however it ends. It holds back what the
/// command prints, and adds the fields that all commands share.
class JsonResult {
public:
    explicit JsonResult(bool tells_of_change) : tells_of_change_(tells_of_change) {}

    void print();

private:
    bool tells_of_change_;
    std::optional<HeldOutput> held_{std::in_place};
};

}  // namespace tfhpc
