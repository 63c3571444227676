#include "base/interrupts.hpp"

namespace hearth::detail {

std::atomic<void (*)()> interrupt_check = nullptr;

}  // namespace hearth::detail
