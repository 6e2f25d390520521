/* One function for each kind of packing that the generated loops seldom have. `main` prints a checksum for each. */
#include <stdint.h>
#include <stdio.h>
#define KEPT __attribute__((noinline))

typedef struct { uint16_t scale[16], least[16]; } Table;

KEPT int through_a_scan_order(int16_t *out, int16_t *in, const Table *table) {
  static const uint8_t order[16] = {0, 4, 1, 2, 5, 8, 12, 9, 6, 3, 7, 10, 13, 14, 11, 15};
  int last = -1;
#pragma nounroll
  for (int n = 0; n < 16; n++) {
    int at = order[n], size = in[at] < 0 ? -in[at] : in[at], level = 0;
    if (size > table->least[at]) level = (uint32_t)size * table->scale[at] >> 20;
    out[n] = in[at] < 0 ? -level : level;
    if (level) last = n;
  }
  return last;
}

KEPT void with_alike_variables(uint32_t *restrict state, const uint8_t *restrict in, int n) {
  for (int i = 0; i < n; i++, in += 32)
#pragma unroll
    for (int j = 0; j < 8; j++)
      state[j] = (state[j] >> 1) + in[4 * j] * 3 + in[4 * j + 1] * 50 + in[4 * j + 2] * 7 + in[4 * j + 3] * 9;
}

KEPT void with_a_guessed_factor(uint8_t *out, const uint16_t *in, int factor, int n) {
  for (int i = 0; i < n; i++) {
    int value = (int)(in[i] * (uint32_t)factor) >> 16;
    out[i] = value > 255 ? 255 : value;
  }
}

KEPT void with_a_guessed_ceiling(uint16_t *out, const int16_t *in, int most, int n) {
  for (int i = 0; i < n; i++) {
    int value = in[i] + in[i + 99];
    out[i] = value < 0 ? 0 : value > most ? most : value;
  }
}

KEPT void with_a_guessed_offset(uint8_t *out, const uint8_t *in, int offset, int n) {
  for (int i = 0; i < n; i++) out[i] = in[i] + offset < 0 ? 0 : in[i] + offset > 255 ? 255 : in[i] + offset;
}

KEPT void transposing(uint8_t *out, long stride, const uint8_t *in, long row, int n) {
  for (int i = 0; i < n; i++, out += stride)
    for (int j = 0; j < 8; j++) out[j] = in[j * row + i];
}

KEPT int with_a_sum_in_memory(uint32_t *squares, const uint8_t *one, const uint8_t *other, long stride) {
  int sum = 0;
  *squares = 0;
  for (int row = 0; row < 16; row++, one += stride, other += stride)
    for (int i = 0; i < 16; i++) sum += one[i] - other[i], *squares += (one[i] - other[i]) * (one[i] - other[i]);
  return sum;
}

typedef struct { double scaled; uint32_t low, high; } Record;

KEPT void with_fields_of_two_sizes(Record *out, const uint32_t *in, int n) {
  for (int i = 0; i < n; i++) out[i].scaled = in[i] * 0.5, out[i].low = in[i] & 15, out[i].high = in[i] >> 4;
}

static union { uint8_t bytes[4096]; int16_t shorts[2048]; uint32_t words[1024]; Table table; Record record; } a, b;
static uint64_t seed = 1;

static void fill(void) {
  for (int i = 0; i < 4096; i++) a.bytes[i] = (seed = seed * 6364136223846793005u + 1) >> 56, b.bytes[i] = seed >> 40;
}

static void print(int result) {
  uint64_t sum = result;
  for (int i = 0; i < 1024; i++) sum = (sum ^ a.words[i] ^ sum >> 29) * 0x9e3779b97f4a7c15u;
  printf("%llx\n", (unsigned long long)sum);
}

int main(int count, char **words) {
  for (int n = count; n < 70; n++) {
    fill(), print(through_a_scan_order(a.shorts + n % 40, a.shorts + 20, &b.table));
    fill(), with_alike_variables(a.words, b.bytes, n), print(0);
    fill(), with_a_guessed_factor(a.bytes, (uint16_t *)b.shorts, (n - 9) * 1000, n), print(0);
    for (int edge = -32768; edge <= 65536; edge += 16384) {
      fill(), with_a_guessed_ceiling((uint16_t *)a.shorts, b.shorts, edge + n % 3 - 1, n), print(0);
      fill(), with_a_guessed_offset(a.bytes, b.bytes, edge + (n % 5 - 3) * 128 + n % 2, n), print(0);
    }
    fill(), transposing(a.bytes + 1000, n % 20 - 9, n % 3 ? b.bytes : a.bytes + 1100, 77, n), print(0);
    fill(), print(with_a_sum_in_memory(a.words + n, a.bytes + 100, b.bytes, n));
    fill(), with_fields_of_two_sizes((Record *)a.words, b.words, n), print(0);
  }
}
