#pragma once

#include <hearth/core/array_functions.hpp>
#include <hearth/core/communicator.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/dndarray.hpp>
#include <hearth/core/environment.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/random.hpp>
#include <hearth/core/state_dict.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/hdf5.hpp>
#include <hearth/io/idx.hpp>
#include <hearth/nn/data.hpp>
