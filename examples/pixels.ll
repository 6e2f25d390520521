; Clamps a signed sum to a byte.
define zeroext i8 @clamp_to_byte(i32 %x) {
  %floor = call i32 @llvm.smax.i32(i32 %x, i32 0)
  %both = call i32 @llvm.smin.i32(i32 %floor, i32 255)
  %byte = trunc i32 %both to i8
  ret i8 %byte
}

; Scales sixteen samples by a Q15 gain, with rounding and saturation.
define <16 x i16> @apply_gain(<16 x i16> %samples, <16 x i16> %gain) {
  %a = sext <16 x i16> %samples to <16 x i32>
  %b = sext <16 x i16> %gain to <16 x i32>
  %product = mul <16 x i32> %a, %b
  %biased = add <16 x i32> %product, splat (i32 16384)
  %scaled = ashr <16 x i32> %biased, splat (i32 15)
  %floor = call <16 x i32> @llvm.smax.v16i32(<16 x i32> %scaled, <16 x i32> splat (i32 -32768))
  %both = call <16 x i32> @llvm.smin.v16i32(<16 x i32> %floor, <16 x i32> splat (i32 32767))
  %result = trunc <16 x i32> %both to <16 x i16>
  ret <16 x i16> %result
}
