#include <cstdint>
#include <cstdio>
#include <vector>

extern "C" void halve(uint8_t *out, const uint8_t *row, long stride, int count);

int main(int count, char **) {
  const int width = 333 * count, height = 40;
  std::vector<uint8_t> picture(4 * width * height), thumbnail(width * height);
  uint32_t noise = 1;
  for (auto &pixel : picture) pixel = (noise = noise * 1664525 + 1013904223) >> 24;
  for (int y = 0; y < height; y++) halve(&thumbnail[y * width], &picture[4 * y * width], 2 * width, width);
  size_t bright = 0;
  for (uint8_t pixel : thumbnail) bright += pixel > 150;
  std::printf("%zu of %zu pixels are bright\n", bright, thumbnail.size());
}
