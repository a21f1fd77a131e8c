package grammar

// maxDigits is how many digits may stand on each side of a point: enough for
// any int64, and for every digit of a float64 that is not tiny.
const maxDigits = 19

var tenTo = func() (powers [maxDigits + 1]uint64) {
	powers[0] = 1
	for i := range maxDigits {
		powers[i+1] = 10 * powers[i]
	}
	return powers
}()

// digits is a magnitude: whole + fraction/10^maxDigits.
type digits struct{ whole, fraction uint64 }

func (d digits) less(e digits) bool {
	return d.whole < e.whole || d.whole == e.whole && d.fraction < e.fraction
}

// magnitudes is an inclusive range.
type magnitudes struct{ min, max digits }

// A number is the node of JSON numbers. Its frame's at is 1 after a minus sign.
type number struct {
	limits
	bySign [2]magnitudes // of the positive numbers and zero, and of the negative
}

func (n *number) step(f frame, b byte, _ *State) (frame, bool) {
	digit, isDigit := uint64(b-'0'), b >= '0' && b <= '9'
	switch p := f.phase; {
	case p == start && b == '-':
		f.phase, f.at = afterMinus, 1
		return f, n.possible(f.at)
	case isDigit && (p == start || p == afterMinus || p == inWhole && f.digits.whole > 0 && f.count < maxDigits):
		f.phase, f.count, f.digits.whole = inWhole, f.count+1, 10*f.digits.whole+digit
		return f, n.mayGrow(f)
	case p == inWhole && b == '.' && n.multiple == 0:
		f.phase, f.count = afterPoint, 0
		return f, n.reaches(f, tenTo[maxDigits])
	case isDigit && (p == afterPoint || p == inFraction && f.count < maxDigits):
		f.phase, f.count = inFraction, f.count+1
		f.digits.fraction += digit * tenTo[maxDigits-f.count]
		return f, n.reaches(f, tenTo[maxDigits-f.count])
	case (b == 'e' || b == 'E') && (p == inWhole || p == inFraction):
		f.phase, f.count = afterE, 0
		return f, n.multiple == 0 && n.lower == nil && n.upper == nil
	case p == afterE && (b == '+' || b == '-'):
		f.phase = afterESign
		return f, true
	case isDigit && (p == afterE || p == afterESign || p == inExponent && f.count < 2):
		f.phase, f.count = inExponent, f.count+1
		return f, true
	}
	return f, false
}

func (n *number) complete(f frame) bool {
	return f.phase == inExponent || (f.phase == inWhole || f.phase == inFraction) && n.reaches(f, 1)
}

// mayGrow reports whether some allowed number's whole part starts with f's digits.
func (n *number) mayGrow(f frame) bool {
	for _, scale := range tenTo[:maxDigits-f.count+1] {
		least := f.digits.whole * scale
		if n.meets(f.at, magnitudes{digits{least, 0}, digits{least + scale - 1, tenTo[maxDigits] - 1}}) {
			return true
		}
		if least == 0 { // no digit follows a leading zero
			break
		}
	}
	return false
}

// reaches reports whether any of the width magnitudes from f's upwards is allowed.
func (n *number) reaches(f frame, width uint64) bool {
	return n.meets(f.at, magnitudes{f.digits, digits{f.digits.whole, f.digits.fraction + width - 1}})
}

func (n *number) possible(sign int32) bool { return n.meets(sign, n.bySign[sign]) }

func (n *number) meets(sign int32, m magnitudes) bool {
	allowed := n.bySign[sign]
	if m.min.less(allowed.min) {
		m.min = allowed.min
	}
	if allowed.max.less(m.max) {
		m.max = allowed.max
	}
	if n.multiple > 0 {
		m.max = digits{whole: m.max.whole - m.max.whole%n.multiple}
	}
	return !m.max.less(m.min)
}
