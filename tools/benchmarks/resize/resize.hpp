// What the two resizers share: the picture, the timing and the check. docs/reference/performance.md has the results.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

// From RGBA with 8 bits a channel to four floats a pixel.
constexpr int FROM = 3000, TO = 4096, REPEATS = 50;
constexpr float STEP = float(FROM) / TO;

inline std::vector<uint8_t> picture() {
  std::vector<uint8_t> bytes(4 * FROM * FROM);
  std::generate(bytes.begin(), bytes.end(), std::minstd_rand());
  return bytes;
}

// `resize` submits one pass, and `wait` waits for all of them.
template <class Resize, class Wait> double milliseconds(Resize resize, Wait wait) {
  double best = INFINITY;
  for (int round = 0; round < 5; ++round) {
    auto began = std::chrono::steady_clock::now();
    for (int pass = 0; pass < REPEATS; ++pass) resize();
    wait();
    best = std::min(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
  }
  return best / REPEATS;
}

// A texture unit has only 8 bits for a weight, so the bound is loose.
inline int report(double time, const std::vector<uint8_t> &from, const std::vector<float> &to) {
  double worst = 0;
  for (size_t at = 0; at < to.size(); at += 101) {
    double u = (at / 4 % TO + 0.5f) * STEP - 0.5, v = (at / 4 / TO + 0.5f) * STEP - 0.5, sum = 0;
    for (int x = std::floor(u); x <= std::floor(u) + 1; ++x) {
      for (int y = std::floor(v); y <= std::floor(v) + 1; ++y) {
        size_t pixel = std::clamp(y, 0, FROM - 1) * FROM + std::clamp(x, 0, FROM - 1);
        sum += (1 - std::abs(u - x)) * (1 - std::abs(v - y)) * from[4 * pixel + at % 4] / 255;
      }
    }
    double error = std::abs(to[at] - sum);
    if (!(error <= worst)) worst = error;
    if (std::isnan(worst)) break;
  }
  std::printf("%.3f ms, with errors of up to %.1e\n", time, worst);
  return worst < 0.01 ? 0 : 1;
}
