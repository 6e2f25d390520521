/* Scales sixteen pixels by a gain with six bits of fraction, in SSSE3. */
#include <immintrin.h>

void brighten(const __m128i *pixels, __m128i *out) {
  __m128i x = _mm_loadu_si128(pixels), zero = _mm_setzero_si128(), gain = _mm_set1_epi16(90 << 7);
  __m128i low = _mm_mulhrs_epi16(_mm_slli_epi16(_mm_unpacklo_epi8(x, zero), 2), gain);
  __m128i high = _mm_mulhrs_epi16(_mm_slli_epi16(_mm_unpackhi_epi8(x, zero), 2), gain);
  _mm_storeu_si128(out, _mm_packus_epi16(low, high));
}
