#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "support/ranges.hpp"

namespace tfhpc {

using Address = std::uint64_t;

/// Narrows a search of a sorted list to a few items. In a large library, each step of a binary
/// search over all functions or relocations would miss the CPU's caches.
class AddressIndex {
public:
    AddressIndex() = default;

    template <class Items, class Projection>
    AddressIndex(const Items& items, Projection address_of) {
        if (items.empty()) return;
        first_ = std::invoke(address_of, items.front());
        const auto mean_gap = (std::invoke(address_of, items.back()) - first_) / items.size();
        shift_ = std::min(static_cast<int>(std::bit_width(mean_gap)), 63);
        for (std::size_t i = 0; i < items.size(); ++i) {
            const auto stretch = (std::invoke(address_of, items[i]) - first_) >> shift_;
            while (items_before_.size() <= stretch)
                items_before_.push_back(static_cast<std::uint32_t>(i));
        }
        items_before_.push_back(static_cast<std::uint32_t>(items.size()));
    }

    /// Two places in the list. All before the first lie below `address`, and all from the second on
    /// lie above it.
    [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> around(Address address) const {
        if (items_before_.empty() || address < first_) return {};
        const auto stretch = std::min((address - first_) >> shift_, items_before_.size() - 2);
        return {items_before_[stretch], items_before_[stretch + 1]};
    }

private:
    Address first_ = 0;
    int shift_ = 0;
    std::vector<std::uint32_t> items_before_;  ///< each stretch of 2^`shift_` bytes
};

}  // namespace tfhpc
