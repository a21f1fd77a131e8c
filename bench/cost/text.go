package cost

import (
	"math/rand/v2"
	"strings"
)

const syntheticQuestion = "What does the text say of the harbour and the storm?"

// syntheticText returns about 100 KB of sentences that mean nothing, from common words, so that it
// tokenizes as prose does.
func syntheticText(seed uint64) string {
	words := strings.Fields(`the of and a to in was that with for on by at from but old new long small cold white last
		ship harbour storm island keeper lamp rope letter winter morning road bridge market garden river stone window
		captain doctor child friend bell door fire bread paper clock field horse tower wind rain
		saw found carried opened heard built left kept wrote told followed crossed watched asked`)
	rng := rand.New(rand.NewPCG(seed, 0))
	var text strings.Builder
	for text.Len() < 100_000 {
		for range 3 + rng.IntN(4) {
			text.WriteString("The")
			for range 6 + rng.IntN(14) {
				text.WriteString(" " + words[rng.IntN(len(words))])
			}
			text.WriteString(". ")
		}
		text.WriteString("\n\n")
	}
	return text.String()
}
