package prose

import (
	"math"
	"strings"
)

const (
	// Texts that share 90% of their three-word runs agree in SimilarBands of the bands 99 times in
	// 100, and texts that share half of them once in 100.
	bands, bandRows = 8, 4
	SimilarBands    = 3

	// sketchBytes bounds the cost. Longer texts are known by their start and their end.
	sketchBytes = 128 << 10
)

// Sketch returns the bands of a text's MinHash. They are stored, so the hashes are fixed for good.
func Sketch(text string) []int64 {
	if len(text) > sketchBytes {
		text = text[:sketchBytes/2] + text[len(text)-sketchBytes/2:]
	}
	var least [bands * bandRows]uint64
	for i := range least {
		least[i] = math.MaxUint64
	}
	var before, last uint64
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		var hash uint64
		for i := range len(word) {
			hash = hash*131 + uint64(word[i])
		}
		run := mix(hash + mix(last+mix(before)))
		for i := range least {
			least[i] = min(least[i], mix(run+uint64(i)))
		}
		before, last = last, hash
	}
	sketch := make([]int64, bands)
	for i, hash := range least {
		sketch[i/bandRows] = int64(mix(uint64(sketch[i/bandRows])+hash) >> 1)
	}
	return sketch
}

// mix is SplitMix64's finaliser.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
