package grammar

import (
	"math"
	"math/big"
)

// limits is what a schema asks of a number, exactly.
type limits struct {
	lower, upper *bound
	multiple     uint64 // 1 for any integer, 0 for any number
}

type bound struct {
	at        *big.Rat
	exclusive bool
}

// tighter returns the bound that admits less; side is 1 for lower bounds and -1 for upper.
func tighter(a, b *bound, side int) *bound {
	if b != nil && a.admits(b.at, side) {
		return b
	}
	return a
}

func (b *bound) admits(x *big.Rat, side int) bool {
	if b == nil {
		return true
	}
	order := x.Cmp(b.at) * side
	return order > 0 || order == 0 && !b.exclusive
}

// and returns the limits of both, unless their common multiple is too large to write.
func (l limits) and(m limits) (limits, bool) {
	both := limits{tighter(l.lower, m.lower, 1), tighter(l.upper, m.upper, -1), max(l.multiple, m.multiple)}
	if l.multiple == 0 || m.multiple == 0 {
		return both, true
	}
	a, b := new(big.Int).SetUint64(l.multiple), new(big.Int).SetUint64(m.multiple)
	common := new(big.Int).GCD(nil, nil, a, b)
	common.Quo(a.Mul(a, b), common)
	both.multiple = common.Uint64()
	return both, common.IsUint64()
}

func (l limits) holds(x *big.Rat) bool {
	if l.multiple > 0 && !new(big.Rat).Quo(x, new(big.Rat).SetUint64(l.multiple)).IsInt() {
		return false
	}
	return l.lower.admits(x, 1) && l.upper.admits(x, -1)
}

func (l limits) contradictory() bool {
	return l.lower != nil && l.upper != nil && (!l.lower.admits(l.upper.at, 1) || !l.upper.admits(l.lower.at, -1))
}

var (
	// unit is 1, counted in the last fraction digit.
	unit    = new(big.Int).SetUint64(tenTo[maxDigits])
	largest = new(big.Int).Sub(new(big.Int).Mul(unit, unit), big.NewInt(1))
)

func newNumber(l limits) *number {
	least, most := l.edge(l.lower, 1), l.edge(l.upper, -1)
	return &number{l, [2]magnitudes{
		newMagnitudes(least, most, 0),
		newMagnitudes(new(big.Int).Neg(most), new(big.Int).Neg(least), 1), // so never -0
	}}
}

// edge returns the outermost value that b admits, counted in the last fraction digit.
func (l limits) edge(b *bound, side int) *big.Int {
	sign := big.NewInt(int64(side))
	if b == nil {
		return new(big.Int).Mul(largest, sign.Neg(sign))
	}
	at, exclusive := b.at, b.exclusive
	if exclusive && l.multiple == 0 {
		// Most readers parse to a float64, where 0.9999999999999999999 is not below 1.
		near, _ := at.Float64()
		if inside := new(big.Rat).SetFloat64(math.Nextafter(near, math.Inf(side))); inside != nil {
			at, exclusive = inside, false
		}
	}
	// An upper bound is rounded as the lower bound of its mirror image.
	n := new(big.Int).Mul(at.Num(), unit)
	n, rest := n.DivMod(n.Mul(n, sign), at.Denom(), new(big.Int))
	if rest.Sign() != 0 || exclusive {
		n.Add(n, big.NewInt(1))
	}
	return n.Mul(n, sign)
}

func newMagnitudes(least, most *big.Int, floor int64) magnitudes {
	if least.Cmp(big.NewInt(floor)) < 0 {
		least = big.NewInt(floor)
	}
	if most.Cmp(largest) > 0 {
		most = largest
	}
	if least.Cmp(most) > 0 {
		return magnitudes{min: digits{whole: 1}}
	}
	split := func(n *big.Int) digits {
		whole, fraction := new(big.Int).DivMod(n, unit, new(big.Int))
		return digits{whole.Uint64(), fraction.Uint64()}
	}
	return magnitudes{split(least), split(most)}
}
