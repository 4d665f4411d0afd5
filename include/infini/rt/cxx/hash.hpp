// HashCombine, which InfiniRT's users expect in the global namespace.
#ifndef INFINI_RT_CXX_HASH_HPP
#define INFINI_RT_CXX_HASH_HPP

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

template <typename T>
void HashCombine(std::size_t &seed, const std::vector<T> &values);
template <typename T>
void HashCombine(std::size_t &seed, const std::optional<T> &value);

// std::hash of an integer is the integer, and operator caches compare scalars by hash alone, so
// each step multiplies and folds: nearby small values must not collide.
template <typename T>
void HashCombine(std::size_t &seed, const T &value) {
    const std::uint64_t mixed =
        (seed + 1 + std::hash<std::decay_t<const T>>{}(value)) * 0xff51afd7ed558ccdULL;
    seed = static_cast<std::size_t>(mixed ^ (mixed >> 32));
}

template <typename T>
void HashCombine(std::size_t &seed, const std::vector<T> &values) {
    HashCombine(seed, values.size());
    for (const T &value : values) {
        HashCombine(seed, value);
    }
}

template <typename T>
void HashCombine(std::size_t &seed, const std::optional<T> &value) {
    HashCombine(seed, static_cast<bool>(value));
    if (value) {
        HashCombine(seed, *value);
    }
}

#endif
