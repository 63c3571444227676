#include "hdf5/types.hpp"

#include "base/check.hpp"

namespace hearth::detail::hdf5 {
namespace {

constexpr const char* describe = "describe the element type";

Handle copy_of(hid_t type) { return {H5Tcopy(type), describe}; }

Handle make_bool() {
  Handle type(H5Tenum_create(H5T_NATIVE_INT8), describe);
  const std::int8_t no = 0;
  const std::int8_t yes = 1;
  checked(H5Tenum_insert(type, "FALSE", &no), describe);
  checked(H5Tenum_insert(type, "TRUE", &yes), describe);
  return type;
}

Handle make_16_bit_float(std::size_t exponent_bits) {
  constexpr std::size_t sign_bit = 15;
  const std::size_t mantissa_bits = sign_bit - exponent_bits;
  Handle type = copy_of(H5T_NATIVE_FLOAT);
  checked(H5Tset_fields(type, sign_bit, mantissa_bits, exponent_bits, 0, mantissa_bits), describe);
  checked(H5Tset_size(type, 2), describe);
  checked(H5Tset_ebias(type, (std::size_t{1} << (exponent_bits - 1)) - 1), describe);
  return type;
}

Handle make_complex(hid_t part, const std::string& real, const std::string& imaginary) {
  const std::size_t size = H5Tget_size(part);
  Handle type(H5Tcreate(H5T_COMPOUND, 2 * size), describe);
  checked(H5Tinsert(type, real.c_str(), 0, part), describe);
  checked(H5Tinsert(type, imaginary.c_str(), size, part), describe);
  return type;
}

std::string member_name(hid_t type, unsigned member) {
  char* text = H5Tget_member_name(type, member);
  std::string name = text == nullptr ? "" : text;
  H5free_memory(text);
  return name;
}

/// Whether the type has these two members and no others, in either order.
bool has_members(hid_t type, const char* first, const char* second) {
  if (H5Tget_nmembers(type) != 2) return false;
  const std::string a = member_name(type, 0);
  const std::string b = member_name(type, 1);
  return (a == first && b == second) || (a == second && b == first);
}

/// The narrowest dtype that holds an integer or a bit field.
std::optional<DType> integer_dtype(hid_t type) {
  const bool is_signed = H5Tget_class(type) == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2;
  for (const DType dtype : all_dtypes) {
    if (is_integer(dtype) && is_signed_integer(dtype) == is_signed &&
        std::cmp_greater_equal(itemsize(dtype), H5Tget_size(type))) {
      return dtype;
    }
  }
  return std::nullopt;
}

/// The narrowest dtype whose exponent and mantissa are wide enough.
std::optional<DType> floating_dtype(hid_t type) {
  std::size_t exponent = 0;
  std::size_t mantissa = 0;
  checked(H5Tget_fields(type, nullptr, nullptr, &exponent, nullptr, &mantissa));
  const std::size_t size = H5Tget_size(type);
  if (size <= 2 && exponent <= 5 && mantissa <= 10) return float16;
  if (size <= 2 && exponent <= 8 && mantissa <= 7) return bfloat16;
  if (size <= 4 && exponent <= 8 && mantissa <= 23) return float32;
  if (size <= 8 && exponent <= 11 && mantissa <= 52) return float64;
  return std::nullopt;
}

/// HDF5 trusts the bit positions in a type, and would read beyond the elements.
bool is_sound_number(hid_t type) {
  const std::size_t bits = 8 * H5Tget_size(type);
  if (bits == 0 || H5Tget_offset(type) + H5Tget_precision(type) > bits) return false;
  if (H5Tget_class(type) != H5T_FLOAT) return H5Tget_precision(type) > 0;
  std::size_t sign = 0;
  std::size_t exponent_start = 0;
  std::size_t exponent = 0;
  std::size_t mantissa_start = 0;
  std::size_t mantissa = 0;
  checked(H5Tget_fields(type, &sign, &exponent_start, &exponent, &mantissa_start, &mantissa));
  return sign < bits && exponent_start + exponent <= bits && mantissa_start + mantissa <= bits;
}

std::optional<DType> number_dtype(hid_t type) {
  if (!is_sound_number(type)) return std::nullopt;
  return H5Tget_class(type) == H5T_FLOAT ? floating_dtype(type) : integer_dtype(type);
}

/// h5py's pairs of floats, and MATLAB's.
std::optional<ElementType> complex_element(hid_t stored) {
  const bool is_h5py = has_members(stored, "r", "i");
  if (!is_h5py && !has_members(stored, "real", "imag")) return std::nullopt;
  bool is_wide = false;
  for (const unsigned member : {0U, 1U}) {
    const Handle part(H5Tget_member_type(stored, member), describe);
    const auto dtype = H5Tget_class(part) == H5T_FLOAT ? number_dtype(part) : std::nullopt;
    if (!dtype || H5Tget_member_offset(stored, member) + H5Tget_size(part) > H5Tget_size(stored)) {
      return std::nullopt;
    }
    is_wide = is_wide || dtype == float64;
  }
  return ElementType{is_wide ? complex128 : complex64,
                     make_complex(is_wide ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT,
                                  is_h5py ? "r" : "real", is_h5py ? "i" : "imag")};
}

/// An enumeration gives its integers, unless it is h5py's bool.
std::optional<ElementType> enum_element(hid_t stored) {
  const std::optional<DType> base = number_dtype(Handle(H5Tget_super(stored), describe));
  if (!base || std::cmp_not_equal(itemsize(*base), H5Tget_size(stored))) return std::nullopt;
  if (itemsize(*base) > 1 || !has_members(stored, "FALSE", "TRUE")) {
    return ElementType{*base, make_type(*base)};
  }
  return ElementType{bool_, copy_of(stored)};
}

const char* kind_name(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_STRING: return "strings";
    case H5T_COMPOUND: return "records (a compound type)";
    case H5T_ARRAY: return "an array in each element";
    case H5T_VLEN: return "sequences of varying length";
    case H5T_REFERENCE: return "references";
    case H5T_OPAQUE: return "opaque bytes";
    case H5T_INTEGER:
    case H5T_FLOAT: return "numbers of over 64 bits, or of a damaged type";
    default: return "elements of an unknown type";
  }
}

}  // namespace

Handle make_type(DType dtype) {
  switch (dtype) {
    case bool_: return make_bool();
    case int8: return copy_of(H5T_NATIVE_INT8);
    case int16: return copy_of(H5T_NATIVE_INT16);
    case int32: return copy_of(H5T_NATIVE_INT32);
    case int64: return copy_of(H5T_NATIVE_INT64);
    case uint8: return copy_of(H5T_NATIVE_UINT8);
    case uint16: return copy_of(H5T_NATIVE_UINT16);
    case uint32: return copy_of(H5T_NATIVE_UINT32);
    case uint64: return copy_of(H5T_NATIVE_UINT64);
    case float16: return make_16_bit_float(5);
    case bfloat16: return make_16_bit_float(8);
    case float32: return copy_of(H5T_NATIVE_FLOAT);
    case float64: return copy_of(H5T_NATIVE_DOUBLE);
    case complex64: return make_complex(H5T_NATIVE_FLOAT, "r", "i");
    case complex128: return make_complex(H5T_NATIVE_DOUBLE, "r", "i");
  }
  __builtin_unreachable();
}

std::optional<ElementType> find_element(hid_t stored) {
  const H5T_class_t kind = H5Tget_class(stored);
  if (kind == H5T_COMPOUND) return complex_element(stored);
  if (kind == H5T_ENUM) return enum_element(stored);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_BITFIELD) return std::nullopt;
  const std::optional<DType> dtype = number_dtype(stored);
  if (!dtype) return std::nullopt;
  if (kind != H5T_BITFIELD) return ElementType{*dtype, make_type(*dtype)};
  // HDF5 converts a bit field to another only.
  Handle bits = copy_of(H5T_NATIVE_B64);
  checked(H5Tset_size(bits, itemsize(*dtype)), describe);
  return ElementType{*dtype, std::move(bits)};
}

ElementType element_type(hid_t stored, const std::string& dataset) {
  std::optional<ElementType> element = find_element(stored);
  if (element) return std::move(*element);
  fail<IOError>("the dataset \"{}\" holds {}; arrays hold booleans and numbers only", dataset,
                kind_name(stored));
}

}  // namespace hearth::detail::hdf5
