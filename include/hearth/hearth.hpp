#pragma once

#include <hearth/core/dndarray.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/state_dict.hpp>
#include <hearth/core/tensor_functions.hpp>
