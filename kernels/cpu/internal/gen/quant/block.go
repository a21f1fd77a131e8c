package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// There are three ways to sum the products of a block:
//
//   - With VNNI, unsigned levels go straight into int32s. The sums start at minus the centre times
//     the sum of the activations, which makes the levels signed.
//   - Without it, levels of up to 6 bits are summed likewise in pairs of int16s. These may wrap on the
//     way, but end within 256 × 127: 16 products of centred 5-bit levels, or 8 of 6-bit ones.
//   - Two products of unsigned 8-bit levels would saturate an int16, so those are stored signed, and
//     their signs are moved to the activations.
//
// Levels from a table are 8-bit ones. Those of 2 and 3 bits are moved to the top of six bits, where
// they have the centre and the starts of Q6_K, and their scales shrink to match.

const (
	nibbles = 0x0f0f0f0f
	words   = 0x00010001
	lowBits = 0x01010101
)

func (k *tile) signed() bool { return (k.bits == 8 || k.table != nil) && !k.vnni }

// raise is how many bits a level is moved up by.
func (f format) raise() int {
	if f.bits < 4 {
		return 6 - f.bits
	}
	return 0
}

// halfMinima says that each half of a block has a minimum of its own.
func (f format) halfMinima() bool { return f.minima && len(f.starts) == 2 }

// lowMask covers the bits of a level that its first planes have, and highMask the others.
func (f format) lowMask() uint32 {
	if f.bits < 4 {
		return 3 << f.raise() * lowBits
	}
	return nibbles
}

func (f format) highMask() uint32 { return (1<<f.bits-1)<<f.raise()*lowBits ^ f.lowMask() }

// highBits returns the plane that has those others for quad j, and the shift that puts them in place.
func (f format) highBits(j int) (plane, shift int, ok bool) {
	if f.bits == 3 {
		return 2, 5 - j, true
	}
	at := j * (f.bits - 4)
	return 4 + at/8, 4 - at%8, f.bits == 5 || f.bits == 6
}

// hotConstants returns the constants that most deserve a register.
func (k *tile) hotConstants() []uint32 {
	switch {
	case k.signed():
		return []uint32{words, 0}
	case k.rest:
		return []uint32{7 * lowBits, 7 << 5 * lowBits}
	case k.split:
		return []uint32{topMask, 3 << 3 * lowBits}
	case k.bits == 8:
		return nil
	case k.highMask() == 0:
		return []uint32{k.lowMask(), words}
	}
	return []uint32{k.lowMask(), k.highMask()}
}

// block adds 32 columns to the sums.
func (k *tile) block(planes Mem) {
	quads := 8 / len(k.starts)
	for part, start := range k.starts {
		if !k.signed() {
			for r := range k.rows {
				VPBROADCASTD(k.input(r, start), k.dots[r][0])
				for _, dot := range k.dots[r][1:] {
					VMOVAPS(k.dots[r][0], dot)
				}
			}
		}
		for j := part * quads; j < (part+1)*quads; j++ {
			for v := range k.vectors {
				k.loadQuad(planes, j, v)
			}
			for r := range k.rows {
				k.multiplyQuad(j, r)
			}
		}
		for v := range k.vectors {
			k.loadScales(part, v)
		}
		for r := range k.rows {
			k.addDots(r, start)
		}
	}
	ADDQ(U32(k.rows*blockSize), k.x.Base)
}

func (k *tile) input(r, offset int) Mem { return k.x.Offset(r*blockSize + offset) }

var masks = []reg.OpmaskPhysical{reg.K1, reg.K2}

// loadQuad puts the levels of quad j in weight. Of signed levels, aux gets the magnitudes.
func (k *tile) loadQuad(planes Mem, j, v int) {
	if k.split {
		k.loadSplitQuad(j, v)
		return
	}
	plane := func(p int) Mem { return k.across(planes.Offset(4*p*k.width()), 4, v) }
	weight, aux := k.weight[v], k.aux[v]
	switch {
	case k.bits == 8:
		VMOVUPS(plane(j), weight)
	case k.bits < 4:
		k.shift(k.raise()-j%4*2, plane(j/4), weight)
		k.and(k.constant(k.lowMask()), weight, weight)
	case j < 4 && !IsMem(k.constant(nibbles)):
		k.and(plane(j), k.constant(nibbles), weight)
	default:
		k.shift(-j/4*4, plane(j%4), weight)
		k.and(k.constant(nibbles), weight, weight)
	}
	if k.table != nil {
		flip := byte(0x80)
		if k.signed() {
			flip = 0
		}
		VMOVUPS(lookup(k.table, flip), aux)
		VPSHUFB(weight, aux, weight)
	}
	if p, shift, ok := k.highBits(j); ok {
		k.addHighBits(plane(p), shift, v)
	}
	if k.signed() {
		VPABSB(weight, aux)
		if k.wide() {
			VPMOVB2M(weight, masks[v])
		}
	}
}

// addHighBits completes the levels in weight from a plane that is shifted so.
func (k *tile) addHighBits(plane Mem, shift, v int) {
	weight, aux := k.weight[v], k.aux[v]
	k.shift(shift, plane, aux)
	if k.wide() {
		VPTERNLOGD(U8(0xf8), k.constant(k.highMask()), aux, weight) // weight | aux&mask
	} else {
		k.and(k.constant(k.highMask()), aux, aux)
		k.or(aux, weight, weight)
	}
}

// multiplyQuad adds the products of quad j with row r to the integer sums.
func (k *tile) multiplyQuad(j, r int) {
	if k.signed() {
		for v := range k.vectors {
			k.multiplySigned(j, r, v)
		}
		return
	}
	x := k.temp[k.vectors-1]
	VPBROADCASTD(k.input(r, 4*j), x)
	for v, dot := range k.dots[r] {
		if k.vnni {
			VPDPBUSD(x, k.weight[v], dot)
		} else {
			VPMADDUBSW(x, k.weight[v], k.temp[v])
			VPADDW(k.temp[v], dot, dot)
		}
	}
}

func (k *tile) multiplySigned(j, r, v int) {
	x, dot := k.temp[v], k.dots[r][v]
	VPBROADCASTD(k.input(r, 4*j), x)
	if k.wide() {
		VPSUBB(x, k.constant(0), masks[v], x)
	} else {
		VPSIGNB(k.weight[v], x, x)
	}
	VPMADDUBSW(x, k.aux[v], x)
	if j == 0 {
		VPMADDWD(k.constant(words), x, dot)
		return
	}
	VPMADDWD(k.constant(words), x, x)
	VPADDD(x, dot, dot)
}

// addDots scales row r's integer sums and adds them to its float sums.
func (k *tile) addDots(r, start int) {
	x := k.temp[k.vectors-1]
	VBROADCASTSS(k.input(r, blockScale), x)
	for v, dot := range k.dots[r] {
		if !k.vnni && !k.signed() {
			VPMADDWD(k.constant(words), dot, dot)
		}
		VCVTDQ2PS(dot, dot)
		VMULPS(x, k.weight[v], k.temp[v])
		VFMADD231PS(dot, k.temp[v], k.sums[r][v])
	}
	switch {
	case !k.minima:
		return
	case k.halfMinima(): // only the start has the sum of a half, times -32
		sum := k.dots[r][0]
		VPBROADCASTD(k.input(r, start), sum)
		if !k.vnni {
			VPMADDWD(k.constant(words), sum, sum)
		}
		VCVTDQ2PS(sum, sum)
		VBROADCASTSS(k.input(r, blockScale), x)
		VMULPS(sum, x, x)
	default:
		VBROADCASTSS(k.input(r, blockSum), x)
	}
	for v, sum := range k.sums[r] {
		VFMADD231PS(x, k.aux[v], sum)
	}
}

// What a K type's header expands to.
const (
	scaleUnits = iota
	offsetUnits
	offsetTops // shifted down as blocks use them
)

func (k *tile) spilled(what, v int) Mem { return k.across(k.spill.Offset(what*4*k.width()), 4, v) }

// field returns vector v of the header's field that follows offset bytes of each row.
func (k *tile) field(offset, size, v int) Mem {
	return k.across(k.w.Offset(offset*k.width()), size, v)
}

func (k *tile) expandHeader() {
	for v, t := range k.temp {
		VCVTPH2PS(k.field(0, 2, v), t)
		if k.raise() > 0 {
			VMULPS(k.constant(math.Float32bits(1/float32(int(1)<<k.raise()))), t, t)
		}
		VMOVUPS(t, k.spilled(scaleUnits, v))
		if !k.minima {
			continue
		}
		VCVTPH2PS(k.field(2, 2, v), t)
		if k.halfMinima() {
			VMULPS(k.constant(math.Float32bits(1.0/32)), t, t)
			VMOVUPS(t, k.spilled(offsetUnits, v))
			continue
		}
		VMOVUPS(t, k.spilled(offsetUnits, v))
		VMOVUPS(k.field(4, 4, v), t)
		VMOVUPS(t, k.spilled(offsetTops, v))
	}
	LEAQ(k.field(k.header-k.blocks*len(k.starts), 1, 0), k.subScales.Base)
}

// loadScales puts a part's scales in weight. With minima, aux gets what the centre level stands for,
// over -32 if that is for half a block.
func (k *tile) loadScales(part, v int) {
	scale, minimum, t := k.weight[v], k.aux[v], k.temp[v]
	small := k.across(k.subScales.Offset(part*k.width()), 1, v)
	centre := math.Float32bits(float32(int(1) << (k.bits - 1)))
	switch {
	case k.blocks == 1:
		VCVTPH2PS(k.field(0, 2, v), scale)
		if k.minima {
			VCVTPH2PS(k.field(2, 2, v), minimum)
			VFMADD231PS(k.constant(centre), scale, minimum)
		}
	case k.halfMinima():
		VPMOVZXBD(small, scale)
		k.shift(-4, scale, minimum)
		k.and(k.constant(15), scale, scale)
		VCVTDQ2PS(scale, scale)
		VCVTDQ2PS(minimum, minimum)
		VMULPS(k.spilled(scaleUnits, v), scale, scale)
		VFMSUB132PS(k.spilled(offsetUnits, v), scale, minimum)
	case k.minima:
		VMOVUPS(k.spilled(offsetTops, v), minimum)
		k.shift(-4, minimum, t)
		VMOVUPS(t, k.spilled(offsetTops, v))
		k.shift(2, minimum, minimum)
		k.and(k.constant(15<<2), minimum, minimum)
		VPMOVZXBD(small, scale)
		k.and(k.constant(3), scale, t)
		k.or(t, minimum, minimum)
		k.shift(-2, scale, scale)
		VCVTDQ2PS(scale, scale)
		VCVTDQ2PS(minimum, minimum)
		VMULPS(k.spilled(scaleUnits, v), scale, scale)
		VMULPS(k.spilled(offsetUnits, v), minimum, minimum)
		VFMSUB231PS(k.constant(centre), scale, minimum)
	default:
		VPMOVSXBD(small, scale)
		VCVTDQ2PS(scale, scale)
		VMULPS(k.spilled(scaleUnits, v), scale, scale)
	}
}
