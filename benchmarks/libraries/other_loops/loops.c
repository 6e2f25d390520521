#include <stdint.h>
#include <stdlib.h>

static int clamp(int x, int least, int most) { return x < least ? least : x > most ? most : x; }

void upper_case(char *out, const char *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] >= 'a' && in[i] <= 'z' ? in[i] - 32 : in[i];
}

uint64_t count_characters(const int8_t *utf8, int n) {
  size_t count = 0;
  for (int i = 0; i < n; i++) count += (utf8[i] & 0xc0) != 0x80;
  return count;
}

uint64_t checksum16(const uint8_t *bytes, int n) {
  uint32_t sum = 0;
  for (int i = 0; i < n; i++) sum += bytes[2 * i] << 8 | bytes[2 * i + 1];
  return sum;
}

void from_hex(uint8_t *out, const uint8_t *text, int n) {
  for (int i = 0; i < n; i++) {
    int high = text[2 * i], low = text[2 * i + 1];
    out[i] = ((high & 15) + 9 * (high >> 6)) << 4 | ((low & 15) + 9 * (low >> 6));
  }
}

void over(uint8_t *under, const uint8_t *top, int n) {
  for (int x = 0; x < n; x++, under += 4, top += 4)
    for (int c = 0; c < 4; c++) under[c] = top[c] + (under[c] * (255 - top[3]) + 127) / 255;
}

void bilinear(uint8_t *out, const uint8_t *in, long stride, int fx, int fy, int n) {
  int a = (8 - fx) * (8 - fy), b = fx * (8 - fy), c = (8 - fx) * fy, d = fx * fy;
  for (int x = 0; x < n; x++) out[x] = (a * in[x] + b * in[x + 1] + c * in[x + stride] + d * in[x + stride + 1] + 32) >> 6;
}

void rotate_samples(int16_t *out, const int16_t *a, const int16_t *b, int n) {
  for (int i = 0; i < n; i++, out += 2, a += 2, b += 2) {
    int re = (a[0] * (b[0] >> 1) - a[1] * (b[1] >> 1)) >> 14, im = (a[0] * (b[1] >> 1) + a[1] * (b[0] >> 1)) >> 14;
    out[0] = clamp(re, -32768, 32767), out[1] = clamp(im, -32768, 32767);
  }
}

uint64_t last_peak(const uint8_t *levels, int n) {
  int place = 0, most = 0;
  for (int i = 0; i < n; i++)
    if (levels[i] >= most) most = levels[i], place = i;
  return place;
}

void expand_palette(uint8_t *out, const uint8_t *in, int n) {
  static const uint8_t greys[4] = {0, 90, 170, 255};
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 4; j++) out[4 * i + j] = greys[in[i] >> 2 * j & 3];
}

void remove_specks(uint8_t *pixels, const uint8_t *above, const uint8_t *below, int n) {
  for (int x = 0; x < n; x++) {
    int mean = (above[x] + below[x] + 1) >> 1;
    if (abs(pixels[x] - mean) > 40) pixels[x] = mean;
  }
}

uint64_t variance(const uint8_t *a, const uint8_t *b, int n) {
  int sum = 0;
  uint32_t squares = 0;
  for (int i = 0; i < n; i++) sum += a[i] - b[i], squares += (a[i] - b[i]) * (a[i] - b[i]);
  return squares - (int64_t)sum * sum / (n + 1);
}

void to_samples(int16_t *out, const float *in, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] > 1 ? 32767 : in[i] >= -1 ? (int)(in[i] * 32767) : -32768;
}
