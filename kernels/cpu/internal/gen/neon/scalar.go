package neon

import "fmt"

// Set sets r to n.
func (r R) Set(n int) { emit("MOVD $%d, R%d", n, r) }

// Copy sets r to from.
func (r R) Copy(from R) { emit("MOVD R%d, R%d", from, r) }

// Advance adds n to r.
func (r R) Advance(n int) { r.Address(r.At(n)) }

// Address sets r to the address of m.
func (r R) Address(m Mem) { emit("ADD $%d, R%d, R%d", m.offset, m.base, r) }

// Add adds other to r.
func (r R) Add(other R) { r.Sum(r, other) }

// Sum sets r to x + y.
func (r R) Sum(x, y R) { emit("ADD R%d, R%d, R%d", y, x, r) }

// Multiply multiplies r by other.
func (r R) Multiply(other R) { emit("MUL R%d, R%d", other, r) }

// Shift moves r left, or right if by is negative.
func (r R) Shift(by int) {
	if by < 0 {
		emit("LSR $%d, R%d", -by, r)
	} else {
		emit("LSL $%d, R%d", by, r)
	}
}

// Lane sets r to the bits of the first lane of v.
func (r R) Lane(v V) { emit("VMOV V%d.S[0], R%d", v, r) }

// Strided returns n pointers from first on, each stride bytes after the one before.
func Strided(first, stride R, n int) []R {
	all := []R{first}
	for len(all) < n {
		next := General()
		next.Sum(all[len(all)-1], stride)
		all = append(all, next)
	}
	return all
}

// Label names the next instruction within its function.
func Label(name string) { fmt.Fprintf(&assembly, "%s:\n", name) }

// Jump goes to a label.
func Jump(label string) { emit("B %s", label) }

// JumpIfZero does so if r is zero.
func JumpIfZero(r R, label string) { emit("CBZ R%d, %s", r, label) }

// JumpUnlessZero does so if it is not.
func JumpUnlessZero(r R, label string) { emit("CBNZ R%d, %s", r, label) }

// JumpIfBelow does so if r is less than n.
func JumpIfBelow(r R, n int, label string) {
	emit("CMP $%d, R%d", n, r)
	emit("BLT %s", label)
}

// Repeat emits body, which is run until steps have used up count. It runs at least once.
func Repeat(label string, count R, step int, body func()) {
	Label(label)
	body()
	emit("SUBS $%d, R%d", step, count)
	emit("BGT %s", label)
}
