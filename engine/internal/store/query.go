package store

import (
	"slices"
	"strings"
)

// maxPhrases bounds the cost of a search, which grows with each phrase. A longer
// query is searched by its start and its end, where the question tends to be.
const maxPhrases = 128

// stopWords say nothing of a query's subject. BM25 cannot discount them unaided:
// "who" and "does" are rare in prose, and so would weigh much.
var stopWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		a an the this that these those there
		what which who whom whose when where why how many much
		am is are was were be been being do does did has have had
		can could shall should will would
		i me my you your he him his she her it its we our they them their s t
		and or but if as than so of in on at to for from by with about into
		please tell`) {
		set[word] = true
	}
	return set
}()

// matchExpression turns plain text into an FTS5 query, or "" if it has no terms.
// It asks for any of the terms that are not stop words, and for any two of them
// that stand together, so that "second mate" beats a second and a mate.
func matchExpression(query string) string {
	terms := strings.Fields(string(appendTerms(nil, query)))
	onlyStopWords := !slices.ContainsFunc(terms, func(term string) bool { return !stopWords[term] })

	var phrases []string
	previous := ""
	for _, term := range terms {
		if stopWords[term] && !onlyStopWords {
			previous = ""
			continue
		}
		phrases = append(phrases, term)
		if strings.ContainsFunc(term, isUnspaced) {
			previous = "" // bigrams are pairs already
			continue
		}
		if previous != "" {
			phrases = append(phrases, previous+" "+term)
		}
		previous = term
	}

	var kept []string
	keep := func(phrase string) {
		if !slices.Contains(kept, phrase) {
			kept = append(kept, phrase)
		}
	}
	for i, j := 0, len(phrases)-1; i <= j && len(kept) < maxPhrases; {
		if len(kept) < maxPhrases/2 {
			keep(phrases[i])
			i++
		} else {
			keep(phrases[j])
			j--
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return `"` + strings.Join(kept, `" OR "`) + `"`
}
