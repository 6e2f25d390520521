// Fades between two grey images, lays a third over them through a mask, smooths the result and prints its checksum.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <random>
#include <string>
#include <vector>

using Image = std::vector<uint8_t>;
constexpr size_t width = 256, height = 128;

uint8_t blend(uint8_t a, uint8_t b, uint8_t alpha) { return (a * alpha + b * (255 - alpha) + 127) / 255; }

void fade(Image &out, const Image &from, const Image &to, uint8_t progress) {
  std::transform(to.begin(), to.end(), from.begin(), out.begin(), [=](auto a, auto b) { return blend(a, b, progress); });
}

void overlay(uint8_t *under, const uint8_t *over, const uint8_t *mask, size_t count) {
  for (size_t i = 0; i < count; i++) under[i] = blend(over[i], under[i], mask[i]);
}

void smooth(uint8_t *out, const uint8_t *in, size_t count) {
  for (size_t i = 1; i + 1 < count; i++) out[i] = (in[i - 1] + 2 * in[i] + in[i + 1] + 2) / 4;
}

int main(int argc, char **argv) {
  int frames = argc > 1 ? std::stoi(argv[1]) : 10000;
  std::minstd_rand random;
  auto noise = [&] {
    Image image(width * height);
    std::generate(image.begin(), image.end(), [&] { return random() >> 8; });
    return image;
  };
  Image from = noise(), to = noise(), logo = noise(), mask = noise(), frame = noise(), shown = noise();
  uint64_t checksum = 0;
  for (int n = 0; n < frames; n++) {
    fade(frame, from, to, n);
    overlay(frame.data(), logo.data(), mask.data(), frame.size());
    smooth(shown.data(), frame.data(), frame.size());
    checksum = checksum * 31 + std::accumulate(shown.begin(), shown.end(), uint16_t{0});
  }
  std::cout << std::hex << checksum << '\n';
}
