// Mixes sixteen tracks of 16-bit audio, each faded by its own envelope, and prints a checksum of the mix.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRACKS = 16, FRAMES = 1024 };

static int16_t saturate(int32_t x) { return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x; }

// A product of Q15 numbers, rounded to the nearest.
static int16_t scale(int16_t sample, int16_t gain) { return saturate((sample * gain + (1 << 14)) >> 15); }

void mix_in(int16_t *restrict mix, const int16_t *track, const int16_t *envelope, int frames) {
  for (int i = 0; i < frames; i++) mix[i] = saturate(mix[i] + scale(track[i], envelope[i]));
}

void set_volume(int16_t *mix, int16_t volume, int frames) {
  for (int i = 0; i < frames; i++) mix[i] = scale(mix[i], volume);
}

int main(int argc, char **argv) {
  static int16_t tracks[TRACKS][2 * FRAMES], envelopes[TRACKS][FRAMES];
  int blocks = argc > 1 ? atoi(argv[1]) : 40000;
  for (int t = 0; t < TRACKS; t++) {
    for (int i = 0; i < 2 * FRAMES; i++) tracks[t][i] = rand() % 65536 - 32768;
    for (int i = 0; i < FRAMES; i++) envelopes[t][i] = (t % 2 ? i : FRAMES - i) * (t + 8);
  }
  uint64_t checksum = 0;
  for (int block = 0; block < blocks; block++) {
    int16_t mix[FRAMES] = {0};
    for (int t = 0; t < TRACKS; t++) mix_in(mix, tracks[t] + block % FRAMES, envelopes[t], FRAMES);
    set_volume(mix, 32767 - block % 20000, FRAMES);
    uint32_t sum = 0;
    for (int i = 0; i < FRAMES; i++) sum += mix[i] ^ i;
    checksum = checksum * 31 + sum;
  }
  printf("%016llx\n", (unsigned long long)checksum);
}
