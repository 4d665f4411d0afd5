// A tensor's sizes or strides, borrowed (DimsView) or owned (Dims).
#ifndef INFINI_RT_CXX_DIMS_HPP
#define INFINI_RT_CXX_DIMS_HPP

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <vector>

namespace infini::rt::detail {

template <typename Range>
using IfIntegers = std::enable_if_t<
    std::is_integral_v<std::decay_t<decltype(*std::begin(std::declval<const Range &>()))>>>;

// Either compares with any range of integers.
struct DimsTag {};

template <
    typename A, typename B, typename = IfIntegers<A>, typename = IfIntegers<B>,
    typename = std::enable_if_t<std::is_base_of_v<DimsTag, A> || std::is_base_of_v<DimsTag, B>>>
bool operator==(const A &a, const B &b) {
    return std::equal(std::begin(a), std::end(a), std::begin(b), std::end(b));
}

template <typename A, typename B>
auto operator!=(const A &a, const B &b) -> decltype(detail::operator==(a, b)) {
    return !detail::operator==(a, b);
}

// A container's accessors, from its data() and size().
template <typename Self, typename T>
struct Sequence : DimsTag {
    using value_type = T;
    using size_type = std::size_t;
    using const_iterator = const T *;

    bool empty() const noexcept { return begin() == end(); }
    const T *begin() const noexcept { return static_cast<const Self *>(this)->data(); }
    const T *end() const noexcept { return begin() + static_cast<const Self *>(this)->size(); }
    const T *cbegin() const noexcept { return begin(); }
    const T *cend() const noexcept { return end(); }
    const T &operator[](std::size_t i) const noexcept { return begin()[i]; }
    const T &front() const noexcept { return *begin(); }
    const T &back() const noexcept { return end()[-1]; }
    auto begin() noexcept { return static_cast<Self *>(this)->data(); }
    auto end() noexcept { return begin() + static_cast<Self *>(this)->size(); }
    auto &operator[](std::size_t i) noexcept { return begin()[i]; }
    auto &front() noexcept { return *begin(); }
    auto &back() noexcept { return end()[-1]; }
};

template <typename T>
class DimsView : public Sequence<DimsView<T>, T> {
  public:
    DimsView() = default;
    DimsView(const T *data, std::size_t size) : data_(data), size_(size) {}
    const T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }

  private:
    const T *data_ = nullptr;
    std::size_t size_ = 0;
};

// Like std::vector, but up to 8 values need no allocation.
template <typename T>
class Dims : public Sequence<Dims<T>, T> {
  public:
    Dims() = default;
    explicit Dims(std::size_t count, T value = 0) { resize(count, value); }
    Dims(std::initializer_list<T> values) { assign(values); }
    template <typename It, typename = typename std::iterator_traits<It>::iterator_category>
    Dims(It first, It last) {
        assign(first, last);
    }
    template <typename Range, typename = IfIntegers<Range>>
    explicit Dims(const Range &values) : Dims(std::begin(values), std::end(values)) {}

    T *data() noexcept { return spilled_.empty() ? inline_ : spilled_.data(); }
    const T *data() const noexcept { return spilled_.empty() ? inline_ : spilled_.data(); }
    std::size_t size() const noexcept { return inline_size_ + spilled_.size(); }

    void push_back(T value) {
        if (spilled_.empty() && inline_size_ < kInline) {
            inline_[inline_size_++] = value;
            return;
        }
        Spill(2 * kInline);
        spilled_.push_back(value);
    }
    void resize(std::size_t count, T value = 0) {
        if (spilled_.empty() && count <= kInline) {
            std::fill(inline_ + std::min(inline_size_, count), inline_ + count, value);
            inline_size_ = count;
            return;
        }
        Spill(count);
        spilled_.resize(count, value);
    }
    void reserve(std::size_t count) { spilled_.reserve(count > kInline ? count : 0); }
    void clear() { resize(0); }
    template <typename It>
    void assign(It first, It last) {
        for (clear(); first != last; ++first) {
            push_back(static_cast<T>(*first));
        }
    }
    void assign(std::initializer_list<T> values) { assign(values.begin(), values.end()); }

  private:
    static constexpr std::size_t kInline = 8;

    void Spill(std::size_t capacity) {
        spilled_.reserve(capacity);
        spilled_.insert(spilled_.end(), inline_, inline_ + inline_size_);
        inline_size_ = 0;
    }

    // The values are all in one of the two.
    T inline_[kInline] = {};
    std::size_t inline_size_ = 0;
    std::vector<T> spilled_;
};

} // namespace infini::rt::detail

#endif
