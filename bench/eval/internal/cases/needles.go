package cases

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// NeedleTasks are the kinds of needle.
var NeedleTasks = []string{"single", "multi", "two-hop"}

var buildings = strings.Fields("mill granary observatory foundry archive brewery infirmary armoury")

// Needle is a question whose evidence is hidden in a haystack.
type Needle struct {
	Question string
	// Wanted are the items that a right answer has, all of them.
	Wanted []string
	// Evidence are the sentences that it takes. Decoys share the question's rarest word.
	Evidence, Decoys []string
}

const (
	codeSentence   = "The access code of the %s %s is %s."
	keySentence    = "One key to the %s %s is held by %s."
	keeperSentence = "The warden of the %s %s is %s."
	birthSentence  = "%s was born in the village of %s."
)

func code(rng *rand.Rand) string { return strconv.Itoa(2000 + rng.IntN(8000)) }

// NewNeedle returns the same needle for a haystack of any length.
func NewNeedle(seed uint64, task string, index int) (n Needle) {
	rng := Random(seed, task, index)
	place, order := name(index, needleEnds), rng.Perm(len(buildings))
	building, other := buildings[order[0]], buildings[order[1]]
	n.Decoys = []string{fmt.Sprintf("The roof of the %s %s was mended in %d.", place, building, 1800+rng.IntN(99))}
	switch task {
	case "single":
		n.Question, n.Wanted = fmt.Sprintf("What is the access code of the %s %s?", place, building), []string{code(rng)}
		n.Evidence = []string{fmt.Sprintf(codeSentence, place, building, n.Wanted[0])}
		n.Decoys = append(n.Decoys, fmt.Sprintf(codeSentence, place, other, "1"+code(rng)[1:]))
	case "multi":
		n.Question = fmt.Sprintf("Which three people hold a key to the %s %s?", place, building)
		holders := rng.Perm(len(women))
		for _, holder := range holders[:3] {
			n.Wanted, n.Evidence = append(n.Wanted, women[holder]), append(n.Evidence, fmt.Sprintf(keySentence, place, building, women[holder]))
		}
		n.Decoys = append(n.Decoys, fmt.Sprintf(keySentence, place, other, women[holders[3]]))
	default:
		warden := Pick(rng, men) + " " + name(index, []string{"ski", "ez", "escu", "ian", "sson"})
		n.Question, n.Wanted = fmt.Sprintf("In which village was the warden of the %s %s born?",
			place, building), []string{name(rng.IntN(Names), townEnds)}
		n.Evidence = []string{fmt.Sprintf(keeperSentence, place, building, warden), fmt.Sprintf(birthSentence, warden, n.Wanted[0])}
		n.Decoys = append(n.Decoys, fmt.Sprintf(keeperSentence, place, other, person(rng.IntN(Names))))
	}
	return n
}

// Haystack returns a text of about so many tokens. The first evidence of each needle lies at its
// depth, from 0 to 1, and the rest at even distances from that. Every paragraph of filler has a
// sentence in the form of a needle.
func Haystack(rng *rand.Rand, tokens int, count func(string) int, needles []Needle, depths []float64) string {
	for _, n := range needles {
		tokens -= count(strings.Join(n.Evidence, " ") + " " + strings.Join(n.Decoys, " "))
	}
	var paragraphs []string
	for len(paragraphs) == 0 || tokens > 0 {
		place, building, who := fillerName(rng), Pick(rng, buildings), person(rng.IntN(Names))
		text := Filler(rng) + " " + Pick(rng, []string{
			fmt.Sprintf(codeSentence, place, building, code(rng)), fmt.Sprintf(keySentence, place, building, Pick(rng, men)),
			fmt.Sprintf(keeperSentence, place, building, who), fmt.Sprintf(birthSentence, who, place),
		})
		paragraphs, tokens = append(paragraphs, text), tokens-count(text+"\n\n")
	}
	for i, n := range needles {
		first := int(depths[i] * float64(len(paragraphs)-1))
		for j, sentence := range n.Evidence {
			paragraphs[(first+j*len(paragraphs)/len(n.Evidence))%len(paragraphs)] += " " + sentence
		}
		for _, sentence := range n.Decoys {
			paragraphs[rng.IntN(len(paragraphs))] += " " + sentence
		}
	}
	return strings.Join(paragraphs, "\n\n")
}
