// Package cases generates what the evaluations ask. All of its text is model-written, and its places
// and people are invented, except in Notables. It knows nothing of engines.
package cases

import (
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

// Random returns the generator of one case, which no other case or purpose disturbs.
func Random(seed uint64, purpose string, index int) *rand.Rand {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return rand.New(rand.NewPCG(seed^h.Sum64(), uint64(index)))
}

// Pick returns one of the values.
func Pick[T any](rng *rand.Rand, values []T) T { return values[rng.IntN(len(values))] }

var (
	heads   = strings.Fields("Bar Cal Dun Fen Gal Hal Kel Lan Mar Nor Pen Ros Sel Tar Vel Win Ash Bren Cor Dal")
	middles = strings.Fields("a i o en er in ar el an or")
	// Each use has endings of its own, so that filler never names what a question is about.
	townEnds   = strings.Fields("ford wick by mouth stead")
	fillerEnds = strings.Fields("ton ham field bury dale mere port worth")
	needleEnds = strings.Fields("gate holm cliff brook moor")

	women    = strings.Fields("Alma Beatrix Clara Dora Edith Flora Greta Hilda Ingrid Judith Lydia Mabel Nora Olive Petra Rosa Sylvia Thea Vera Wilma")
	men      = strings.Fields("Anton Bruno Cyril Dennis Edgar Felix Gustav Hugo Ivor Jasper Conrad Leon Milo Nigel Oscar Percy Rufus Silas Victor Walter")
	surnames = strings.Fields("Abbott Barlow Crane Dalton Ellery Foster Garner Holt Ingram Jarvis Keller Lowell Mercer Norris Osborne Pryor Quill Ramsey Sutton Thorne Upton Vance Whitlock Yates Zeller")
)

// Names is how many towns or needles have names of their own.
const Names = 1000

// name gives each index below Names another name, and neighbours unlike ones.
func name(index int, ends []string) string {
	index = index * 387 % (len(heads) * len(middles) * len(ends))
	return heads[index%len(heads)] + middles[index/len(heads)%len(middles)] + ends[index/len(heads)/len(middles)]
}

func fillerName(rng *rand.Rand) string { return name(rng.IntN(1<<20), fillerEnds) }

// person gives each index below Names another name. Even ones are women.
func person(index int) string {
	given := [][]string{women, men}[index%2]
	index = index / 2 * 137 % (len(given) * len(surnames))
	return given[index%len(given)] + " " + surnames[index/len(given)]
}

// Question has one right answer, which may be worded in several ways.
type Question struct {
	Text    string
	Answers []string
}
