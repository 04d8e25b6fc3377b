#include "kernels/runtime/map.cuh"
#include "kernels/values/maths.hpp"

namespace framepipe::pointwise {
namespace {

template <class V>
struct WithNoise {
  using In = V;
  using Out = V;
  Noise noise;

  __device__ V operator()(V x, const Position& at) const {
    const auto [u, v] = noise.uniforms(at);
    const float radius = sqrtf(-2 * logf(u));
    float sine = 0;
    float cosine = 0;
    sincospif(2 * v - 1, &sine, &cosine);
    return x + make_value<V>(radius * cosine, radius * sine) * static_cast<RealOf<V>>(noise.sigma);
  }
};

template <class V>
struct Mixed {
  using In = V;
  using Out = Complex<RealOf<V>>;
  Oscillator oscillator;

  __device__ Out operator()(V x, const Position& at) const {
    const Index point = oscillator.along == Role::sample   ? at.sample
                        : oscillator.along == Role::vector ? at.vector
                                                           : at.frame;
    const auto half_turns = static_cast<RealOf<V>>(-2 * oscillator.cycles_at(point));
    Out rotation;
    if constexpr (sizeof(RealOf<V>) == 4) {
      sincospif(half_turns, &rotation.im, &rotation.re);
    } else {
      sincospi(half_turns, &rotation.im, &rotation.re);
    }
    return rotation * x;
  }
};

template <class V>
struct Multiplied {
  using In = V;
  using Out = Complex<RealOf<V>>;
  const Out* factors;
  Position origin;
  PerRole<int> stride;  ///< 1 along the factors, else 0.

  __device__ Out operator()(V x, const Position& at) const {
    const Index point = stride.sample != 0   ? at.sample - origin.sample
                        : stride.vector != 0 ? at.vector - origin.vector
                                             : (at.frame - origin.frame) * stride.frame;
    return factors[point] * x;
  }
};

}  // namespace

void multiply_gpu(Context& context, const View& in, const View& out, std::optional<Role> along, const void* factors) {
  with_value_type(in.type, [&]<class V>(V) {
    Multiplied<V> multiplied{static_cast<const Complex<RealOf<V>>*>(factors), corner(out.box)};
    if (along) multiplied.stride[*along] = 1;
    map_on_gpu(gpu_of(context), in, out, multiplied);
  });
}

void to_real_gpu(Context& context, const View& in, const View& out, ValueFunction function) {
  with_to_real(in.type, function, [&](auto f) { map_on_gpu(gpu_of(context), in, out, f); });
}

void noise_gpu(Context& context, const View& in, const View& out, const Noise& noise) {
  with_value_type(in.type, [&]<class V>(V) { map_on_gpu(gpu_of(context), in, out, WithNoise<V>{noise}); });
}

void mix_gpu(Context& context, const View& in, const View& out, const Oscillator& oscillator) {
  with_value_type(in.type, [&]<class V>(V) { map_on_gpu(gpu_of(context), in, out, Mixed<V>{oscillator}); });
}

}  // namespace framepipe::pointwise
