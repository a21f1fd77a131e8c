package neon

import "fmt"

// Mem is a place in memory.
type Mem struct {
	base   R
	offset int
}

// At returns the place that is offset bytes past r.
func (r R) At(offset int) Mem { return Mem{r, offset} }

// At returns the place that is offset bytes past m.
func (m Mem) At(offset int) Mem { return Mem{m.base, m.offset + offset} }

func (m Mem) String() string { return fmt.Sprintf("%d(R%d)", m.offset, m.base) }

// Load fills vectors from consecutive memory.
func Load(m Mem, vs ...V) {
	for ; len(vs) > 1; m, vs = m.At(2*Bytes), vs[2:] {
		emit("FLDPQ %s, (F%d, F%d)", m, vs[0], vs[1])
	}
	for _, v := range vs {
		LoadLow(m, Bytes, v)
	}
}

// Store is the reverse of Load.
func Store(m Mem, vs ...V) {
	for ; len(vs) > 1; m, vs = m.At(2*Bytes), vs[2:] {
		emit("FSTPQ (F%d, F%d), %s", vs[0], vs[1], m)
	}
	for _, v := range vs {
		StoreLow(m, Bytes, v)
	}
}

var moves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// LoadLow fills the first 4, 8 or 16 bytes of v, and clears the rest.
func LoadLow(m Mem, size int, v V) { emit("%s %s, F%d", moves[size], m, v) }

// StoreLow stores that many bytes of v.
func StoreLow(m Mem, size int, v V) { emit("%s F%d, %s", moves[size], v, m) }

// StoreHalf stores the first two bytes of v.
func StoreHalf(at R, v V) { word(0x7d000000|int(at)<<5|int(v), "str h%d, [x%d]", v, at) }

// StorePastCache stores two vectors that will not be read soon.
func StorePastCache(m Mem, first, second V) {
	word(0xac000000|m.offset/Bytes<<15|int(second)<<10|int(m.base)<<5|int(first),
		"stnp q%d, q%d, [x%d, #%d]", first, second, m.base, m.offset)
}

// Hint is what a prefetch is for. No prefetch faults.
type Hint string

// The hints.
const (
	ReadSoon  Hint = "PLDL1KEEP"
	ReadLater Hint = "PLDL2KEEP"
	WriteSoon Hint = "PSTL1KEEP"
)

// Prefetch asks for the cache line of m.
func Prefetch(m Mem, hint Hint) { emit("PRFM %s, %s", m, hint) }

// PrefetchAhead asks for the line that is lead bytes past base, to be read soon.
func PrefetchAhead(base, lead R) {
	word(0xf8a06800|int(lead)<<16|int(base)<<5, "prfm pldl1keep, [x%d, x%d]", base, lead)
}
