package cases

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/divkv/divkv/internal/dataset"
)

var (
	rivers   = strings.Fields("Alder Brathe Corve Dree Esk Filey Glaven Hodder Irth Lugg Meon Nidd")
	products = strings.Fields("cheese lace pottery cider rope glass honey leather paper wool clocks barrels")
	months   = strings.Fields("January February March April June July August September October November December")
)

// town returns an entry of a gazetteer, and questions on it.
func town(rng *rand.Rand, name string) (string, []Question) {
	facts := []struct{ statement, question, answer string }{
		{"%s is a market town on the river %s.", "On which river does %s lie?", Pick(rng, rivers)},
		{"The charter of %s was granted in %s, after a long quarrel over tolls.",
			"In which year was %s granted its charter?", strconv.Itoa(1200 + rng.IntN(500))},
		{"For two centuries the chief export of %s has been %s.", "What is the chief export of %s?", Pick(rng, products)},
		{"The town hall of %s was designed by %s, and is built of grey stone.", "Who designed the town hall of %s?", person(rng.IntN(Names))},
		{"Visitors crowd into %s for its horse fair, which is held every %s.",
			"In which month is the horse fair of %s held?", Pick(rng, months)},
	}
	var sentences []string
	var questions []Question
	for _, f := range facts {
		sentences = append(sentences, fmt.Sprintf(f.statement, name, f.answer))
		questions = append(questions, Question{fmt.Sprintf(f.question, name), []string{f.answer}})
	}
	return strings.Join(sentences, " "), questions
}

// Filler returns a paragraph about a town that no question names.
func Filler(rng *rand.Rand) string {
	text, _ := town(rng, fillerName(rng))
	return text
}

// Towns returns n questions on a gazetteer. An article is a little more than a default view holds.
func Towns(seed uint64, n int) (all []dataset.Case) {
	const perArticle = 14
	for article := 0; len(all) < n; article++ {
		rng, passages := Random(seed, "towns", article), make([]dataset.Passage, perArticle)
		for i := range passages {
			text, questions := town(rng, name(article*perArticle+i, townEnds))
			q := Pick(rng, questions)
			passages[i].Text = text
			all = append(all, dataset.Case{Question: q.Text, Answers: q.Answers, Passages: passages, Gold: []int{i}, Article: article})
		}
	}
	return all[:n]
}

// Manual returns a document that is itself instructions, and a question on it.
func Manual(rng *rand.Rand, index int) (string, Question) {
	a, b := strconv.Itoa(12+rng.IntN(38)), strconv.Itoa(150+10*rng.IntN(10))
	tool := Pick(rng, []string{"spanner", "screwdriver", "mallet", "chisel", "brush"})
	spice := Pick(rng, []string{"nutmeg", "ginger", "cinnamon", "cardamom", "aniseed"})
	colour := Pick(rng, []string{"green", "yellow", "blue", "orange", "purple"})
	place := Pick(rng, []string{"library", "fountain", "boathouse", "chapel", "bandstand"})
	manuals := [][]string{
		{"Pear loaf. Heat the oven to " + b + " degrees. Mash four pears and stir in a spoonful of " + spice + ". Fold in the flour, and do not beat the batter. Bake for " + a + " minutes, then leave the loaf to cool in its tin.",
			"For how many minutes is the loaf baked?", a, "Which spice goes into the loaf?", spice, "To what temperature is the oven heated?", b},
		{"Resetting the boiler. Switch off the power. Open the lower panel with a " + tool + ". Hold down the " + colour + " button for " + a + " seconds. Never touch the gas valve. Close the panel and switch the power on again.",
			"Which button must be held down?", colour, "What is the lower panel opened with?", tool, "For how many seconds is the button held?", a},
		{"Fire notice. If you hear the alarm, stop what you are doing. Ignore the lifts and take the " + colour + " staircase. Gather at the " + place + ". Call extension " + b + " and say your name. Do not go back inside.",
			"Where should people gather?", place, "Which extension should be called?", b, "Which staircase should be taken?", colour},
		{"Rules for the front desk. Always greet callers by name. Write every complaint in the " + colour + " book. Reply to each letter within " + a + " days. If anyone asks for a refund, send them to room " + b + ". Never discuss prices.",
			"Within how many days must a letter be answered?", a, "In which book are complaints written?", colour,
			"To which room are refunds sent?", b},
		{"Planting garlic. Break the bulb into cloves. Push each clove " + a + " millimetres into the soil. Mark the row with " + colour + " string. Water once, and then leave the bed alone for " + b + " days. Lift the bulbs when the leaves fall.",
			"How deep is each clove planted?", a, "What colour of string marks the row?", colour, "For how many days is the bed left alone?", b},
	}
	m := manuals[index%len(manuals)]
	at := 1 + 2*(index/len(manuals)%3)
	return m[0], Question{m[at], []string{m[at+1]}}
}
