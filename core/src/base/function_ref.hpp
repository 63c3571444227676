#pragma once

#include <utility>

namespace hearth::detail {

template <class Signature>
class FunctionRef;

/// A callable by reference, for parameters on paths where std::function's allocation would show.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* f, Args... args) -> Result {
          return (*static_cast<const Function*>(f))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(function_, std::forward<Args>(args)...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

}  // namespace hearth::detail
