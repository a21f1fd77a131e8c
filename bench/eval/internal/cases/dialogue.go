package cases

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Turn is a message of a conversation. One that asks for a fact has its answer.
type Turn struct {
	Question
	// Early is set if the fact was planted half the conversation ago, and not two turns ago.
	Early bool
	// Reply is a right one, for a turn that is not generated.
	Reply string
}

func fact(seed uint64, index int) (statement string, q Question) {
	rng := Random(seed, "fact", index)
	forms := [][3]string{
		{"My friend %s has moved to %s.", "Where has my friend %s moved to?", fillerName(rng)},
		{"The locker number of my colleague %s is %s.", "What is the locker number of my colleague %s?", code(rng)},
		{"My cousin %s has a dog called %s.", "What is the dog of my cousin %s called?",
			Pick(rng, strings.Fields("Biscuit Comet Domino Fudge Juniper Marble Pickle Rocket Tango Waffle"))},
		{"My neighbour %s sells %s for a living.", "What does my neighbour %s sell?", Pick(rng, products)},
		{"The birthday of my teacher %s is in %s.", "In which month is the birthday of my teacher %s?", Pick(rng, months)},
	}
	f, who := forms[index%len(forms)], person(index)
	return fmt.Sprintf(f[0], who, f[2]), Question{fmt.Sprintf(f[1], who), []string{f[2]}}
}

// Conversation repeats four turns, so that any stretch has the same mix: two facts, small talk and a
// question. In its first half that asks for the fact just given, and in the second for one from the
// first half that has not come up since. It has at most 2×Names turns.
func Conversation(seed uint64, turns int) (all []Turn) {
	topics := strings.Fields("gardening chess cycling baking astronomy knitting rowing photography camping painting juggling birdwatching skating")
	talk := []string{"Give me one tip about %s.", "Is %s hard to learn?", "What do people like about %s?",
		"What does a beginner need for %s?"}
	half := (turns/4 + 1) / 2
	for cycle := 0; len(all) < turns; cycle++ {
		kept, _ := fact(seed, 2*cycle)
		passing, q := fact(seed, 2*cycle+1)
		if cycle >= half {
			_, q = fact(seed, 2*(cycle-half))
		}
		chat := fmt.Sprintf(talk[cycle%len(talk)], topics[cycle%len(topics)])
		all = append(all, Turn{Question: Question{Text: kept}, Reply: "I will remember that."},
			Turn{Question: Question{Text: passing}, Reply: "Good to know."},
			Turn{Question: Question{Text: chat}, Reply: "With " + topics[cycle%len(topics)] + ", patience matters most."}, Turn{q,
				cycle >= half, "It is " + q.Answers[0] + "."})
	}
	return all[:turns]
}

// FollowUp is a question that names nobody, after a turn that does.
type FollowUp struct {
	Documents    []string
	First, Reply string
	Question
}

// NewFollowUp returns three lives of people of one sex, so that only the first turn says who is meant.
func NewFollowUp(rng *rand.Rand, index int) (f FollowUp) {
	first, meant := rng.IntN(Names), rng.IntN(3)
	for i := range 3 {
		who, pronoun := person(first+2*i), []string{"she", "he"}[first%2]
		born, died, made, spouse := fillerName(rng), strconv.Itoa(1870+20*i+rng.IntN(20)), products[(first+i)%len(products)], person(first+2*i+101)
		f.Documents = append(f.Documents, fmt.Sprintf("%s was born in %s, and grew rich by selling %s. Late in life %s married %s. %s died in %s.", who, born, made, pronoun, spouse, who, died))
		if i == meant {
			f.First, f.Reply = "Where was "+who+" born?", who+" was born in "+born+"."
			f.Question = []Question{
				{"And when did " + pronoun + " die?", []string{died}}, {"What did " + pronoun + " sell?", []string{made}},
				{"And whom did " + pronoun + " marry?", []string{spouse}},
			}[index%3]
		}
	}
	return f
}
