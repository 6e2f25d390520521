#include "loops.h"

void upper_case(void *, void *, int), from_hex(void *, void *, int), over(void *, void *, int);
void bilinear(void *, void *, long, int, int, int), rotate_samples(void *, void *, void *, int);
void expand_palette(void *, void *, int), remove_specks(void *, void *, void *, int), to_samples(void *, void *, int);
uint64_t count_characters(void *, int), checksum16(void *, int), last_peak(void *, int), variance(void *, void *, int);

int main(int argc, char **argv) {
  start_loops(argv);
  static float wave[LENGTH];
  for (int i = 0; i < LENGTH; i++) wave[i] = draw() % 3000 / 1000.f - 1.5f;
  LOOP(upper_case, upper_case(OUT(n), IN(0, n), n));
  LOOP(count_characters, result = count_characters(IN(0, n), n));
  LOOP(checksum16, result = checksum16(IN(0, 2 * n), n));
  LOOP(from_hex, from_hex(OUT(n), IN(0, 2 * n), n));
  LOOP(over, over(OUT(4 * n), IN(0, 4 * n), n));
  LOOP(bilinear, bilinear(OUT(n), IN(0, 2 * n + 2), n + 1, 3, 5, n));
  LOOP(rotate_samples, rotate_samples(OUT(4 * n), IN(0, 4 * n), IN(1, 4 * n), n));
  LOOP(last_peak, result = last_peak(IN(0, n), n));
  LOOP(expand_palette, expand_palette(OUT(4 * n), IN(0, n), n));
  LOOP(remove_specks, remove_specks(OUT(n), IN(0, n), IN(1, n), n));
  LOOP(variance, result = variance(IN(0, n), IN(1, n), n));
  LOOP(to_samples, to_samples(OUT(2 * n), wave, n));
}
