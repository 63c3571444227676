#include "hdf5/attributes.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "files/stored_array.hpp"
#include "hdf5/types.hpp"

namespace hearth::detail::hdf5 {
namespace {

using Texts = std::vector<std::string>;

class StoredAttribute {
 public:
  StoredAttribute(hid_t object, const char* name)
      : action_(fmt::format("read the attribute \"{}\"", name)),
        attribute_(H5Aopen(object, name, H5P_DEFAULT), action_),
        type_(H5Aget_type(attribute_), action_),
        space_(H5Aget_space(attribute_), action_) {
    std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space_), action_));
    checked(H5Sget_simple_extent_dims(space_, extents.data(), nullptr), action_);
    shape_ = is_null() ? Shape{0} : Shape(extents.begin(), extents.end());
    hsize_t file_bytes = 0;
    checked(H5Fget_filesize(Handle(H5Iget_file_id(object), action_), &file_bytes), action_);
    const hsize_t item_bytes = std::max<hsize_t>(H5Tget_size(type_), 1);
    if (std::cmp_greater(stored_bytes(shape_, uint8), file_bytes / item_bytes)) {
      fail<IOError>("cannot {}: it is damaged, since the shape {} exceeds the file", action_,
                    shape_);
    }
  }

  bool is_text() const { return H5Tget_class(type_) == H5T_STRING; }
  /// netCDF stores an empty text as no element at all.
  bool is_one_text() const { return is_text() && (shape_.empty() || is_null()); }

  std::optional<Tensor> numbers() const {
    const std::optional<ElementType> element = find_element(type_);
    if (!element) return std::nullopt;
    const DType dtype = element->dtype == bool_ ? uint8 : element->dtype;
    const Tensor values = Tensor::empty(shape_, {dtype, cpu});
    if (values.size() > 0) {
      checked(H5Aread(attribute_, element->in_memory, values.raw_data()), action_);
    }
    return values.astype(element->dtype);
  }

  Texts texts() const {
    const Index count = product(shape_);
    Texts texts;
    if (count == 0) return texts;
    if (H5Tis_variable_str(type_) > 0) {
      std::vector<char*> pointers(count);
      checked(H5Aread(attribute_, type_, pointers.data()), action_);
      for (char* text : pointers) {
        texts.emplace_back(text == nullptr ? "" : text);
        H5free_memory(text);
      }
      return texts;
    }
    const std::size_t width = H5Tget_size(type_);
    std::string all(count * width, 0);
    checked(H5Aread(attribute_, type_, all.data()), action_);
    for (Index i = 0; i < count; ++i) {
      std::string text = all.substr(i * width, width);
      text.resize(std::min(text.find('\0'), width));
      if (H5Tget_strpad(type_) == H5T_STR_SPACEPAD) text.resize(text.find_last_not_of(' ') + 1);
      texts.push_back(std::move(text));
    }
    return texts;
  }

  std::string text() const {
    const Texts all = is_text() ? texts() : Texts();
    return all.size() == 1 ? all.front() : "";
  }

 private:
  bool is_null() const { return H5Sget_simple_extent_type(space_) == H5S_NULL; }

  std::string action_;
  Handle attribute_;
  Handle type_;
  Handle space_;
  Shape shape_;
};

/// Writes any kind of attribute as h5py would.
struct AttributeWriter {
  void operator()(const Scalar& value) const {
    (*this)(Tensor::full({}, value, {value.dtype(), cpu}));
  }
  void operator()(const Tensor& values) const {
    const Tensor host = values.detach().to(cpu).contiguous();
    write(make_type(host.dtype()), host.shape(), host.raw_data());
  }
  void operator()(const std::string& text) const { write_texts({text}, {}); }
  void operator()(const Texts& texts) const { write_texts(texts, {std::ssize(texts)}); }

  void write_texts(const Texts& texts, const Shape& shape) const {
    std::vector<const char*> pointers;
    for (const std::string& text : texts) {
      if (text.find('\0') != std::string::npos) {
        fail<IOError>("cannot {}: HDF5 ends a text at a zero byte, and this has one", action);
      }
      pointers.push_back(text.c_str());
    }
    const Handle type(H5Tcopy(H5T_C_S1), action);
    checked(H5Tset_size(type, H5T_VARIABLE), action);
    checked(H5Tset_cset(type, H5T_CSET_UTF8), action);
    write(type, shape, pointers.data());
  }

  void write(hid_t type, const Shape& shape, const void* data) const {
    // It must fit one message of an object's header. A text lies elsewhere, and 16 bytes refer to
    // it.
    constexpr Index most_bytes = 64'000;
    const Index item_bytes = H5Tget_class(type) == H5T_STRING ? 16 : H5Tget_size(type);
    if (product(shape) * item_bytes > most_bytes) {
      fail<IOError>("cannot {}: it has {} elements, and the limit is {}; save it as a dataset",
                    action, product(shape), most_bytes / item_bytes);
    }
    if (has_attribute(object, name)) checked(H5Adelete(object, name), action);
    const Handle creation(H5Pcreate(H5P_ATTRIBUTE_CREATE), action);
    checked(H5Pset_char_encoding(creation, H5T_CSET_UTF8), action);
    const Handle attribute(H5Acreate2(object, name, type, make_space(shape), creation, H5P_DEFAULT),
                           action);
    if (product(shape) > 0) checked(H5Awrite(attribute, type, data), action);
  }

  hid_t object;
  const char* name;
  std::string action = fmt::format("write the attribute \"{}\"", name);
};

}  // namespace

bool has_attribute(hid_t object, const char* name) {
  return checked(H5Aexists(object, name), fmt::format("look for the attribute \"{}\"", name)) > 0;
}

std::optional<Tensor> read_numbers(hid_t object, const char* name) {
  return has_attribute(object, name) ? StoredAttribute(object, name).numbers() : std::nullopt;
}

std::string read_text(hid_t object, const char* name) {
  return has_attribute(object, name) ? StoredAttribute(object, name).text() : "";
}

io::Attributes read_attributes(hid_t object) {
  Texts names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* out) -> herr_t {
    static_cast<Texts*>(out)->emplace_back(name);
    return 0;
  };
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names),
          "list the attributes");
  io::Attributes attributes;
  for (const std::string& name : names) {
    const StoredAttribute stored(object, name.c_str());
    if (stored.is_one_text()) {
      attributes.emplace(name, stored.text());
    } else if (stored.is_text()) {
      attributes.emplace(name, stored.texts());
    } else if (const std::optional<Tensor> values = stored.numbers()) {
      attributes.emplace(name, values->ndim() == 0 ? io::Attribute(values->item()) : *values);
    }
  }
  return attributes;
}

void write_attributes(hid_t object, const io::Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    std::visit(AttributeWriter{object, name.c_str()}, value);
  }
}

Index attribute_bytes(const io::Attributes& attributes) {
  constexpr Index header_bytes = 8192;
  constexpr Index bytes_per_text = 64;
  Index bytes = 0;
  for (const auto& [name, value] : attributes) {
    bytes += header_bytes + std::ssize(name);
    if (const auto* values = std::get_if<Tensor>(&value)) {
      bytes += values->defined() ? values->nbytes() : 0;
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      bytes += std::ssize(*text);
    } else if (const auto* texts = std::get_if<Texts>(&value)) {
      for (const std::string& entry : *texts) bytes += 2 * std::ssize(entry) + bytes_per_text;
    }
  }
  return bytes;
}

}  // namespace hearth::detail::hdf5
