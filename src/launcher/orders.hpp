#pragma once

#include <array>

#include "launcher/decision.hpp"

// What the launcher tells the hook, python/sitecustomize.py, which explains each kind of order.
namespace tfhpc {

/// Each is a kind, a key and a value.
using Orders = std::vector<std::array<std::string, 3>>;

/// `abi` is that of a Python that is running already. Another Python than the builds' own, which
/// merely happens to see the hook, gets only the thread counts.
Orders orders_for_python(const Decision& decision, const Environment& environment,
                         const std::string& abi = {});

/// For a Python that asks: each field ends in NUL.
std::string as_answer(const Orders& orders);

/// For the Python that this process is about to become, which then need not ask.
void hand_over_orders(const Orders& orders, Environment& environment);

}  // namespace tfhpc
