// A description of tensor memory. It owns its shape and strides, and not the data.
#ifndef INFINI_RT_CXX_TENSOR_VIEW_HPP
#define INFINI_RT_CXX_TENSOR_VIEW_HPP

#include <numeric>
#include <utility>

#include "data_type.hpp"
#include "dims.hpp"
#include "runtime.hpp"

namespace infini::rt {

// Makes no allocation up to rank 8. Strides count elements, and a negative index counts from the
// end. A shape or strides may be given as a braced list or as any range of integers.
class TensorView {
  public:
    using Size = std::size_t;
    using Stride = std::ptrdiff_t;
    using Index = std::ptrdiff_t;
    using Shape = detail::Dims<Size>;
    using Strides = detail::Dims<Stride>;
    using ShapeView = detail::DimsView<Size>;
    using StridesView = detail::DimsView<Stride>;

    // Throws std::invalid_argument unless there is one stride for each dimension.
    template <typename S = Shape, typename D = Strides>
    TensorView(void *data, S &&shape, DataType dtype, Device device, D &&strides)
        : data_(data), shape_(std::forward<S>(shape)), strides_(std::forward<D>(strides)),
          dtype_(dtype), device_(device) {
        if (shape_.size() != strides_.size()) {
            detail::Throw<std::invalid_argument>("a TensorView needs one stride per dimension");
        }
    }

    // Contiguous.
    template <typename S = Shape>
    TensorView(void *data, S &&shape, DataType dtype = DataType::kFloat32, Device device = {})
        : data_(data), shape_(std::forward<S>(shape)), strides_(DenseStrides()), dtype_(dtype),
          device_(device) {}
    template <typename S = Shape>
    TensorView(void *data, S &&shape, Device device)
        : TensorView(data, std::forward<S>(shape), DataType::kFloat32, device) {}

    // From anything with these five accessors.
    template <typename Like, typename Ref = const Like &,
              typename = decltype(std::declval<Ref>().data(), std::declval<Ref>().shape(),
                                  std::declval<Ref>().dtype(), std::declval<Ref>().device(),
                                  std::declval<Ref>().strides())>
    TensorView(const Like &like)
        : TensorView(const_cast<void *>(static_cast<const void *>(like.data())), like.shape(),
                     like.dtype(), like.device(), like.strides()) {}

    void *&data() noexcept { return data_; }
    const void *data() const noexcept { return data_; }
    const DataType &dtype() const noexcept { return dtype_; }
    const Device &device() const noexcept { return device_; }

    // A temporary gives a copy, because a view of it would dangle.
    ShapeView shape() const &noexcept { return {shape_.data(), shape_.size()}; }
    StridesView strides() const &noexcept { return {strides_.data(), strides_.size()}; }
    Shape shape() const && { return shape_; }
    Strides strides() const && { return strides_; }

    Size ndim() const noexcept { return shape_.size(); }
    Size size(Index dim) const noexcept { return shape_[FromEnd(dim, ndim())]; }
    Stride stride(Index dim) const noexcept { return strides_[FromEnd(dim, ndim())]; }
    Size element_size() const { return kDataTypeToSize.at(dtype_); }
    Size numel() const noexcept {
        return std::accumulate(shape_.begin(), shape_.end(), Size{1}, std::multiplies<>());
    }

    bool IsContiguous() const noexcept {
        Size dense = 1;
        for (Size dim = ndim(); dim-- > 0; dense *= shape_[dim]) {
            if (static_cast<Size>(strides_[dim]) != dense) {
                return false;
            }
        }
        return true;
    }

    bool HasBroadcastDim() const noexcept {
        for (Size dim = 0; dim < ndim(); ++dim) {
            if (strides_[dim] == 0 && shape_[dim] != 1) {
                return true;
            }
        }
        return false;
    }

    // A slice of the first dimension. Throws std::out_of_range.
    TensorView operator[](Index index) const {
        if (ndim() == 0 || FromEnd(index, shape_[0]) >= shape_[0]) {
            detail::Throw<std::out_of_range>("no slice " + std::to_string(index) + " in a tensor");
        }
        const Size offset = FromEnd(index, shape_[0]) * strides_[0] * element_size();
        return {reinterpret_cast<void *>(reinterpret_cast<std::uintptr_t>(data_) + offset),
                ShapeView(shape_.data() + 1, ndim() - 1), dtype_, device_,
                StridesView(strides_.data() + 1, ndim() - 1)};
    }

    // With the dimensions in reverse order.
    TensorView T() const {
        TensorView view = *this;
        std::reverse(view.shape_.begin(), view.shape_.end());
        std::reverse(view.strides_.begin(), view.strides_.end());
        return view;
    }

    // For debugging. A device's elements are copied out one by one; an unreadable one shows as "?".
    std::string ToString() const {
        return "tensor(" + Values() + ", dtype=" + std::string(kDataTypeToDesc.at(dtype_)) +
               ", device='" + device_.ToString() + "')";
    }

  private:
    static Size FromEnd(Index index, Size count) noexcept {
        return index + (index < 0 ? count : 0);
    }

    Strides DenseStrides() const {
        Strides strides(ndim());
        Size dense = 1;
        for (Size dim = ndim(); dim-- > 0; dense *= shape_[dim]) {
            strides[dim] = static_cast<Stride>(dense);
        }
        return strides;
    }

    std::string Values() const {
        if (ndim() == 0) {
            return Element();
        }
        std::string text = "[";
        for (Size i = 0; i < shape_[0]; ++i) {
            text += (i ? ", " : "") + (*this)[static_cast<Index>(i)].Values();
        }
        return text + "]";
    }

    template <std::size_t kType = 0>
    std::string Element() const {
        if constexpr (kType + 1 < std::size(detail::kDataTypes)) {
            if (dtype_ != static_cast<DataType>(kType)) {
                return Element<kType + 1>();
            }
        }
        TypeMapType<Device::Type::kCpu, static_cast<DataType>(kType)> value{};
        const auto copy = [&] {
            return detail::C().Memcpy(&value, data_, sizeof value, INFINIRT_MEMCPY_D2H);
        };
        if (detail::OnDevice(Device::ToC(device_.type()), device_.index(), copy)) {
            return "?";
        }
        // NOLINTNEXTLINE(bugprone-branch-clone): it sees only the branch that was kept
        if constexpr (std::is_class_v<decltype(value)>) {
            return std::to_string(value.ToFloat());
        } else {
            return std::to_string(value);
        }
    }

    void *data_;
    Shape shape_;
    Strides strides_;
    const DataType dtype_; // InfiniRT's views can't be assigned: `a[0] = b` would copy no data
    Device device_;
};

} // namespace infini::rt

// Both ignore the data pointer, so that a view can be the key of an operator cache.
template <>
struct std::hash<infini::rt::TensorView> {
    std::size_t operator()(const infini::rt::TensorView &view) const noexcept {
        std::size_t seed = 0;
        HashCombine(seed, view.dtype());
        HashCombine(seed, view.device());
        for (std::size_t dim = 0; dim < view.ndim(); ++dim) {
            HashCombine(seed, view.shape()[dim]);
            HashCombine(seed, view.strides()[dim]);
        }
        return seed;
    }
};

template <>
struct std::equal_to<infini::rt::TensorView> {
    bool operator()(const infini::rt::TensorView &a, const infini::rt::TensorView &b) const {
        return a.dtype() == b.dtype() && a.device() == b.device() && a.shape() == b.shape() &&
               a.strides() == b.strides();
    }
};

#endif
