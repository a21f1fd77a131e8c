package tokenizer

import (
	"fmt"
	"unicode/utf8"

	"github.com/pkoukk/tiktoken-go"
)

// maxShortWord is the most bytes that tiktoken is given: it is quadratic in a word's length.
const maxShortWord = 256

// wordEncoder encodes the words that a splitter cuts, in a byte-level vocabulary.
//
// tiktoken knows no merge list: it joins any two neighbours that spell a token, lowest rank
// first. That equals the list exactly if it is given only the tokens that the list builds from
// their own bytes, each ranked by the merge that completes it, because a token forms inside a
// word by the same steps as it does alone.
type wordEncoder struct {
	bpe    *tiktoken.Tiktoken
	ranks  map[string]int   // a byte's value, or 256 + the place of a merge in the list
	idOf   []int32          // by rank
	whole  map[string]int32 // under ignore_merges, the tokens that no merge builds
	merges *mergeTable
}

func newWordEncoder(tokens *tokenTable, plain []int32, merges *mergeTable, wholeWords bool) (*wordEncoder, error) {
	e := &wordEncoder{
		ranks:  make(map[string]int, len(plain)),
		idOf:   append(merges.ofByte[:256:256], merges.result...),
		whole:  map[string]int32{},
		merges: merges,
	}
	// tiktoken keeps the map that it is given, so it is filled afterwards. Given a full one, it
	// would also build and sort tables for decoding, which are never used here.
	core, err := tiktoken.NewCoreBPE(e.ranks, nil, `(?s).+`)
	if err != nil {
		return nil, fmt.Errorf("tiktoken refuses its ranks: %w", err)
	}
	e.bpe = tiktoken.NewTiktoken(core, nil, nil)

	all := string(tokens.bytes)
	var scratch merger
	var parts []int32
	completions := merges.completions(tokens.size())
	for _, id := range plain {
		token, last := all[tokens.ends[id]:tokens.ends[id+1]], completions[id]
		if last == unknown {
			if parts, last = scratch.merge(parts[:0], token, merges); len(parts) != 1 || parts[0] != id {
				last = none
			}
		}
		switch {
		case len(token) == 1:
			e.ranks[token] = int(token[0])
		case last != none:
			e.ranks[token] = 256 + int(last)
		case wholeWords:
			e.whole[token] = id
		}
	}
	return e, nil
}

func (e *wordEncoder) append(ids []int32, word string, scratch *merger) []int32 {
	if rank, ok := e.ranks[word]; ok {
		return append(ids, e.idOf[rank])
	}
	if id, ok := e.whole[word]; ok {
		return append(ids, id)
	}
	if e.suitsTiktoken(word) {
		for _, rank := range e.bpe.EncodeOrdinary(word) {
			ids = append(ids, e.idOf[rank])
		}
		return ids
	}
	return scratch.append(ids, word, e.merges)
}

// suitsTiktoken excludes what tiktoken gets wrong or is slow on: it replaces bytes that are not
// UTF-8, and gives rank 0 for a byte that the vocabulary lacks.
func (e *wordEncoder) suitsTiktoken(word string) bool {
	if len(word) > maxShortWord {
		return false
	}
	for i := range len(word) {
		if e.merges.ofByte[word[i]] == none {
			return false
		}
	}
	return utf8.ValidString(word)
}
