#include <stdint.h>

/* Halves a row of a grey picture in each direction. */
void halve(uint8_t *out, const uint8_t *row, long stride, int count) {
  for (int x = 0; x < count; x++)
    out[x] = (row[2 * x] + row[2 * x + 1] + row[stride + 2 * x] + row[stride + 2 * x + 1] + 2) >> 2;
}
