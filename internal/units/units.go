// Package units reads and writes the sizes that users type: counts of tokens, and bytes. It knows
// nothing of what they measure.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var size = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]*)$`)

var (
	tokenUnits = map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20}
	byteUnits  = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

func parse(s string, units map[string]float64) (float64, bool) {
	match := size.FindStringSubmatch(strings.ToLower(s))
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(match[1], 64)
	unit, known := units[match[2]]
	return n * unit, known && err == nil
}

// Tokens is a count of tokens, in which K is 1,024 and M is 1,048,576. It is a flag's value.
type Tokens int

// Set reads a count such as 512, 8K or 1.5M.
func (t *Tokens) Set(s string) error {
	n, ok := parse(s, tokenUnits)
	if !ok || n != math.Trunc(n) || n > 1<<30 {
		return fmt.Errorf("%q is not a count of tokens, such as 512 or 8K, up to 1024M", s)
	}
	*t = Tokens(n)
	return nil
}

// String returns the shortest text that Set reads as t.
func (t Tokens) String() string {
	switch {
	case t != 0 && t%(1<<20) == 0:
		return strconv.Itoa(int(t)>>20) + "M"
	case t != 0 && t%(1<<10) == 0:
		return strconv.Itoa(int(t)>>10) + "K"
	}
	return strconv.Itoa(int(t))
}

// Type names the value in a flag's help.
func (*Tokens) Type() string { return "tokens" }

// Bytes is a size in bytes. It is a flag's value.
type Bytes int64

// Set reads a size such as 512MiB or 2GB.
func (b *Bytes) Set(s string) error {
	n, ok := parse(s, byteUnits)
	if !ok || n > 64<<40 {
		return fmt.Errorf("%q is not a size, such as 512MiB or 2GiB, up to 64TiB", s)
	}
	*b = Bytes(n)
	return nil
}

// String returns the size to a tenth of its largest binary unit.
func (b Bytes) String() string {
	n, unit := float64(b), "B"
	for _, next := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n >= 1024 {
			n, unit = n/1024, next
		}
	}
	return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + unit
}

// Type names the value in a flag's help.
func (*Bytes) Type() string { return "size" }
