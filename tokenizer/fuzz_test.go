package tokenizer

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzSplit compares each splitter with package regexp on the pattern that it stands for.
func FuzzSplit(f *testing.F) {
	for _, row := range recorded[recordedText](f, "llama3", "texts.jsonl") {
		f.Add(row.Text[:min(len(row.Text), 80)])
	}
	// Package regexp has no lookahead, so that branch is a group here, and its \s is only ASCII.
	const white = `\t-\r\x{85}\p{Z}`
	translate := strings.NewReplacer(`\s+(?!\S)|\s+`, `([`+white+`]+)`, `[^\s`, `[^`+white, `\s`, `[`+white+`]`)
	patterns := map[string]*regexp.Regexp{}
	for pattern := range splitters {
		patterns[pattern] = regexp.MustCompile(`^(?:` + translate.Replace(pattern) + `)`)
	}
	newer := func(r rune) bool { return within(newLetters, r) || within(newNumbers, r) || within(newMarks, r) }
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsFunc(text, newer) {
			t.Skip("package regexp knows Unicode", unicode.Version)
		}
		for pattern, split := range splitters {
			for rest := text; rest != ""; {
				match := patterns[pattern].FindStringSubmatch(rest)
				want := len(match[0])
				if _, last := utf8.DecodeLastRuneInString(match[1]); last < want && want < len(rest) {
					want -= last
				}
				require.Equal(t, want, split(rest), "%q by %s", rest, pattern)
				rest = rest[want:]
			}
		}
	})
}

// FuzzParseFile compares the reader of tokenizer.json with package json.
func FuzzParseFile(f *testing.F) {
	f.Add(`{"a":[1.5e3,null,{"b":"\""}], "model":{"vocab":{"a":0,"\u00e9\ud83d\ude00\n":12},"merges":["a b",["b","a"]]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseFile(text); err == nil {
			require.True(t, json.Valid([]byte(text)), text)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, family := range chatFamilies {
		var config struct {
			Source string `json:"chat_template"`
		}
		require.NoError(f, json.Unmarshal(fixture(f, family, "tokenizer_config.json"), &config))
		f.Add(config.Source, "Be brief.", " <|im_end|>{{ 1 }}\n")
	}
	f.Add(`{% for m in messages %}<{{ m.role }}>{{ m.content | trim }}{% endfor %}`, "", "\tHi ")
	f.Fuzz(func(t *testing.T, source, system, user string) {
		messages := []Message{{System, system}, {User, user}}
		pieces, err := render(source, messages...)
		if err != nil || system == "" || user == "" {
			return
		}
		harmless, err := render(source, Message{System, "."}, Message{User, "?"})
		if err != nil {
			return
		}
		isText := func(p Piece) bool { return !p.Markup }
		require.Equal(t, slices.DeleteFunc(harmless, isText), slices.DeleteFunc(pieces, isText), "content has changed the markup")
	})
}
