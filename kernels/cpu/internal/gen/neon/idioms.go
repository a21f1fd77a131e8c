package neon

// Transpose turns the square in four vectors, by way of four others.
func Transpose(square, spare []V) {
	for i := range 2 {
		ZIP14S(spare[i], square[2*i], square[2*i+1])
		ZIP24S(spare[2+i], square[2*i], square[2*i+1])
	}
	for i := range 2 {
		ZIP12D(square[2*i], spare[2*i], spare[2*i+1])
		ZIP22D(square[2*i+1], spare[2*i], spare[2*i+1])
	}
}

// Exchange swaps the upper half of first with the lower half of second. That turns four outputs of each of
// two rows into the two squares that matrix instructions add to, and back.
func Exchange(first, second, spare V) {
	MOV(spare, first)
	ZIP12D(first, first, second)
	ZIP22D(second, spare, second)
}

// LargestMagnitude sets every lane of top to that of the float32s in vs. They are compared as integers,
// so that a NaN wins.
func LargestMagnitude(top V, vs []V, spare V) {
	FABS(top, vs[0])
	for _, v := range vs[1:] {
		FABS(spare, v)
		UMAX(top, top, spare)
	}
	UMAXV(top, top)
	DUP(top, top, 0)
}

// LowBytes gathers the low byte of every lane in the first quarter of vs, which it returns.
func LowBytes(vs []V) []V {
	for _, even := range []func(d, n, m V){UZP18H, UZP116B} {
		for i := range len(vs) / 2 {
			even(vs[i], vs[2*i], vs[2*i+1])
		}
		vs = vs[:len(vs)/2]
	}
	return vs
}
