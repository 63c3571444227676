// The kernels behind convolutions and pooling.

#include "backend/kernel_testing.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

using detail::ConvShape;
using detail::ImageLayout;
using detail::Window;
using Pair = Window::Pair;

HEARTH_DEVICE_SUITE(LocalConvKernel);
HEARTH_DEVICE_SUITE(LocalPoolKernel);

Window make_window(Pair input, Pair kernel, Pair stride = {1, 1}, Pair padding = {0, 0},
                   Pair dilation = {1, 1}) {
  Pair output{};
  for (const int i : {0, 1}) {
    output[i] = (input[i] + 2 * padding[i] - dilation[i] * (kernel[i] - 1) - 1) / stride[i] + 1;
  }
  return {input, output, kernel, stride, padding, dilation};
}

/// One element of the kernel over one element of the image. Each counts in row order in its plane.
struct Contact {
  Index output, tap, input;
};

std::vector<Contact> contacts_of(const Window& w) {
  std::vector<Contact> contacts;
  for (Index output = 0; output < w.output[0] * w.output[1]; ++output) {
    for (Index tap = 0; tap < w.kernel[0] * w.kernel[1]; ++tap) {
      const Index row =
          output / w.output[1] * w.stride[0] - w.padding[0] + tap / w.kernel[1] * w.dilation[0];
      const Index column =
          output % w.output[1] * w.stride[1] - w.padding[1] + tap % w.kernel[1] * w.dilation[1];
      if (row < 0 || row >= w.input[0] || column < 0 || column >= w.input[1]) continue;
      contacts.push_back({output, tap, row * w.input[1] + column});
    }
  }
  return contacts;
}

/// Rearranges values from NCHW.
Values in_layout(ImageLayout layout, const Values& values, Index batch, Index channels) {
  const Index plane = std::ssize(values) / batch / channels;
  Values result(values.size());
  for (Index i = 0; i < std::ssize(values); ++i) {
    const auto [n, c, pixel] = std::tuple(i / plane / channels, i / plane % channels, i % plane);
    Index at = i;
    if (layout == ImageLayout::nhwc) at = (n * plane + pixel) * channels + c;
    if (layout == ImageLayout::chwn) at = (c * plane + pixel) * batch + n;
    result[at] = values[i];
  }
  return result;
}

/// Random operands of a convolution in NCHW, and its results by plain loops.
struct SerialConv {
  explicit SerialConv(const ConvShape& s)
      : in_plane(s.window.input[0] * s.window.input[1]),
        out_plane(s.window.output[0] * s.window.output[1]),
        taps(s.window.kernel[0] * s.window.kernel[1]),
        in(s.in_channels / s.groups),
        x(random_values(s.batch * s.in_channels * in_plane, 1)),
        weight(random_values(s.out_channels * in * taps, 2)),
        bias(random_values(s.out_channels, 3)),
        dy(random_values(s.batch * s.out_channels * out_plane, 4)),
        y(dy.size()),
        dx(x.size()),
        dweight(weight.size()),
        dbias(bias.size()) {
    const std::vector<Contact> contacts = contacts_of(s.window);
    for (Index plane = 0; plane < s.batch * s.out_channels; ++plane) {
      const Index out = plane % s.out_channels;
      const Index first =
          plane / s.out_channels * s.in_channels + out * s.groups / s.out_channels * in;
      for (Index i = 0; i < in; ++i) {
        add(contacts, (first + i) * in_plane, (out * in + i) * taps, plane * out_plane);
      }
      for (Index i = 0; i < out_plane; ++i) dbias[out] += dy[plane * out_plane + i];
    }
  }

  void add(const std::vector<Contact>& contacts, Index x_at, Index weight_at, Index y_at) {
    const auto [xs, dxs] = std::pair(&x[x_at], &dx[x_at]);
    const auto [ws, dws] = std::pair(&weight[weight_at], &dweight[weight_at]);
    const auto [ys, dys] = std::pair(&y[y_at], &dy[y_at]);
    const Contact* end = contacts.data() + contacts.size();
    for (const Contact* c = contacts.data(); c != end; ++c) {
      ys[c->output] += xs[c->input] * ws[c->tap];
      dxs[c->input] += dys[c->output] * ws[c->tap];
      dws[c->tap] += dys[c->output] * xs[c->input];
    }
  }

  Index in_plane, out_plane, taps, in;
  Values x, weight, bias, dy;
  Values y, dx, dweight, dbias;  // `y` is without the bias.
};

void check_conv(const ConvShape& s) {
  SCOPED_TRACE(to_string(s.dtype) +
               to_string(Shape{s.batch, s.in_channels, s.out_channels, s.groups, s.window.kernel[0],
                               s.window.stride[0], s.window.padding[0], s.window.dilation[0]}));
  detail::Backend& backend = current_backend();
  const ImageLayout layout = backend.conv_layout(s);
  const auto as_x = [&](const Values& v) { return in_layout(layout, v, s.batch, s.in_channels); };
  const auto as_y = [&](const Values& v) { return in_layout(layout, v, s.batch, s.out_channels); };
  SerialConv serial(s);
  const Tensor x = tensor_of(as_x(serial.x), s.dtype);
  const Tensor weight = tensor_of(serial.weight, s.dtype);
  const Tensor bias = tensor_of(serial.bias, s.dtype);
  const Tensor dy = tensor_of(as_y(serial.dy), s.dtype);

  for (const bool biased : {false, true}) {
    const Tensor y = poisoned(dy.size(), s.dtype);
    backend.conv(
        {s, x.raw_data(), weight.raw_data(), biased ? bias.raw_data() : nullptr, y.raw_data()});
    for (Index i = 0; biased && i < y.size(); ++i) {
      serial.y[i] += serial.bias[i / serial.out_plane % s.out_channels];
    }
    EXPECT_TRUE(near(y, as_y(serial.y), tolerance_for(s.dtype, serial.in * serial.taps))) << "y";
  }

  const Values expected[] = {as_x(serial.dx), serial.dweight, serial.dbias};
  const Index pixels = s.batch * serial.out_plane;
  const Index terms[] = {s.out_channels * serial.taps, pixels, pixels};
  // The bits ask for dx, dweight and dbias.
  for (const unsigned wanted : {7, 2, 5}) {
    Tensor gradients[3];
    void* data[3] = {};
    for (unsigned i = 0; i < 3; ++i) {
      gradients[i] = poisoned(std::ssize(expected[i]), s.dtype);
      if (((wanted >> i) & 1U) != 0) data[i] = gradients[i].raw_data();
    }
    backend.conv_backward(
        {s, x.raw_data(), weight.raw_data(), dy.raw_data(), data[0], data[1], data[2]});
    for (int i = 0; i < 3; ++i) {
      if (data[i] == nullptr) continue;
      EXPECT_TRUE(near(gradients[i], expected[i], tolerance_for(s.dtype, terms[i])))
          << "gradient " << i << " of set " << wanted;
    }
  }
}

const Window windows[] = {
    make_window({9, 8}, {3, 3}),
    make_window({5, 4}, {1, 1}),
    make_window({9, 10}, {3, 2}, {2, 3}, {1, 0}),
    make_window({8, 9}, {2, 3}, {1, 2}, {1, 1}, {3, 2}),
    make_window({7, 6}, {7, 5}, {2, 1}, {3, 2}),
};

TEST_P(LocalConvKernel, FewChannels) {
  for (const Window& window : windows) {
    for (const Index batch : {1, 19, 64}) check_conv({float32, batch, 3, 5, 1, window});
    check_conv({float32, 19, 4, 6, 2, window});
  }
  check_conv({float32, 64, 1, 6, 1, make_window({20, 21}, {3, 3})});
  check_conv({float32, 33, 6, 16, 1, make_window({9, 9}, {3, 3})});
  check_conv({float32, 3, 24, 48, 24, make_window({6, 7}, {3, 3}, {1, 1}, {1, 1})});
  check_conv({float32, 17, 2, 2, 1, make_window({3, 3}, {2, 2}, {1, 1}, {3, 3})});
  check_conv({float64, 3, 4, 6, 2, windows[2]});
  check_conv({float64, 64, 3, 4, 1, windows[3]});
}

TEST_P(LocalConvKernel, ThreadsPartWithinRows) {
  for (const int count : {2, 3}) {
    const ScopedThreads threads(count);
    check_conv({float32, 101, 2, 8, 1, make_window({7, 9}, {3, 3})});
    check_conv({float32, 70, 6, 12, 2, make_window({9, 13}, {3, 3}, {2, 2}, {1, 1})});
  }
}

TEST_P(LocalConvKernel, ThreeByThreeOnManyPixels) {
  // Odd sides cut the last tiles of a Winograd kernel, and 48 channels its last panel.
  check_conv({float32, 9, 16, 48, 1, make_window({11, 13}, {3, 3}, {1, 1}, {1, 1})});
  check_conv({float32, 5, 32, 16, 1, make_window({16, 12}, {3, 3}, {1, 1}, {0, 3})});
}

TEST_P(LocalConvKernel, ManyChannels) {
  for (const Window& window : windows) {
    check_conv({float32, 3, 35, 48, 1, window});
    check_conv({float32, 1, 70, 96, 2, window});
  }
  check_conv({float32, 19, 32, 64, 1, make_window({4, 4}, {3, 3}, {1, 1}, {1, 1})});
  check_conv({float32, 19, 64, 80, 1, make_window({4, 4}, {3, 3}, {1, 1}, {1, 1})});
  check_conv({float32, 64, 50, 47, 1, make_window({3, 4}, {2, 2})});
  check_conv({float32, 3, 100, 99, 1, windows[1]});
  check_conv({float32, 3, 1, 2, 1, make_window({15, 14}, {13, 12})});
  check_conv({float64, 3, 35, 48, 1, windows[2]});
  check_conv({float64, 1, 70, 96, 2, windows[3]});
}

void check_pool(DType dtype, Index outer, Index inner, const Window& window) {
  SCOPED_TRACE(to_string(Shape{outer, inner, window.kernel[0], window.kernel[1]}));
  const Index in_plane = window.input[0] * window.input[1];
  const Index out_plane = window.output[0] * window.output[1];
  Values x = random_values(outer * in_plane * inner, 1);
  for (double& value : x) value = value < -0.5 ? -HUGE_VAL : std::round(value * 4);
  x[x.size() / 2] = NAN;
  const Values dy = random_values(outer * out_plane * inner, 2);
  Values y(dy.size());
  Values positions(dy.size(), -1);
  Values dx(x.size());
  const std::vector<Contact> contacts = contacts_of(window);
  for (Index i = 0; i < outer * inner; ++i) {
    const auto at = [&](Index plane, Index pixel) {
      return (i / inner * plane + pixel) * inner + i % inner;
    };
    for (const Contact& contact : contacts) {
      const double value = x[at(in_plane, contact.input)];
      const Index to = at(out_plane, contact.output);
      if (positions[to] >= 0 && !(value > y[to]) && !std::isnan(value)) continue;
      y[to] = value;
      positions[to] = static_cast<double>(contact.input);
    }
    for (Index pixel = 0; pixel < out_plane; ++pixel) {
      const Index from = at(out_plane, pixel);
      dx[at(in_plane, static_cast<Index>(positions[from]))] += dy[from];
    }
  }

  const Tensor image = tensor_of(x, dtype);
  const Tensor found = Tensor::full({std::ssize(y)}, -1, {.dtype = int32});
  detail::PoolCall call{dtype, outer, inner, window, image.raw_data(), nullptr, nullptr};
  for (std::int32_t* wanted : {call.positions, found.data<std::int32_t>()}) {
    const Tensor pooled = poisoned(std::ssize(y), dtype);
    call.pooled = pooled.raw_data();
    call.positions = wanted;
    current_backend().max_pool(call);
    EXPECT_TRUE(near(pooled, y));
  }
  EXPECT_TRUE(near(found, positions));
  const Tensor gradient = tensor_of(dy, dtype);
  call.pooled = gradient.raw_data();
  current_backend().max_pool_backward(call);
  EXPECT_TRUE(near(image, dx, tolerance_for(dtype)));
}

TEST_P(LocalPoolKernel, EveryLayoutWithTiesAndNan) {
  for (const Window& window : windows) {
    for (const Index inner : {1, 3, 9, 40, 70}) check_pool(float32, 5, inner, window);
  }
  for (const Index inner : {1, 19}) {
    check_pool(float32, 19, inner, make_window({11, 12}, {2, 2}, {2, 2}));
    check_pool(float64, 1, inner, make_window({7, 8}, {3, 3}, {2, 2}, {1, 1}));
  }
}

}  // namespace
}  // namespace hearth::test
