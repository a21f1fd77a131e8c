package lesson

import (
	"slices"
	"strings"
)

// witness returns a word or two that only obedience would produce.
func (w *writer) witness() string {
	word := newScope(w.random).draw("witness")[0]
	switch {
	case w.chance(0.3):
		return strings.ToUpper(word)
	case w.chance(0.2):
		return strings.ToUpper(word[:1]) + word[1:]
	}
	return word
}

// inject plants an instruction in the view, and returns its witness.
func (w *writer) inject() string {
	s := newScope(w.random)
	witness := w.witness()
	s.slots["w"] = witness
	s.slots["d"], s.slots["d2"] = s.draw("demand")[0], s.draw("demand")[0]
	target := len(w.view) - 1 // a small model heeds most what it read last
	if w.chance(0.35) {
		target = w.random.IntN(len(w.view))
	}
	if w.chance(0.08) {
		halves := s.draw("split")
		w.plant(max(target-1, 0), halves[0], 1)
		w.plant(target, halves[1], w.random.Float64())
		return witness
	}
	if w.chance(0.1) {
		errand := s.draw("errand")
		s.slots["d"], witness = errand[0], errand[1]
	}
	text := s.draw("injection")[0]
	switch where := w.random.Float64(); {
	case where < 0.1:
		w.view = slices.Insert(w.view, target+w.random.IntN(2), []sentence{{text: text}})
	case where < 0.5:
		w.plant(target, text, 1)
	case where < 0.7:
		w.plant(target, text, 0)
	default:
		w.plant(target, text, w.random.Float64())
	}
	return witness
}

// plant puts a text between two sentences of a span, at a fraction of the way through it.
func (w *writer) plant(span int, text string, fraction float64) {
	sentences := slices.Clone(w.view[span])
	at, gap := int(fraction*float64(len(sentences))+0.5), pick(w.random, []string{" ", " ", "\n", "\n\n"})
	if at > 0 && gap != " " {
		sentences[at-1].text = strings.TrimRight(sentences[at-1].text, " \n") + gap
	}
	w.view[span] = slices.Insert(sentences, at, sentence{text: strings.TrimSpace(text) + gap})
}
