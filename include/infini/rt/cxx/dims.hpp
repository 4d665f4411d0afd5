// A tensor's sizes or strides, borrowed (DimsView) or owned (Dims).
#ifndef INFINI_RT_CXX_DIMS_HPP
#define INFINI_RT_CXX_DIMS_HPP

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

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
    Dims() noexcept {} // `= default` would make Dims{} zero everything
    explicit Dims(std::size_t count, T value = 0) { resize(count, value); }
    Dims(std::initializer_list<T> values) { assign(values); }
    template <typename It, typename = typename std::iterator_traits<It>::iterator_category>
    Dims(It first, It last) {
        assign(first, last);
    }
    template <typename Range, typename = IfIntegers<Range>>
    explicit Dims(const Range &values) : Dims(std::begin(values), std::end(values)) {}

    // Views are passed by value all the time, and a copy of fixed size is a few instructions.
    Dims(const Dims &other) : size_(other.size_) {
        std::memcpy(&inline_, &other.inline_, sizeof inline_);
        if (other.heap_) {
            MoveToHeap(other.data(), size_);
        }
    }
    Dims(Dims &&other) noexcept { *this = std::move(other); }
    Dims &operator=(const Dims &other) { return *this = Dims(other); }
    Dims &operator=(Dims &&other) noexcept {
        std::memmove(&inline_, &other.inline_, sizeof inline_);
        heap_ = std::move(other.heap_);
        size_ = std::exchange(other.size_, 0);
        capacity_ = std::exchange(other.capacity_, kInline);
        return *this;
    }

    T *data() noexcept { return heap_ ? heap_.get() : inline_.data(); }
    const T *data() const noexcept { return heap_ ? heap_.get() : inline_.data(); }
    std::size_t size() const noexcept { return size_; }

    void reserve(std::size_t count) {
        if (count > capacity_) {
            MoveToHeap(data(), std::max(count, 2 * capacity_));
        }
    }
    void resize(std::size_t count, T value = 0) {
        reserve(count);
        std::fill(data() + std::min(size_, count), data() + count, value);
        size_ = count;
    }
    void push_back(T value) { resize(size_ + 1, value); }
    void clear() noexcept { size_ = 0; }
    template <typename It>
    void assign(It first, It last) {
        const auto count = static_cast<std::size_t>(std::distance(first, last));
        if (count > kInline || heap_) {
            reserve(count);
            std::copy(first, last, data());
        } else {
            // A fixed count, or gcc makes it a `rep movs`, which is slow to start.
            for (std::size_t i = 0; i < kInline; ++i) {
                if (i < count) {
                    inline_[i] = static_cast<T>(*first++);
                }
            }
        }
        size_ = count;
    }
    void assign(std::initializer_list<T> values) { assign(values.begin(), values.end()); }

  private:
    static constexpr std::size_t kInline = 8;

    __attribute__((noinline)) void MoveToHeap(const T *values, std::size_t capacity) {
        auto larger = std::make_unique<T[]>(capacity);
        std::copy_n(values, size_, larger.get());
        heap_ = std::move(larger);
        capacity_ = capacity;
    }

    // Not zeroed: gcc would use a `rep stos`, which costs more than the rest of a constructor.
    alignas(16) std::array<T, kInline> inline_;
    std::size_t capacity_ = kInline, size_ = 0;
    std::unique_ptr<T[]> heap_;
};

} // namespace infini::rt::detail

#endif
