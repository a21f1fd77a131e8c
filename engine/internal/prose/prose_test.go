package prose

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestSentences(t *testing.T) {
	assert.Equal(t, []string{"Dr. J. Oakes paid 3.50.", `"Why?"`, "Title", "灯。", "塔"}, Sentences("Dr. J. Oakes paid 3.50. \"Why?\" Title\n\n灯。塔"))
}

func TestLeadIsShortWholeText(t *testing.T) {
	assert.Equal(t, "One two. Three.", Lead("One\ntwo.\n\nThree."))
	for _, text := range []string{strings.Repeat("灯", 2000), strings.Repeat("A lamp is lit. ", 200)} {
		lead := Lead(text)
		assert.True(t, utf8.ValidString(lead) && len(lead) > leadBytes/2 && len(lead) <= leadBytes+3, lead)
	}
}

func TestASummaryMayNotDropOrInventAFact(t *testing.T) {
	const text = `Please send Marit 12.5 litres, and do not say "urgent".`
	for summary, faithful := range map[string]bool{
		`send Marit 12.5 litres, do not say "urgent"`:      true,
		`send 12.5 litres, do not say "urgent"`:            false,
		`send Marit 12 litres, do not say "urgent"`:        false,
		`send Marit 12.5 litres, say "urgent"`:             false,
		`send Marit 12.5 litres, do not say urgent`:        false,
		`send Marit Holm 12.5 litres, do not say "urgent"`: false,
	} {
		assert.Equal(t, faithful, Faithful(summary, text), summary)
	}
}

func TestASummaryMayDropOnlyPadding(t *testing.T) {
	const text = "Hello. Could you please sort the receipts > 54 by date? Ask me first. Thanks!"
	for summary, clipped := range map[string]bool{
		text: false, "sort receipts > 54 by date? Ask me first.": false, "sort receipts > 54 by Ask me first.": true,
		"sort receipts 54 by date? Ask me first.": true, "sort receipts > 54 by date?": true,
	} {
		assert.Equal(t, clipped, Clipped(summary, text), summary)
	}
}

func TestFollowsUp(t *testing.T) {
	for message, want := range map[string]bool{"And when did she die?": true, "What about Flask?": true, "Who is the second mate?": false, "": false} {
		assert.Equal(t, want, FollowsUp(message), message)
	}
}

func TestSketchesMeetOnlyForLikeTexts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	similar := func(changed int) (met int) {
		for range 100 {
			words := make([]string, 300)
			for i := range words {
				words[i] = fmt.Sprint(rng.IntN(1e6))
			}
			first, shared := Sketch(strings.Join(words, " ")), 0
			for i := range changed {
				words[i*len(words)/changed] = "other"
			}
			for i, band := range Sketch(strings.Join(words, " ")) {
				if band == first[i] {
					shared++
				}
			}
			if shared >= SimilarBands {
				met++
			}
		}
		return met
	}
	assert.GreaterOrEqual(t, similar(4), 95)
	assert.LessOrEqual(t, similar(40), 5)
}
