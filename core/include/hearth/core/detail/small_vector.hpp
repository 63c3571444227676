#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <type_traits>

namespace hearth::detail {

/// A vector of trivially copyable values that needs no heap for up to `N` of them. Shapes are
/// copied in every operation, so this sets the cost of small ones.
template <class T, int N>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // NOLINT(modernize-use-equals-default): `= default` would zero the buffer.
  SmallVector(std::initializer_list<T> values) { assign(values.begin(), values.size()); }
  template <class Iterator>
    requires(!std::is_arithmetic_v<Iterator>)
  SmallVector(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<T>(*first));
  }
  SmallVector(const SmallVector& other) { assign(other.data_, other.size_); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) assign(other.data_, other.size_);
    return *this;
  }
  ~SmallVector() {
    if (data_ != inline_) delete[] data_;
  }

  static SmallVector filled(int count, T value) {
    SmallVector result;
    result.resize(count, value);
    return result;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::ptrdiff_t i) { return data_[i]; }
  const T& operator[](std::ptrdiff_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  void pop_back() { --size_; }
  void resize(int count, T value = T()) {
    reserve(count);
    for (int i = size_; i < count; ++i) data_[i] = value;
    size_ = count;
  }
  void insert_at(int position, T value) {
    push_back(value);
    for (int i = size_ - 1; i > position; --i) data_[i] = data_[i - 1];
    data_[position] = value;
  }
  void erase_at(int position) {
    for (int i = position + 1; i < size_; ++i) data_[i - 1] = data_[i];
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a.data_[i] == b.data_[i])) return false;
    }
    return true;
  }

 private:
  void assign(const T* values, std::size_t count) {
    size_ = 0;
    reserve(static_cast<int>(count));
    for (std::size_t i = 0; i < count; ++i) data_[i] = values[i];
    size_ = static_cast<int>(count);
  }
  void reserve(int count) {
    if (count > capacity_) [[unlikely]]
      grow(2 * count);
  }
  [[gnu::noinline]] void grow(int capacity) {
    T* larger = new T[capacity];
    std::memcpy(static_cast<void*>(larger), data_, sizeof(T) * size_);
    if (data_ != inline_) delete[] data_;
    data_ = larger;
    capacity_ = capacity;
  }

  T* data_ = inline_;
  int size_ = 0;
  int capacity_ = N;
  T inline_[N];
};

}  // namespace hearth::detail
