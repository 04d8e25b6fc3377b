// What the transform stages should give, in float64, from their definitions.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "tests/support/stage_cases.hpp"

namespace framepipe::test {

/// The textbook recursion on the smallest prime factor. `sign` is that of the exponent.
inline Line dft(const Line& x, int sign = -1) {
  const std::size_t n = x.size();
  if (n == 1) return x;
  std::size_t factor = 2;
  while (n % factor != 0) ++factor;
  Line roots(n);
  for (std::size_t k = 0; k < n; ++k) {
    roots[k] = std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n));
  }
  Line y(n);
  for (std::size_t r = 0; r < factor; ++r) {
    Line part(n / factor);
    for (std::size_t i = 0; i < part.size(); ++i) part[i] = x[i * factor + r];
    part = dft(part, sign);
    for (std::size_t k = 0; k < n; ++k) y[k] += part[k % part.size()] * roots[k * r % n];
  }
  return y;
}

/// Applies `rule(bin, k)` to the spectrum, where k is signed as in `fftfreq`.
inline Line filtered(const Line& x, const std::function<Value(Value, Index)>& rule) {
  Line bins = dft(x);
  const Index n = std::ssize(x);
  for (Index k = 0; k < n; ++k) bins[k] = rule(bins[k], 2 * k < n ? k : k - n) / static_cast<double>(n);
  return dft(bins, 1);
}

inline Line centred(Line bins) {
  std::rotate(bins.begin(), bins.end() - std::ssize(bins) / 2, bins.end());
  return bins;
}

inline auto fft(std::size_t size, Data data, bool shift = false) {
  return [=](Line x) {
    if (size > 0) x.resize(size);
    Line bins = dft(x);
    if (data == Data::real) bins.resize(x.size() / 2 + 1);
    return shift ? centred(bins) : bins;
  };
}

inline auto hilbert(Index pad, bool magnitude) {
  return [=](Line x) {
    const Index n = std::ssize(x);
    x.resize(n + pad);
    Line y = filtered(x, [&](Value bin, Index k) {
      return k == 0 || 2 * k == -(n + pad) ? bin : k > 0 ? 2. * bin : 0;
    });
    y.resize(n);
    for (Value& value : y) value = magnitude ? std::abs(value) : value;
    return y;
  };
}

inline auto welch(Index wanted, Index overlap, Data data) {
  return [=](const Line& x) {
    const Index size = std::min(wanted, std::ssize(x));
    const Index hop = size - (overlap < 0 ? size / 2 : overlap);
    Line density(size);
    double energy = 0;
    const Line unbroken = bridged(x);
    for (Index start = 0; start + size <= std::ssize(x); start += hop) {
      if (10 * std::count_if(x.begin() + start, x.begin() + start + size, is_gap) > size) continue;
      Line segment(unbroken.begin() + start, unbroken.begin() + start + size);
      Value mean;
      for (const Value value : segment) mean += value / static_cast<double>(size);
      for (Index i = 0; i < size; ++i) {
        const double weight =
            std::pow(std::sin(std::numbers::pi * static_cast<double>(i) / static_cast<double>(size)), 2);
        segment[i] = (segment[i] - mean) * weight;
        energy += weight * weight;
      }
      segment = dft(segment);
      for (Index k = 0; k < size; ++k) density[k] += std::norm(segment[k]);
    }
    for (Value& bin : density) bin *= test_step / energy;
    if (data == Data::complex) return centred(density);
    density.resize(size / 2 + 1);
    for (Index k = 1; 2 * k < size; ++k) density[k] *= 2;
    return density;
  };
}

inline Line whitened(const Line& x) {
  Line y = filtered(x, [&](Value bin, Index k) {
    const double frequency = std::abs(static_cast<double>(k)) / (static_cast<double>(x.size()) * test_step);
    return frequency >= 20.01 && frequency <= 600 && bin != Value{} ? bin / std::abs(bin) : 0;
  });
  for (Value& value : y) value = value.real();
  return y;
}

inline auto correlation(Index reference, Index lags) {
  return [=](const Array& x) {
    Array y({x.shape.frame, x.shape.vector, 2 * lags + 1}, x.complex);
    for (Index f = 0; f < x.shape.frame; ++f) {
      for (Index v = 0; v < x.shape.vector; ++v) {
        for (Index k = -lags; k <= lags; ++k) {
          for (Index i = std::max<Index>(0, -k); i < x.shape.sample - std::max<Index>(0, k); ++i) {
            y(f, v, lags + k) += x(f, v, i + k) * std::conj(x(f, reference, i));
          }
        }
      }
    }
    return y;
  };
}

/// For corners of 0.3, 0.5, 2 and 4 vectors per sample.
inline auto fan(bool reject) {
  return [=](Array x) {
    const auto [frames, vectors, samples] = x.shape;
    const auto along_samples = [&](int sign) {
      for (auto line = x.values.begin(); line != x.values.end(); line += x.shape.sample) {
        const Line y = dft({line, line + x.shape.sample}, sign);
        std::copy(y.begin(), y.end(), line);
      }
    };
    along_samples(-1);
    for (Index f = 0; f < frames; ++f) {
      for (Index s = 0; s < samples; ++s) {
        const double frequency = static_cast<double>(std::min(s, samples - s) * vectors) / static_cast<double>(samples);
        Line across(vectors);
        for (Index v = 0; v < vectors; ++v) across[v] = x(f, v, s);
        across = filtered(across, [&](Value bin, Index k) {
          const double speed = k == 0 ? 0 : frequency / std::abs(static_cast<double>(k));
          const double gain = std::clamp(std::min((speed - 0.3) / 0.2, (4 - speed) / 2), 0.0, 1.0);
          return bin * (reject ? 1 - gain : gain);
        });
        for (Index v = 0; v < vectors; ++v) x(f, v, s) = across[v] / static_cast<double>(samples);
      }
    }
    along_samples(1);
    for (Value& value : x.values) value = value.real();
    return x;
  };
}

}  // namespace framepipe::test
