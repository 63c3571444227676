#pragma once

// All of `nn::functional` and `nn::utils`. Each function is declared beside its module.

#include <hearth/nn/activations.hpp>
#include <hearth/nn/attention.hpp>
#include <hearth/nn/augment.hpp>
#include <hearth/nn/channel_dropout.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/layers.hpp>
#include <hearth/nn/losses.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/padding.hpp>
#include <hearth/nn/pooling.hpp>
#include <hearth/nn/resampling.hpp>
#include <hearth/nn/utils.hpp>
