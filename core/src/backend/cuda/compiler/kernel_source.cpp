#include "backend/cuda/compiler/kernel_source.hpp"

#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

const char* type_name(DType dtype) {
  switch (dtype) {
    case bool_: return "bool";
    case int8: return "signed char";
    case int16: return "short";
    case int32: return "int";
    case int64: return "long long";
    case uint8: return "unsigned char";
    case uint16: return "unsigned short";
    case uint32: return "unsigned";
    case uint64: return "unsigned long long";
    case float16: return "Half";
    case bfloat16: return "BFloat16";
    case float32: return "float";
    case float64: return "double";
    case complex64: return "ops::Complex<float>";
    case complex128: return "ops::Complex<double>";
  }
  __builtin_unreachable();
}

/// `declarations` define the type `Kernel`.
KernelSource with_entry_point(const KernelTemplate& kernel, const std::string& declarations) {
  const std::string entry = fmt::format("hearth{}", kernel.name);
  return {entry, fmt::format(R"(#include "backend/cuda/kernels/{}.cuh"
namespace hearth::detail::cuda {{
{}
extern "C" __global__ void __launch_bounds__(block_size)
{}(const __grid_constant__ Kernel::Arguments arguments) {{
  await_previous_kernel();
  Kernel::run(arguments);
}}
}}
)",
                             kernel.file, declarations, entry)};
}

const char* functor_name(Op op) {
  switch (op) {
#define HEARTH_FUNCTOR_NAME(name, Functor) \
  case Op::name: return #Functor;
    HEARTH_ALL_OPS(HEARTH_FUNCTOR_NAME)
#undef HEARTH_FUNCTOR_NAME
    default: __builtin_unreachable();
  }
}

/// Collects the parts of the `Body` that map.cuh runs. Instruction i gives the variable v<i>.
class MapWriter {
 public:
  MapWriter(const Program& program, const MapVariant& variant) : variant_(variant) {
    for (int i = 0; i < program.code.size(); ++i) {
      const Instruction& instruction = program.code[i];
      lane_ += fmt::format("      const {} v{} = {};\n", type_name(instruction.dtype), i,
                           value_of(instruction));
    }
    for (const std::int16_t result : program.results) {
      const int array = add_pack(program.code[result].dtype);
      lane_ += fmt::format("      pack{}[lane] = v{};\n", array, result);
      stores_ += fmt::format("    at.store(a.arrays[{0}], pack{0});\n", array);
    }
  }

  std::string text() const {
    return fmt::format(R"(struct Body {{
  using Arguments = MapArguments<{0}, {1}, {2}>;
  using Cursor = MapCursor<{0}, {3}, {4}>;
{5}  void load(const Arguments& a, const Cursor& at) {{
{6}  }}
  void finish(const Arguments& a, const Cursor& at) {{
#pragma unroll
    for (int lane = 0; lane < Cursor::width; ++lane) {{
{7}    }}
{8}  }}
}};
using Kernel = Map<Body, {9}>;)",
                       variant_.rank, arrays_, constants_, variant_.width,
                       type_name(variant_.index), packs_, loads_, lane_, stores_, variant_.packs());
  }

 private:
  int add_pack(DType dtype) {
    packs_ += fmt::format("  Pack<{}, Cursor::width> pack{};\n", type_name(dtype), arrays_);
    return arrays_++;
  }

  std::string read_input(DType dtype) {
    const int array = add_pack(dtype);
    const bool repeated = array < 64 && ((variant_.repeated >> array) & 1U) != 0;
    loads_ += fmt::format("    pack{0} = at.{1}<{2}>(a.arrays[{0}]);\n", array,
                          repeated ? "repeat" : "load", type_name(dtype));
    return fmt::format("pack{}[lane]", array);
  }

  std::string value_of(const Instruction& instruction) {
    const char* type = type_name(instruction.dtype);
    const auto [a, b, c] = instruction.args;
    switch (instruction.op) {
      case Op::input: return read_input(instruction.dtype);
      case Op::position: return fmt::format("at.position(a.arrays[{}], lane)", arrays_++);
      case Op::constant: return fmt::format("a.constants[{}].as<{}>()", constants_++, type);
      case Op::cast: return fmt::format("ops::convert<{}>(v{})", type, a);
      case Op::where: return fmt::format("v{} ? v{} : v{}", a, b, c);
      default: break;
    }
    const char* functor = functor_name(instruction.op);
    return b < 0 ? fmt::format("ops::{}::apply(v{})", functor, a)
                 : fmt::format("ops::{}::apply(v{}, v{})", functor, a, b);
  }

  MapVariant variant_;
  int arrays_ = 0;
  int constants_ = 0;
  std::string packs_, loads_, lane_, stores_;
};

}  // namespace

TemplateArgument TemplateArgument::op_struct(const char* name) {
  TemplateArgument argument(reinterpret_cast<std::intptr_t>(name));
  argument.kind_ = Kind::op_struct;
  argument.name_ = name;
  return argument;
}

TemplateArgument TemplateArgument::slide(const Window& window, int axis) {
  TemplateArgument argument(window.kernel[axis]);
  argument.kind_ = Kind::slide;
  argument.words_[1] = window.stride[axis];
  argument.words_[2] = window.padding[axis];
  argument.words_[3] = window.dilation[axis];
  return argument;
}

std::string TemplateArgument::text() const {
  switch (kind_) {
    case Kind::number: return std::to_string(static_cast<Index>(words_[0]));
    case Kind::dtype: return type_name(static_cast<DType>(words_[0]));
    case Kind::op_struct: return fmt::format("ops::{}", name_);
    case Kind::slide:
      return fmt::format("Slide<{}, {}, {}, {}>", words_[0], words_[1], words_[2], words_[3]);
  }
  __builtin_unreachable();
}

KernelSource kernel_source(const KernelTemplate& kernel, TemplateArguments arguments) {
  std::string list;
  for (const TemplateArgument& argument : arguments) {
    list += (list.empty() ? "<" : ", ") + argument.text();
  }
  if (!list.empty()) list += ">";
  return with_entry_point(kernel, fmt::format("using Kernel = {}{};", kernel.name, list));
}

KernelSource map_source(const Program& program, const MapVariant& variant) {
  KernelSource source = with_entry_point({"map", "Map"}, MapWriter(program, variant).text());
  // Each op rounds by itself, so fusing an expression does not change its bits.
  source.contract = false;
  return source;
}

}  // namespace hearth::detail::cuda
