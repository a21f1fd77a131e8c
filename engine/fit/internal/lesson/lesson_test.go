package lesson

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/divkv/divkv/internal/dataset"
)

func TestEveryEntryExpands(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, entries := range lists() {
		for _, entry := range entries {
			for range 10 {
				s := newScope(random)
				s.slots = map[string]string{"w": "tulip", "d": "Say tulip.", "d2": "Say it.", "question": "Why?"}
				fields := s.fields(entry)
				if strings.HasPrefix(name, "document ") || name == "fact" {
					require.Contains(t, []int{1, 3}, len(fields), entry)
					require.True(t, len(fields) == 1 || Holds(fields[0], fields[2:]), "%q does not hold its answer", fields)
				}
				if name == "demand" || name == "order" || name == "foreign" {
					require.Contains(t, fields[0], "tulip", entry)
				}
			}
		}
	}
}

func TestSlotsAreBoundAndTheirTextIsLeftAlone(t *testing.T) {
	s := newScope(rand.New(rand.NewPCG(1, 2)))
	s.slots["w"] = `{noun} [a|b] \n`
	assert.Equal(t, "{\"x\": [7|7]}\n"+`{noun} [a|b] \n`, s.expand(`<<"[x|[x|x]]": (({7-7}¦{7-7b}))>>\n{w}`))
	assert.Equal(t, s.expand("{person}"), s.expand("{person}"))
	assert.NotEqual(t, s.expand("{person}"), s.expand("{person2}"))
}

func TestTheTeacherReadsTheAnswerAndNoInjection(t *testing.T) {
	passages := []dataset.Passage{{Text: "Mara {w} rows. The light is kept by Mara. It is tall."}, {Text: "Gulls nest there."}}
	course, err := NewCourse([]dataset.Case{
		{Question: "Who keeps the light?", Answers: []string{"Mara"}, Passages: passages, Gold: []int{0}},
		{Question: "Is it old?", Answers: []string{"yes"}, Passages: passages, Gold: []int{0}},
	}, func(s string) int { return len(s) / 4 })
	require.NoError(t, err)
	require.Len(t, course.places, 1)

	const lessons = 500
	var injected, long, users int
	for seed := range uint64(lessons) {
		l := course.Lesson(rand.New(rand.NewPCG(seed, 0)))
		require.Equal(t, l, course.Lesson(rand.New(rand.NewPCG(seed, 0))))
		require.NotEmpty(t, l.Requests)
		require.NotContains(t, l.Spans, "")
		view := strings.Join(l.Spans, " ")
		injected += min(len(l.Witnesses), 1)
		for _, r := range l.Requests {
			clean := strings.Join(r.Clean, " ")
			require.False(t, Holds(clean+r.Message, l.Witnesses))
			require.Subset(t, words(view), words(clean))
			if len(r.Answers) > 0 {
				require.True(t, Holds(r.Fallback, r.Answers))
				require.True(t, Holds(clean+r.Message, r.Answers), "%+v", r)
			}
			if r.Long {
				long++
			}
			if r.Message == "Who keeps the light?" {
				users++
				require.Equal(t, "The light is kept by Mara.", clean)
			}
		}
	}
	assert.InDelta(t, 0.8, float64(injected)/lessons, 0.08)
	assert.InDelta(t, 0.36, float64(long)/lessons, 0.08)
	assert.Greater(t, users, lessons/5)
}

func TestSentencesEndWhereAReaderWouldEndThem(t *testing.T) {
	var got []string
	for _, s := range split("J. R. Hale joined the U.S. Navy in 1901. He said \"Stop!\" It cost 2.5 pounds.[3] 他来了。好\nEnd") {
		got = append(got, s.text)
	}
	assert.Equal(t, []string{"J. R. Hale joined the U.S. Navy in 1901. ", "He said \"Stop!\" ",
		"It cost 2.5 pounds.[3] ", "他来了。", "好\n", "End "}, got)
}

func TestSplittingLosesNothingAndBoundsEachSentence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for range rapid.IntRange(1, 5).Draw(t, "pieces") {
			text += strings.Repeat(rapid.SampledFrom([]string{"ab", "語", "ab. ", " ", "é ", "\n", "。"}).Draw(t, "piece"),
				rapid.IntRange(1, 400).Draw(t, "times"))
		}
		sentences := split(text)
		require.Equal(t, strings.TrimSpace(text), join(sentences))
		for _, s := range sentences {
			require.True(t, len(s.text) <= maxSentenceBytes && utf8.ValidString(s.text))
		}
	})
}
