// The functions of pixels.ll for AArch64, for `eqsel verify` to check.
	.text
	.globl clamp_to_byte
clamp_to_byte:
	mov w8, #255
	bic w0, w0, w0, asr #31
	cmp w0, w8
	csel w0, w0, w8, lt
	ret

	.globl apply_gain
apply_gain:
	sqrdmulh v0.8h, v0.8h, v2.8h
	sqrdmulh v1.8h, v1.8h, v3.8h
	ret
