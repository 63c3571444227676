#pragma once

#include <hearth/core/shape.hpp>

namespace hearth::nn {

/// A height and a width, or one number for both.
struct Size2 {
  Size2(Index both) : height(both), width(both) {}
  Size2(Index height, Index width) : height(height), width(width) {}

  Index height;
  Index width;
};

/// A depth, a height and a width, or one number for all.
struct Size3 {
  Size3(Index all) : depth(all), height(all), width(all) {}
  Size3(Index depth, Index height, Index width) : depth(depth), height(height), width(width) {}

  Index depth;
  Index height;
  Index width;
};

}  // namespace hearth::nn
