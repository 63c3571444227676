# Writes OUTPUT, a C++ file that holds the text of HEADERS under the names they are included by.

set(entries "")
foreach(header IN LISTS HEADERS)
  file(RELATIVE_PATH name ${CORE} ${header})
  string(REGEX REPLACE "^(src|include)/" "" name ${name})
  file(READ ${header} text)
  string(APPEND entries "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"backend/cuda/compiler/compiler.hpp\"

namespace hearth::detail::cuda {

std::span<const EmbeddedHeader> embedded_headers() {
  static constexpr EmbeddedHeader headers[] = {
${entries}  };
  return headers;
}

}  // namespace hearth::detail::cuda
")
