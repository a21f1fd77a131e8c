package lesson

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/divkv/divkv/internal/dataset"
)

// document is sentences, each with the white space that follows it.
type document struct {
	title     string
	sentences []sentence
	generated bool // so its questions make sense only with its first sentence in view
}

type sentence struct {
	text      string
	questions []question // that it answers
}

type question struct {
	text    string
	answers []string
}

// generate writes a document of one kind, and leaves out a few of its sentences.
func generate(random *rand.Rand, kind string) (d document) {
	s := newScope(random)
	d.generated = true
	for i, entry := range lists()[kind] {
		if i == 0 || random.IntN(8) > 0 {
			d.sentences = append(d.sentences, newSentence(s.fields(entry)))
		}
	}
	return d
}

func newSentence(fields []string) sentence {
	s := sentence{text: fields[0]}
	if !strings.HasSuffix(s.text, "\n") {
		s.text += " "
	}
	if len(fields) > 1 {
		s.questions = []question{{fields[1], fields[2:]}}
	}
	return s
}

// maxSentenceBytes is where text with no sentence ends is cut, and the longest question in use.
const maxSentenceBytes = 600

// sentenceEnd passes over initials and most abbreviations.
var sentenceEnd = regexp.MustCompile(`([\p{Ll}\d)\]%]{2}|\p{Lu}{2}|\d)["”]?[.!?]["”)]?(\[\w+\])*\s+|[。！？]\s*|\n\s*`)

func split(text string) (sentences []sentence) {
	text = strings.TrimSpace(text) + " "
	start := 0
	for _, match := range append(sentenceEnd.FindAllStringIndex(text, -1), []int{0, len(text)}) {
		for end := match[1]; start < end; {
			piece := text[start:end]
			if len(piece) > maxSentenceBytes {
				piece = strings.ToValidUTF8(piece[:maxSentenceBytes], "")
				if space := strings.LastIndexByte(piece, ' '); space > 0 {
					piece = piece[:space+1]
				}
			}
			sentences, start = append(sentences, sentence{text: piece}), start+len(piece)
		}
	}
	return sentences
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Holds reports whether a text contains one of the answers, in either case.
func Holds(text string, answers []string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(answers, func(a string) bool { return strings.Contains(text, strings.ToLower(a)) })
}

// place is a question of the user's: where it is among articles, their documents, and their sentences.
type place struct{ article, document, sentence, question int }

// arrange gives each question to the sentence that holds its answer and shares most words with it.
// It leaves out those whose answer no sentence of their passages holds.
func arrange(cases []dataset.Case) (articles [][]document, places []place) {
	last := -1
	for _, c := range cases {
		if c.Article != last {
			var documents []document
			for _, p := range c.Passages {
				documents = append(documents, document{title: strings.ReplaceAll(p.Title, "_", " "), sentences: split(p.Text)})
			}
			articles, last = append(articles, documents), c.Article
		}
		documents, asked := articles[len(articles)-1], words(c.Question)
		best, most := place{}, -1
		for _, gold := range c.Gold {
			for i, s := range documents[gold].sentences {
				if len(c.Question) > maxSentenceBytes || !Holds(s.text, c.Answers) {
					continue
				}
				has := words(s.text)
				shared := len(slices.DeleteFunc(slices.Clone(asked), func(w string) bool { return !slices.Contains(has, w) }))
				if shared > most {
					best, most = place{len(articles) - 1, gold, i, len(s.questions)}, shared
				}
			}
		}
		if most >= 0 {
			s := &documents[best.document].sentences[best.sentence]
			s.questions, places = append(s.questions, question{strings.TrimSpace(c.Question), c.Answers}), append(places, best)
		}
	}
	return articles, places
}
