package place

import (
	"fmt"
	"strings"
)

// memory is a mapping that the host can address. Offsets are multiples of the system's page size.
type memory interface {
	// bytes returns the whole mapping, which never moves.
	bytes() []byte
	// take makes a part that is not yet in use safe to touch, and shows nothing of an earlier owner.
	take(from, to int) error
	// check reports damage that would fault. It is cheap and does not allocate.
	check() error
	// repair drops what may be damaged in a part, which is then taken again.
	repair(from, to int) error
	// close unmaps, and leaves nothing of the first taken bytes behind.
	close(taken int) error
}

func openMemory(spec Spec, size int) (memory, error) {
	switch spec.kind {
	case kindNUMA:
		return openNUMA(spec.index, size)
	case kindDAX:
		return openDAX(spec.path, size)
	case kindFile:
		return openFile(spec.path, size)
	}
	return openAnonymous(size)
}

// anonymous is private memory that costs nothing until it is touched.
type anonymous []byte

func openAnonymous(size int) (anonymous, error) {
	m, err := mapAnonymous(size)
	if err != nil {
		return nil, fmt.Errorf("the system will not map %s (%w); make the pool smaller", sizeText(size), err)
	}
	return m, nil
}

func (m anonymous) bytes() []byte { return m }
func (anonymous) check() error    { return nil }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// sizeText writes bytes as people read them, such as "1.5 GiB".
func sizeText(bytes int) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	n := float64(bytes)
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + " " + units[0]
}
