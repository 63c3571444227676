#include "npy/header.hpp"

#include <charconv>
#include <optional>
#include <set>

#include "base/check.hpp"

namespace hearth::detail::npy {
namespace {

constexpr Index max_header_bytes = Index{1} << 20;

/// NumPy's kind and width, as in "f4".
std::string type_code(DType dtype) {
  const char* kind = dtype == bool_             ? "b"
                     : is_signed_integer(dtype) ? "i"
                     : is_integer(dtype)        ? "u"
                     : is_floating(dtype)       ? "f"
                                                : "c";
  return fmt::format("{}{}", kind, itemsize(dtype));
}

const char* kind_name(std::string_view code) {
  switch (code.empty() ? ' ' : code.front()) {
    case 'S':
    case 'U': return "strings";
    case 'O': return "pickled Python objects";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "opaque bytes";
    case 'f':
    case 'c': return "floats of an unsupported width, such as long double";
    default: return "elements of an unknown type";
  }
}

/// Reads the few Python literals that describe an array of numbers.
class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Header parse() {
    std::set<std::string_view> keys;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      if (!keys.insert(key).second) refuse("a key that has not come before");
      expect(":");
      read_value(key);
      if (!accept(",") && !comes("}")) refuse("',' or '}'");
    }
    if (keys.size() != 3) refuse("all of 'descr', 'fortran_order' and 'shape'");
    skip_space();
    if (position_ != text_.size()) refuse("only padding");
    return header_;
  }

 private:
  void read_value(std::string_view key) {
    if (key == "descr") {
      read_type();
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False")) refuse("True or False");
    } else if (key == "shape") {
      read_shape();
    } else {
      refuse("'descr', 'fortran_order' or 'shape'");
    }
  }

  void read_type() {
    if (comes("[") || comes("(")) {
      fail<IOError>("it holds records (a structured dtype); arrays hold booleans and numbers only");
    }
    std::string_view code = quoted();
    if (code.starts_with('<')) header_.order = std::endian::little;
    if (code.starts_with('>')) header_.order = std::endian::big;
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    for (const DType dtype : all_dtypes) {
      if (dtype == bfloat16 || (code == "?" ? "b1" : code) != type_code(dtype)) continue;
      header_.dtype = dtype;
      return;
    }
    fail<IOError>("it holds {} ('{}'); arrays hold booleans and numbers of up to 64 bits only",
                  kind_name(code), code.substr(0, 20));
  }

  void read_shape() {
    expect("(");
    while (!accept(")")) {
      Index extent = 0;
      const auto [end, error] =
          std::from_chars(text_.data() + position_, text_.data() + text_.size(), extent);
      if (error != std::errc() || extent < 0) refuse("an extent");
      position_ = end - text_.data();
      accept("L");  // Python 2's long.
      header_.shape.push_back(extent);
      if (!accept(",") && !comes(")")) refuse("',' or ')'");
    }
  }

  std::string_view quoted() {
    accept("u");  // Python 2's Unicode string.
    if (!accept("'") && !accept("\"")) refuse("a string");
    const std::size_t start = position_;
    const std::size_t end = text_.find(text_[start - 1], start);
    if (end == std::string_view::npos) refuse("the end of a string");
    position_ = end + 1;
    return text_.substr(start, end - start);
  }

  void skip_space() {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
  }
  bool comes(std::string_view token) {
    skip_space();
    return text_.substr(position_).starts_with(token);
  }
  bool accept(std::string_view token) {
    if (!comes(token)) return false;
    position_ += token.size();
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}'", token));
  }
  [[noreturn]] void refuse(const std::string& expected) const {
    fail<IOError>("the header is damaged: expected {} near its byte {}", expected, position_);
  }

  std::string_view text_;
  std::size_t position_ = 0;
  Header header_;
};

}  // namespace

Header read_header(InputFile& file) {
  const std::string start = file.text(0, 12);
  if (!start.starts_with(signature)) fail<IOError>("it is not an NPY file");
  if (start.size() < 12) fail<IOError>("it is truncated: it ends within its header");
  const int major = static_cast<unsigned char>(start[6]);
  const int minor = static_cast<unsigned char>(start[7]);
  if (major < 1 || major > 3 || minor != 0) {
    fail<IOError>("it is in version {}.{} of NPY; only 1.0, 2.0 and 3.0 are known", major, minor);
  }
  const Index text_offset = major == 1 ? 10 : 12;
  const auto length = static_cast<Index>(little_endian_value(start.substr(8, text_offset - 8)));
  if (text_offset + length > file.size()) {
    fail<IOError>("it is truncated or damaged: its header takes {} bytes, and the file has {}",
                  text_offset + length, file.size());
  }
  if (length > max_header_bytes) {
    fail<IOError>("its header takes {} bytes, and the limit is {}", length, max_header_bytes);
  }

  const std::string text = file.text(text_offset, length);
  Header header = Parser(text).parse();
  header.data_offset = text_offset + length;
  const Index needed = header.data_offset + stored_bytes(header.shape, header.dtype);
  if (needed != file.size()) {
    fail<IOError>("{}: {} of shape {} takes {} bytes, and the file has {}",
                  needed > file.size() ? "it is truncated or damaged"
                                       : "it is damaged, or several arrays were saved in a row",
                  header.dtype, header.shape, needed, file.size());
  }
  return header;
}

std::string make_header(DType dtype, const Shape& shape) {
  constexpr Index alignment = 64;
  constexpr Index text_offset = 10;
  const char order = itemsize(dtype) == 1                      ? '|'
                     : std::endian::native == std::endian::big ? '>'
                                                               : '<';
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                 order, type_code(dtype), shape);
  text.resize(round_up(text_offset + std::ssize(text) + 1, alignment) - text_offset - 1, ' ');
  text += '\n';
  return std::string(signature) + '\1' + '\0' + little_endian_bytes(text.size(), 2) + text;
}

}  // namespace hearth::detail::npy
