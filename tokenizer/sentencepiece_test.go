package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSentencePieceEqualsHuggingFace(t *testing.T) {
	for _, family := range sentencePiece {
		tok := load(t, family)
		for _, row := range recorded[recordedText](t, family, "texts.jsonl") {
			assert.Equal(t, row.IDs, tok.Encode(row.Text), "%s %q", family, row.Text)
			assert.Equal(t, row.Decoded, tok.Decode(row.IDs), family)
		}
	}
}

func TestScoresGiveTheIDsOfTheMergesMadeFromThem(t *testing.T) {
	for _, family := range []string{"phi3", "gemma"} {
		f, err := parseFile(string(fixture(t, family, "tokenizer.json")))
		require.NoError(t, err)
		v, err := f.vocabulary()
		require.NoError(t, err)
		v.SentencePiece, v.SpacePrefix, v.Merges = true, family == "phi3", nil
		for id := range v.Tokens {
			v.Scores = append(v.Scores, -float32(id)) // as SentencePiece's trainer gives them
		}
		tok, err := FromVocabulary(v)
		require.NoError(t, err)
		for _, row := range recorded[recordedText](t, family, "texts.jsonl") {
			assert.Equal(t, row.IDs, tok.Encode(row.Text), "%s %q", family, row.Text)
		}
	}
}

// Scores tie, and tokens have spaces and line breaks inside them, where the splitter must not cut.
func TestAnyScoresAreAppliedByTheirDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 300 {
		alphabet := []string{"a", "é", "▁", "\n"}
		v := Vocabulary{SentencePiece: true, Tokens: slices.Clone(alphabet), Scores: make([]float32, len(alphabet))}
		for range 12 {
			if token := v.Tokens[rng.IntN(len(v.Tokens))] + v.Tokens[rng.IntN(len(v.Tokens))]; !slices.Contains(v.Tokens, token) {
				v.Tokens, v.Scores = append(v.Tokens, token), append(v.Scores, -float32(rng.IntN(3)))
			}
		}
		tok, err := FromVocabulary(v)
		require.NoError(t, err)
		text := "a" + mixture(rng, v.Tokens, 12)
		require.Equal(t, joinByScore(v, text), tok.Encode(strings.ReplaceAll(text, metaspace, " ")), "%q %v", v.Tokens, v.Scores)
	}
}

// joinByScore joins the neighbours that make the token with the highest score, the leftmost first.
func joinByScore(v Vocabulary, text string) (ids []int32) {
	parts := strings.Split(text, "")
	for {
		best, at := none, none
		for i := range len(parts) - 1 {
			if id := slices.Index(v.Tokens, parts[i]+parts[i+1]); id != none && (best == none || v.Scores[id] > v.Scores[best]) {
				best, at = id, i
			}
		}
		if at == none {
			break
		}
		parts = slices.Replace(parts, at, at+2, v.Tokens[best])
	}
	for _, part := range parts {
		ids = append(ids, int32(slices.Index(v.Tokens, part)))
	}
	return ids
}

func TestPartsThatAreEncodedApartAddNoSpace(t *testing.T) {
	for _, family := range families {
		tok := load(t, family)
		first, second := tok.Encode("The keeper\n"), tok.Continue([]Piece{{Text: "wrote the weather"}})
		assert.Equal(t, tok.Encode("The keeper\nwrote the weather"), slices.Concat(first, second), family)
		assert.Equal(t, " the", tok.Join(tok.Continue([]Piece{{Text: " the"}})), family)
	}
}
