// The pixel stages of a video decoder: interpolates two reference frames at half a pixel, weighs them together, adds
// the residual, and prints a checksum of the frames.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 640, HEIGHT = 48, MARGIN = 32 };

static uint8_t clip(int x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

void half_pixel(uint8_t *restrict out, const uint8_t *in, int width) {
  for (int x = 0; x < width; x++)
    out[x] = clip((in[x] - 5 * in[x + 1] + 20 * in[x + 2] + 20 * in[x + 3] - 5 * in[x + 4] + in[x + 5] + 16) >> 5);
}

void weigh(uint8_t *restrict out, const uint8_t *a, const uint8_t *b, const uint8_t *weights, int width) {
  for (int x = 0; x < width; x++) {
    int weight = weights[x] < 64 ? weights[x] : 64;
    out[x] = (a[x] * weight + b[x] * (64 - weight) + 32) >> 6;
  }
}

void add_residual(uint8_t *restrict pixels, const int16_t *residual, int width) {
  for (int x = 0; x < width; x++) pixels[x] = clip(pixels[x] + ((residual[x] + 32) >> 6));
}

int main(int argc, char **argv) {
  static uint8_t past[HEIGHT][WIDTH + MARGIN], future[HEIGHT][WIDTH + MARGIN], weights[HEIGHT][WIDTH];
  static int16_t residual[HEIGHT][WIDTH];
  int frames = argc > 1 ? atoi(argv[1]) : 5000;
  for (int y = 0; y < HEIGHT; y++) {
    for (int x = 0; x < WIDTH + MARGIN; x++) past[y][x] = rand(), future[y][x] = rand();
    for (int x = 0; x < WIDTH; x++) weights[y][x] = rand() % 72, residual[y][x] = rand() % 4096 - 2048;
  }
  uint64_t checksum = 0;
  for (int frame = 0; frame < frames; frame++) {
    for (int y = 0; y < HEIGHT; y++) {
      uint8_t a[WIDTH], b[WIDTH], row[WIDTH];
      half_pixel(a, past[y] + frame % 23, WIDTH);
      half_pixel(b, future[y] + frame % 19, WIDTH);
      weigh(row, a, b, weights[y], WIDTH);
      add_residual(row, residual[y], WIDTH);
      uint16_t sum = 0;
      for (int x = 0; x < WIDTH; x++) sum += row[x];
      checksum = checksum * 31 + sum;
    }
  }
  printf("%016llx\n", (unsigned long long)checksum);
}
