package neon

import "fmt"

// Arithmetic on float32s.
var (
	FADD    = three(0x4e20d400, "fadd v%d.4s, v%d.4s, v%d.4s")
	FADDP   = three(0x6e20d400, "faddp v%d.4s, v%d.4s, v%d.4s") // of neighbouring lanes
	FSUB    = three(0x4ea0d400, "fsub v%d.4s, v%d.4s, v%d.4s")
	FMUL    = three(0x6e20dc00, "fmul v%d.4s, v%d.4s, v%d.4s")
	FDIV    = three(0x6e20fc00, "fdiv v%d.4s, v%d.4s, v%d.4s")
	FMLA    = three(0x4e20cc00, "fmla v%d.4s, v%d.4s, v%d.4s") // d += n·m, rounded once
	FMAX    = three(0x4e20f400, "fmax v%d.4s, v%d.4s, v%d.4s") // keeps NaN
	FMIN    = three(0x4ea0f400, "fmin v%d.4s, v%d.4s, v%d.4s")
	FMAXNM  = three(0x4e20c400, "fmaxnm v%d.4s, v%d.4s, v%d.4s") // passes over NaN
	FMAXNMP = three(0x6e20c400, "fmaxnmp v%d.4s, v%d.4s, v%d.4s")
	FCMEQ   = three(0x4e20e400, "fcmeq v%d.4s, v%d.4s, v%d.4s")
	FCMGE   = three(0x6e20e400, "fcmge v%d.4s, v%d.4s, v%d.4s")
	FABS    = two(0x4ea0f800, "fabs v%d.4s, v%d.4s")
	FRINTM  = two(0x4e219800, "frintm v%d.4s, v%d.4s") // rounds down

	FMULLane = byLane(0x4f809000, "fmul v%d.4s, v%d.4s, v%d.s[%d]")
	FMLALane = byLane(0x4f801000, "fmla v%d.4s, v%d.4s, v%d.s[%d]")
)

// Conversions. A 2 in a name stands for the upper half of the narrower operand.
var (
	SCVTF   = two(0x4e21d800, "scvtf v%d.4s, v%d.4s")
	FCVTNS  = two(0x4e21a800, "fcvtns v%d.4s, v%d.4s") // halves go to the even integer
	FCVTAS  = two(0x4e21c800, "fcvtas v%d.4s, v%d.4s") // halves go away from zero
	FCVTL   = two(0x0e217800, "fcvtl v%d.4s, v%d.4h")
	FCVTL2  = two(0x4e217800, "fcvtl2 v%d.4s, v%d.8h")
	FCVTN   = two(0x0e216800, "fcvtn v%d.4h, v%d.4s")
	SHLL    = two(0x2e613800, "shll v%d.4s, v%d.4h, #16") // widens bfloat16s
	SHLL2   = two(0x6e613800, "shll2 v%d.4s, v%d.8h, #16")
	SXTL8H  = two(0x0f08a400, "sxtl v%d.8h, v%d.8b")
	SXTL28H = two(0x4f08a400, "sxtl2 v%d.8h, v%d.16b")
	SXTL4S  = two(0x0f10a400, "sxtl v%d.4s, v%d.4h")
	SXTL24S = two(0x4f10a400, "sxtl2 v%d.4s, v%d.8h")
)

// Arithmetic on integers and bits.
var (
	ADD      = three(0x4ea08400, "add v%d.4s, v%d.4s, v%d.4s")
	ADDP     = three(0x4ea0bc00, "addp v%d.4s, v%d.4s, v%d.4s")
	NEG      = two(0x6ea0b800, "neg v%d.4s, v%d.4s")
	MUL      = three(0x4ea09c00, "mul v%d.4s, v%d.4s, v%d.4s")
	UMAX     = three(0x6ea06400, "umax v%d.4s, v%d.4s, v%d.4s")
	UMAXV    = two(0x6eb0a800, "umaxv s%d, v%d.4s")
	SMULL    = three(0x0e20c000, "smull v%d.8h, v%d.8b, v%d.8b")
	SMULL2   = three(0x4e20c000, "smull2 v%d.8h, v%d.16b, v%d.16b")
	SMLAL    = three(0x0e208000, "smlal v%d.8h, v%d.8b, v%d.8b")
	SMLAL2   = three(0x4e208000, "smlal2 v%d.8h, v%d.16b, v%d.16b")
	SADDLP8H = two(0x4e202800, "saddlp v%d.8h, v%d.16b") // widening sums of neighbours
	SADDLP4S = two(0x4e602800, "saddlp v%d.4s, v%d.8h")
	SADALP   = two(0x4e606800, "sadalp v%d.4s, v%d.8h") // adds those to d
	USHL     = three(0x6ea04400, "ushl v%d.4s, v%d.4s, v%d.4s")
	AND      = three(0x4e201c00, "and v%d.16b, v%d.16b, v%d.16b")
	BIC      = three(0x4e601c00, "bic v%d.16b, v%d.16b, v%d.16b") // n &^ m
	ORR      = three(0x4ea01c00, "orr v%d.16b, v%d.16b, v%d.16b")
	BIT      = three(0x6ea01c00, "bit v%d.16b, v%d.16b, v%d.16b") // d takes the bits of n where m has ones
)

// Permutations. ZIP interleaves the lower or upper halves of n and m, and UZP1 takes their even elements.
var (
	ZIP14S  = three(0x4e803800, "zip1 v%d.4s, v%d.4s, v%d.4s")
	ZIP24S  = three(0x4e807800, "zip2 v%d.4s, v%d.4s, v%d.4s")
	ZIP12D  = three(0x4ec03800, "zip1 v%d.2d, v%d.2d, v%d.2d")
	ZIP22D  = three(0x4ec07800, "zip2 v%d.2d, v%d.2d, v%d.2d")
	UZP18H  = three(0x4e401800, "uzp1 v%d.8h, v%d.8h, v%d.8h")
	UZP116B = three(0x4e001800, "uzp1 v%d.16b, v%d.16b, v%d.16b")
	TBL     = three(0x4e000000, "tbl v%d.16b, {v%d.16b}, v%d.16b")
)

// The extensions. A matrix instruction takes each half of n and of m as a row, and adds the product of
// row i of n and row j of m to lane 2i+j of d.
var (
	SDOTLane = byLane(0x4f80e000, "sdot v%d.4s, v%d.16b, v%d.4b[%d]")
	SMMLA    = three(0x4e80a400, "smmla v%d.4s, v%d.16b, v%d.16b")
	BFMMLA   = three(0x6e40ec00, "bfmmla v%d.4s, v%d.8h, v%d.8h")
	BFCVTN   = two(0x0ea16800, "bfcvtn v%d.4h, v%d.4s")
	BFCVTN2  = two(0x4ea16800, "bfcvtn2 v%d.8h, v%d.4s")
)

// Zero clears vectors.
func Zero(vs ...V) {
	for _, v := range vs {
		word(0x6f00e400|int(v), "movi v%d.2d, #0", v)
	}
}

// MOV copies n to d.
func MOV(d, n V) { ORR(d, n, n) }

// DUP copies one lane of n to every lane of d.
func DUP(d, n V, lane int) {
	word(0x4e040400|lane<<19|int(n)<<5|int(d), "dup v%d.4s, v%d.s[%d]", d, n, lane)
}

// Broadcast copies the low 32 bits of r to every lane of d.
func Broadcast(d V, r R) { emit("VDUP R%d, V%d.S4", r, d) }

// ShiftBytes sets d to n with each byte moved left, or right if by is negative.
func ShiftBytes(d, n V, by int) { shift(d, n, by, 8, "16b") }

// ShiftLanes does so with each 32 bits.
func ShiftLanes(d, n V, by int) { shift(d, n, by, 32, "4s") }

func shift(d, n V, by, size int, arrangement string) {
	switch {
	case by > 0:
		word(0x4f005400|(size+by)<<16|int(n)<<5|int(d), "shl v%d.%s, v%d.%[2]s, #%[4]d", d, arrangement, n, by)
	case by < 0:
		word(0x6f000400|(2*size+by)<<16|int(n)<<5|int(d), "ushr v%d.%s, v%d.%[2]s, #%[4]d", d, arrangement, n, -by)
	case d != n:
		MOV(d, n)
	}
}

func two(opcode int, text string) func(d, n V) {
	return func(d, n V) { word(opcode|int(n)<<5|int(d), text, d, n) }
}

func three(opcode int, text string) func(d, n, m V) {
	return func(d, n, m V) { word(opcode|int(m)<<16|int(n)<<5|int(d), text, d, n, m) }
}

// byLane is for an instruction that takes one lane of m for every lane of n.
func byLane(opcode int, text string) func(d, n, m V, lane int) {
	return func(d, n, m V, lane int) {
		word(opcode|lane%2<<21|int(m)<<16|lane/2<<11|int(n)<<5|int(d), text, d, n, m, lane)
	}
}

func word(bits int, text string, operands ...any) {
	emit("WORD $%#08x // %s", bits, fmt.Sprintf(text, operands...))
}
